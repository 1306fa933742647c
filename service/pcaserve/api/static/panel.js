// One pair of axes on the page, and the part of it that is in view.

import { crowdImage } from "./crowd.js";
import { make } from "./dom.js";
import { alongAxis, layout, rangeOf, ticksOf, traces } from "./translation.js";

export const ZOOM_STEP = 2;
const WHEEL_PIXELS_PER_DOUBLING = 200;
const SETTLING_MS = 120;
const LETTER_WIDTH = 8;
const CONFIG = {
  displayModeBar: false,
  doubleClick: false,
  showTips: false,
  showAxisDragHandles: false,
};

const span = ([low, high]) => high - low;

export class Panel {
  /** The panels whose x axis moves with this one's. */
  followers = [];
  /** Called when the view has moved. */
  onMove = () => {};
  /** The picked point, which zooming keeps in view. */
  focus = null;
  #timer;
  #resizing = new ResizeObserver(() => this.#refit());

  constructor(description, scale, rows) {
    Object.assign(this, { description, scale, rows });
    this.plot = make("div");
    this.frame = make("div", { className: "panel" }, this.plot);
    this.canMove = !description.marks.some(({ kind }) => kind === "bars" || kind === "image");
    // A series is zoomed along its length alone.
    this.isSeries =
      !description.has_equal_scales && description.marks.some(({ kind }) => kind === "line");
  }

  async draw() {
    const first = layout(this.description, this.frame.clientWidth);
    first.yaxis.fixedrange = this.isSeries;
    first.dragmode = this.#dragMode(false);
    await Plotly.newPlot(this.plot, traces(this.description, this.scale), first, CONFIG);
    if (!this.frame.isConnected) return;
    this.plot.on("plotly_relayout", (change) => this.#changed(change));
    if (this.canMove)
      this.frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#resizing.observe(this.frame);
    await this.#redrawDetail();
  }

  discard() {
    clearTimeout(this.#timer);
    this.#resizing.disconnect();
    Plotly.purge(this.plot);
  }

  get view() {
    return { x: this.plot.layout.xaxis.range, y: this.plot.layout.yaxis.range };
  }

  /** The rectangle within the axes, in the window. */
  get area() {
    return this.plot.querySelector(".nsewdrag").getBoundingClientRect();
  }

  /** Functions that give a value's place in the window, for the view as it is now. */
  locators() {
    const { area, view, description } = this;
    const share = (name, value) =>
      (alongAxis(description[name], value) - view[name][0]) / span(view[name]);
    return {
      left: (x) => area.left + share("x", x) * area.width,
      top: (y) => area.bottom - share("y", y) * area.height,
    };
  }

  /** Magnify around the picked point, or else the middle. */
  zoom(factor) {
    return this.#zoomAround(factor, { x: 0.5, y: 0.5 }, this.focus);
  }

  centreOn(point) {
    return this.#zoomAround(1, { x: 0.5, y: 0.5 }, point);
  }

  reset() {
    const { x, y } = this.description;
    return Plotly.relayout(this.plot, { "xaxis.range": rangeOf(x), "yaxis.range": rangeOf(y) });
  }

  /** Put the point, or else what is there now, at these shares of the axes. */
  #zoomAround(factor, shares, point) {
    const change = {};
    for (const name of this.isSeries ? ["x"] : ["x", "y"]) {
      const range = this.view[name];
      const there = range[0] + shares[name] * span(range);
      const fixed = point ? alongAxis(this.description[name], point[name]) : there;
      const length = span(range) / factor;
      const low = fixed - shares[name] * length;
      change[`${name}axis.range`] = [low, low + length];
    }
    return Plotly.relayout(this.plot, change);
  }

  // The wheel alone scrolls the page. A pinch on a touchpad arrives as a wheel with Ctrl.
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, bottom, width, height } = this.area;
    const shares = { x: (event.clientX - left) / width, y: (bottom - event.clientY) / height };
    this.#zoomAround(2 ** (-event.deltaY / WHEEL_PIXELS_PER_DOUBLING), shares);
  }

  // A finger scrolls the page, until there is something to pan.
  #dragMode(isZoomed) {
    const hasMouse = matchMedia("(pointer: fine)").matches || !navigator.maxTouchPoints;
    return this.canMove && (isZoomed || hasMouse) ? "pan" : false;
  }

  #changed(change) {
    if (!Object.keys(change).some((name) => /^width|range/.test(name))) return;
    for (const other of this.followers) {
      if (String(other.view.x) !== String(this.view.x)) {
        Plotly.relayout(other.plot, { "xaxis.range": [...this.view.x] });
      }
    }
    this.onMove();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#redrawDetail(), SETTLING_MS);
  }

  /** What depends on the view: the image of a crowd, and the times on an axis. */
  async #redrawDetail() {
    const { marks, is_crowded, x } = this.description;
    const magnification = span(rangeOf(x)) / span(this.view.x);
    const change = {};
    const dragMode = this.#dragMode(magnification > 1.01);
    if (dragMode !== this.plot.layout.dragmode) change.dragmode = dragMode;
    if (is_crowded) {
      const groups = marks.filter(({ kind }) => kind === "dots");
      change.images = [crowdImage(groups, this.view, this.area, magnification)];
    }
    if (x.unit === "time") {
      const { tickvals, ticktext } = ticksOf(this.#timeTicks());
      Object.assign(change, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
    }
    if (Object.keys(change).length) await Plotly.relayout(this.plot, change);
  }

  #timeTicks() {
    const { numbers, times } = this.rows;
    const count = Math.max(Math.floor(this.area.width / (LETTER_WIDTH * (times[0].length + 3))), 1);
    const places = Array.from(
      { length: count },
      (_, at) => this.view.x[0] + ((at + 0.5) / count) * span(this.view.x),
    );
    const rows = new Set(places.map((place) => numbers.findIndex((number) => number >= place)));
    rows.delete(-1);
    return [...rows].map((row) => [numbers[row], times[row]]);
  }

  #refit() {
    const width = this.frame.clientWidth;
    if (!width || width === this.plot.layout.width) return;
    Plotly.relayout(this.plot, { width, height: layout(this.description, width).height });
  }
}
