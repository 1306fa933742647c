// The results: warnings, plots and tables.

import { chart, discardCharts } from "./chart.js";
import { counted, element, make, offer } from "./dom.js";
import { control } from "./options.js";

// What the axes' titles and ticks take of a plot's width.
const MARGINS = 80;

export function clearResults() {
  element("result").hidden = true;
  discardCharts(element("plots"));
}

/** Results that no longer match the controls are dimmed, and can't be downloaded. */
export function markStale(isStale = true) {
  element("stale").hidden = !isStale;
  element("current").inert = isStale;
}

/** The width that a plot will have within its axes. The server places names to suit it. */
export function plotWidth() {
  const wasHidden = element("result").hidden;
  element("result").hidden = false;
  const column = parseFloat(getComputedStyle(element("plots")).gridTemplateColumns);
  element("result").hidden = wasHidden;
  return Math.round(Math.min(Math.max(column - MARGINS, 200), 1600));
}

/** `saveImage` is called with a plot's kind and a format. */
export async function showResults(model, exploration, saveImage) {
  const { summary, components, shown, plots, findings, rows } = exploration;
  const axes = components.map((name, at) => [at + 1, name]);
  offer(control("x"), axes, shown[0] + 1);
  offer(control("y"), axes, shown.at(-1) + 1);

  element("summary").textContent = summary;
  const warnings = warningsOf(model).map((text) => make("p", { className: "warning" }, text));
  element("warnings").replaceChildren(...warnings);
  element("findings").replaceChildren(...findings.map(section));
  element("scores").hidden = !rows;
  element("result").hidden = false;

  discardCharts(element("plots"));
  const scoresFirst = plots.toSorted((a, b) => (b.kind === "scores") - (a.kind === "scores"));
  await Promise.all(scoresFirst.map((plot) => chart(element("plots"), plot, rows, saveImage)));
}

function warningsOf({ warnings, input }) {
  const texts = warnings.map(({ message }) => message);
  if (input.rows_dropped) {
    const cause = input.missing_cells ? "for gaps" : "by the steps";
    texts.push(`Left out ${cause}: ${counted(input.rows_dropped, "row")} of ${input.rows_read}.`);
  }
  if (input.imputed_rows) {
    texts.push(`Gaps were filled in ${counted(input.imputed_rows.length, "row")}.`);
  }
  return texts;
}

function section({ title, note, heads, lines, numeric }) {
  const classOf = (at) => ({ className: numeric.includes(at) ? "number" : "" });
  const cell = (text, at) => {
    const made = make("td", classOf(at), text);
    made.dataset.head = heads[at];
    return made;
  };
  const table = make(
    "table",
    { className: heads.length > 3 ? "wide" : "", hidden: !lines.length },
    make("thead", {}, make("tr", {}, ...heads.map((text, at) => make("th", classOf(at), text)))),
    make("tbody", {}, ...lines.map((line) => make("tr", {}, ...line.map(cell)))),
  );
  return make("section", {}, make("h2", {}, title), make("p", { className: "hint" }, note), table);
}
