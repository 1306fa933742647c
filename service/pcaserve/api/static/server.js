// Calls to the API, with their progress on show.

import { element } from "./dom.js";

export const address = (path) => new URL(path, document.baseURI).href;
export const apiKey = () => element("key").value.trim();

// Browsers guess badly, and may call a CSV file Excel. Other formats show in their first bytes.
export const mediaType = (file) => (/\.[ct]sv$/i.test(file.name) ? "text/csv" : null);

const PLAIN_WORDS = {
  unauthorized: "This server needs a valid API key. Enter one above.",
  unknown_format: "This file isn't a table in any of the formats listed.",
  no_residual: "Control limits need some components to be left out. Ask for fewer components.",
  model_not_found: "The model has expired. Press Analyse to fit it again.",
  invalid_classes: "LDA needs two or more classes. Choose their column under Colour by.",
};

/** An error of the API's, with the fields of its problem document. */
export class Refusal extends Error {
  constructor(status, problem) {
    const isSpecific = problem?.code === "unknown_format" && /export|save/i.test(problem.detail);
    const words = isSpecific ? null : PLAIN_WORDS[problem?.code];
    super(words ?? problem?.detail ?? `The server answered ${status} and gave no reason.`);
    this.code = problem?.code;
    this.remedies = problem?.remedies ?? [];
  }
}

export function showStage(text, share) {
  element("working").hidden = false;
  element("stage").textContent = text;
  if (share === undefined) element("progress").removeAttribute("value");
  else element("progress").value = share;
}

/** Post the upload, or without one, get. The reply comes as a Blob. */
export function call(path, upload, stage, signal) {
  // Unlike fetch, XMLHttpRequest tells how far an upload has come.
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    if (/[^ -~]/.test(apiKey()))
      throw new Error("The API key has a character that no key can have.");
    const request = new XMLHttpRequest();
    request.open(upload ? "POST" : "GET", address(path));
    request.responseType = "blob";
    if (apiKey()) request.setRequestHeader("Authorization", `Bearer ${apiKey()}`);
    request.upload.onprogress = ({ loaded, total }) =>
      showStage(`${stage}: uploading, ${Math.round((100 * loaded) / total)}%`, loaded / total);
    request.upload.onload = () => showStage(`${stage}…`);
    request.onload = async () => {
      if (request.status < 300) return resolve(request.response);
      const problem = await parsed(request.response).catch(() => null);
      reject(new Refusal(request.status, problem));
    };
    request.onerror = () =>
      reject(
        new Error("The upload failed. The server may be down, or the file too large or changed."),
      );
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    showStage(`${stage}…`);
    send(request, upload);
  });
}

export async function callForJson(path, upload, stage, signal) {
  const reply = await parsed(await call(path, upload, stage, signal));
  signal.throwIfAborted();
  return reply;
}

const parsed = async (blob) => JSON.parse(await blob.text());

function send(request, upload) {
  if (!upload) return request.send();
  if (upload.samples) {
    const form = new FormData();
    form.append("file", upload.file);
    form.append("labels", upload.samples);
    return request.send(form);
  }
  request.setRequestHeader("Content-Type", mediaType(upload.file) ?? "application/octet-stream");
  request.send(upload.file);
}
