// A doubt or an error, with a button for each way to settle it.

import { button, make } from "./dom.js";
import { control, setOption } from "./options.js";
import { choose } from "./roles.js";

const MISSING = {
  drop: "Drop rows with gaps",
  mean: "Fill in the mean",
  knn: "Fill from similar rows",
  iterative: "Fill from the components",
};
const WORDS = {
  header: (has) => (has ? "The first row has names" : "The first row is data"),
  decimal: (mark) => (mark === "," ? "A comma marks decimals" : "A point marks decimals"),
  na_values: (cells) => `${cells.join(", ")} means a gap`,
  literal: () => "Take every number as written",
  exclude: (names) => `Leave out ${names.join(", ")}`,
  skip_lines: (lines) => `Leave out line ${lines.join(", ")}`,
  skip_rows: (count) => `Start at line ${count + 1}`,
  max_rows: (count) => `Read the first ${count} rows`,
  missing: (way) => MISSING[way],
  matrix: (kind) => `It is a ${kind} matrix`,
};

/** The paragraph and the buttons. `onChoice` is called once the controls have been set. */
export function problemParts({ code, message, remedies = [] }, onChoice) {
  const all = code === "ambiguous_matrix" ? [{ matrix: "correlation" }, ...remedies] : remedies;
  const buttons = all.filter(canApply).map((remedy) =>
    button(inWords(remedy), () => {
      apply(remedy);
      onChoice();
    }),
  );
  const parts = [make("p", {}, message)];
  return buttons.length ? [...parts, make("div", { className: "buttons" }, ...buttons)] : parts;
}

function canApply(remedy) {
  // A query splits a list at commas, so "<0,5" would make a gap of every 5.
  if (remedy.na_values?.some((cell) => String(cell).includes(","))) return false;
  return Object.keys(remedy).every((name) => name === "exclude" || control(name));
}

function inWords(remedy) {
  const phrase = ([name, value]) => WORDS[name]?.(value) ?? `Set ${name} to ${value}`;
  return Object.entries(remedy).map(phrase).join("; ");
}

function apply(remedy) {
  for (const [name, value] of Object.entries(remedy)) {
    if (name !== "exclude") setOption(name, value);
    else for (const key of value) choose(key, "excluded");
  }
}
