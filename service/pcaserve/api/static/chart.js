// One plot: its panels, its key and its buttons.

import { button, make } from "./dom.js";
import { Panel, ZOOM_STEP } from "./panel.js";
import { makePickable } from "./picking.js";

const GLYPHS = {
  circle: "●",
  square: "■",
  "triangle-up": "▲",
  diamond: "◆",
  "triangle-down": "▼",
  cross: "✚",
  x: "✖\ufe0e",
  "triangle-left": "◀\ufe0e",
  "triangle-right": "▶\ufe0e",
  pentagon: "⬟",
  hexagon: "⬢",
};

let panelsOnShow = [];

export function discardCharts(parent) {
  for (const panel of panelsOnShow) panel.discard();
  panelsOnShow = [];
  parent.replaceChildren();
}

export async function chart(parent, { kind, title, caption, figure }, rows, saveImage) {
  const panels = figure.panels.map((description) => new Panel(description, figure.scale, rows));
  panelsOnShow.push(...panels);
  const images = ["svg", "png"].map((format) =>
    button(format.toUpperCase(), () => saveImage(kind, format)),
  );
  const className = figure.across > 1 ? "panels side-by-side" : "panels";
  parent.append(
    make(
      "figure",
      { id: `plot-${kind}` },
      make("figcaption", {}, make("h2", {}, title), make("p", { className: "hint" }, caption)),
      make("div", { className: "buttons tools" }, ...zoomButtons(panels), ...images),
      make("div", { className }, ...panels.map(titled)),
      ...keys(figure),
      ...figure.notes.map((note) => make("p", { className: "hint" }, note)),
    ),
  );
  await Promise.all(panels.map((panel) => panel.draw()));
  for (const panel of panels) {
    makePickable(panel, title, rows);
    // Panels that stand one above the other have the same x axis.
    if (figure.across === 1) panel.followers = panels.filter((other) => other !== panel);
  }
}

function titled({ description, frame }) {
  return make("div", {}, make("p", { className: "panel-title" }, description.title), frame);
}

function zoomButtons([panel]) {
  if (!panel.canMove) return [];
  return [
    button("Zoom in", () => panel.zoom(ZOOM_STEP)),
    button("Zoom out", () => panel.zoom(1 / ZOOM_STEP)),
    button("Reset", () => panel.reset()),
  ];
}

function keys({ legend, scale }) {
  const line = (title, ...parts) =>
    make("p", { className: "legend" }, ...(title ? [make("strong", {}, title)] : []), ...parts);
  if (legend) return [line(legend.title, ...legend.keys.map(key))];
  if (!scale) return [];
  const ramp = make("span", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${scale.colours})`;
  const [low, high] = scale.range.map((end) =>
    make("span", {}, String(Number(end.toPrecision(4)))),
  );
  return [line(scale.title, low, ramp, high)];
}

function key({ text, colour, shape }) {
  const glyph = make("span", {}, GLYPHS[shape]);
  glyph.style.color = colour;
  return make("span", {}, glyph, ` ${text}`);
}
