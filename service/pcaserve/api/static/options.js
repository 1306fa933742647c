// From the form's controls to the options of each call.

import { element } from "./dom.js";

const TTL_SECONDS = 3600;
const DEFAULT_VARIANCE = 0.9;

export const control = (name) => element("form").elements.namedItem(name);

/** An option's list is given by repeating its name. */
export function query(options) {
  const pairs = Object.entries(options)
    .flatMap(([name, given]) => [given].flat().map((value) => [name, value]))
    .filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(pairs)}`;
}

function givenIn(field) {
  if (field.type === "checkbox") return field.checked || undefined;
  if (field.value === "") return undefined;
  if (!("list" in field.dataset)) return field.value;
  // Spreadsheets and word processors write a true minus sign, and the files have a hyphen.
  const items = field.value.replaceAll("−", "-").split(",");
  return items.map((item) => item.trim()).filter(Boolean);
}

function given(purpose) {
  const fields = element("form").querySelectorAll(`[data-for=${purpose}] [name]`);
  return Object.fromEntries([...fields].map((field) => [field.name, givenIn(field)]));
}

export function inspectOptions(roles) {
  const { matrix, n_samples } = given("fit");
  return { ...given("reading"), ...roles, matrix, n_samples: matrix && n_samples };
}

export function fitOptions(roles) {
  const options = { ...given("fit"), ...inspectOptions(roles) };
  if (options.n_components) delete options.select;
  else if (!options.select && options.method !== "lda") options.variance = DEFAULT_VARIANCE;
  if (options.method === "lda") options.label = given("view").label;
  if (options.matrix) delete options.missing;
  return { ...options, scores: false, ttl: TTL_SECONDS };
}

/** For all that shows rows. With as_fitted, those rows have just the scores of the fit. */
export function viewOptions(model, names) {
  const view = given("view");
  const isKept = (component) => Number(component) <= model.n_components;
  const x = isKept(view.x) ? view.x : undefined;
  const y = isKept(view.y) && view.y !== x ? view.y : undefined;
  if (model.options.matrix) return { x, y };
  return { ...given("reading"), ...view, x, y, names, missing: "as_fitted" };
}

/** Set a control as the user might have, and bring it into view. */
export function setOption(name, value) {
  const field = control(name);
  if (field.type === "checkbox") field.checked = value;
  else if (Array.isArray(value)) field.value = [...(givenIn(field) ?? []), ...value].join(", ");
  else field.value = String(value);
  field.closest("details")?.setAttribute("open", "");
}
