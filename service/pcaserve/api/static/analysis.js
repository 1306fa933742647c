// One file's way through the API: inspect, fit, draw. A call is repeated only if its options change.

import { fitOptions, inspectOptions, query, viewOptions } from "./options.js";
import { namingColumn, roleOptions } from "./roles.js";
import { call, callForJson, Refusal } from "./server.js";

export class Analysis {
  #replies = new Map();

  /** `upload` has the `file`, any sheet of `samples`, and whether it `isExample`. */
  constructor(upload) {
    this.upload = upload;
  }

  async inspect(signal) {
    const path = `v1/inspect${query(inspectOptions(roleOptions()))}`;
    this.inspection = await this.#once(path, "Reading", signal);
    return this.inspection;
  }

  async fit(signal) {
    const options = fitOptions(roleOptions(this.inspection.columns));
    await this.#fitWith(options, signal);
    // One component may well have 90% of the variance, but it makes no picture.
    if (options.variance && this.model.n_components === 1 && this.model.n_features > 1) {
      await this.#fitWith({ ...options, variance: undefined, n_components: 2 }, signal).catch(
        (error) => {
          if (!(error instanceof Refusal)) throw error;
        },
      );
    }
    return this.model;
  }

  async explore(width, signal) {
    const options = viewOptions(this.model, namingColumn());
    this.viewQuery = query(options);
    const path = `v1/models/${this.model.id}/figures${query({ ...options, width })}`;
    return callForJson(path, this.#rows, "Drawing", signal);
  }

  /** A file that shows what the page shows, such as `report`. */
  file(name, signal) {
    return call(
      `v1/models/${this.model.id}/${name}${this.viewQuery}`,
      this.#rows,
      "Saving",
      signal,
    );
  }

  forgetReplies() {
    this.#replies.clear();
  }

  /** A matrix of correlations has none. */
  get #rows() {
    return this.model.options.matrix ? null : this.upload;
  }

  async #fitWith(options, signal) {
    this.model = await this.#once(`v1/models${query(options)}`, "Fitting", signal);
    this.fitQuery = query(options);
  }

  async #once(path, stage, signal) {
    if (!this.#replies.has(path)) {
      this.#replies.set(path, await callForJson(path, this.upload, stage, signal));
    }
    return this.#replies.get(path);
  }
}
