// Many thousands of dots as one image, which pans as lightly as an empty plot. Plotly's own way,
// WebGL, needs eval, which the page's policy forbids, and is slow without a graphics card.

import { make } from "./dom.js";

// So much is drawn beyond each side of the view, as a share of it, to be seen while panning.
const BEYOND = 0.5;
const MOST_PIXEL_RATIO = 2;
const LARGEST_DOT = 7;
// Groups take turns, or the last would hide the others.
const TURNS = 8;

/** An image for Plotly's layout. `view` has the ranges x and y, and `area` their size in pixels. */
export function crowdImage(groups, view, area, magnification) {
  const ratio = Math.min(devicePixelRatio, MOST_PIXEL_RATIO);
  const [left, right] = widened(view.x);
  const [bottom, top] = widened(view.y);
  const width = Math.round(area.width * (1 + 2 * BEYOND) * ratio);
  const height = Math.round(area.height * (1 + 2 * BEYOND) * ratio);
  const pixels = new ImageData(width, height);
  for (let turn = 0; turn < TURNS; turn++) {
    for (const { x, y, colour, size, opacity } of groups) {
      const diameter = Math.min(size * Math.sqrt(Math.max(magnification, 1)), LARGEST_DOT);
      const stamp = stamper(pixels, colour, opacity, diameter * ratio);
      for (let at = turn; at < x.length; at += TURNS) {
        stamp(((x[at] - left) / (right - left)) * width, ((top - y[at]) / (top - bottom)) * height);
      }
    }
  }
  const canvas = make("canvas", { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
  const place = { xref: "x", yref: "y", x: left, y: top, sizex: right - left, sizey: top - bottom };
  return { source: canvas.toDataURL(), ...place, sizing: "stretch", layer: "below" };
}

const widened = ([low, high]) => [low - BEYOND * (high - low), high + BEYOND * (high - low)];

/** A function that lays one dot over the pixels. It is many times quicker than a canvas's arcs. */
function stamper({ data, width, height }, colour, opacity, diameter) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const side = Math.max(Math.round(diameter), 2);
  const offsets = disc(side).map(([across, down]) => 4 * (down * width + across));
  return (x, y) => {
    const left = Math.round(x - side / 2);
    const top = Math.round(y - side / 2);
    if (left < 0 || top < 0 || left + side > width || top + side > height) return;
    for (const offset of offsets) {
      const at = 4 * (top * width + left) + offset;
      const alpha = opacity + (data[at + 3] / 255) * (1 - opacity);
      const share = opacity / alpha;
      data[at] += share * (red - data[at]);
      data[at + 1] += share * (green - data[at + 1]);
      data[at + 2] += share * (blue - data[at + 2]);
      data[at + 3] = 255 * alpha;
    }
  };
}

function disc(side) {
  const middle = (side - 1) / 2;
  const square = Array.from({ length: side * side }, (_, at) => [at % side, Math.floor(at / side)]);
  return square.filter(([across, down]) => Math.hypot(across - middle, down - middle) <= side / 2);
}
