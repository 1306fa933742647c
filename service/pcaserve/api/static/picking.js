// Picking a point by mouse, finger or keyboard, to see its name and values.

import { make } from "./dom.js";
import { ZOOM_STEP } from "./panel.js";
import { describe } from "./readout.js";

const MOUSE_REACH = 20;
const FINGER_REACH = 36;
const READOUT_GAP = 14;
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

export function makePickable(panel, title, rows) {
  const marks = panel.description.marks.filter((mark) => mark.rows || mark.texts);
  if (!marks.length) return;
  const picker = new Picker(panel, marks, rows);
  const { frame } = panel;
  frame.tabIndex = 0;
  frame.setAttribute("role", "application");
  frame.setAttribute(
    "aria-label",
    `${title}. Arrow keys go from point to point; plus, minus and 0 zoom.`,
  );
  frame.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && !event.buttons) picker.pickNear(event, MOUSE_REACH);
  });
  frame.addEventListener(
    "pointerdown",
    (event) => {
      if (event.pointerType !== "mouse") picker.pickNear(event, FINGER_REACH);
    },
    { capture: true },
  );
  frame.addEventListener("pointerleave", (event) => {
    if (event.pointerType === "mouse") picker.pick(null);
  });
  frame.addEventListener("blur", () => picker.pick(null));
  frame.addEventListener("keydown", (event) => picker.press(event));
  panel.onMove = () => picker.place();
}

class Picker {
  #ring = make("div", { className: "ring", hidden: true });
  #readout = make("div", { className: "readout" });
  #order = null;
  #picked = null;

  constructor(panel, marks, rows) {
    Object.assign(this, { panel, rows });
    this.points = marks.flatMap((mark) => mark.x.map((x, at) => ({ x, y: mark.y[at], mark, at })));
    this.#readout.setAttribute("role", "status");
    panel.frame.append(this.#ring, this.#readout);
  }

  pickNear({ clientX, clientY }, reach) {
    const { left, top } = this.panel.locators();
    let nearest = null;
    let least = reach ** 2;
    for (const point of this.points) {
      // A bar can be picked anywhere along its length.
      const isBar = point.mark.kind === "bars";
      const across = isBar && point.mark.is_horizontal ? 0 : left(point.x) - clientX;
      const down = isBar && !point.mark.is_horizontal ? reach / 2 : top(point.y) - clientY;
      const distance = across ** 2 + down ** 2;
      if (distance < least) {
        nearest = point;
        least = distance;
      }
    }
    this.pick(nearest);
  }

  pick(point) {
    if (point === this.#picked) return;
    this.#picked = this.panel.focus = point;
    const lines = point ? describe(point, this.panel.description, this.rows) : [];
    this.#readout.replaceChildren(...lines.map((line) => make("p", {}, line)));
    this.place();
  }

  /** The readout goes on the side away from the other points, if the window has room there. */
  place() {
    const spot = this.#picked && this.#spotInView(this.#picked);
    this.#ring.hidden = !spot;
    if (!spot) return;
    const frame = this.panel.frame.getBoundingClientRect();
    const x = spot.left - frame.left;
    const y = spot.top - frame.top;
    Object.assign(this.#ring.style, { left: `${x}px`, top: `${y}px` });
    const { offsetWidth, offsetHeight } = this.#readout;
    const left = Math.max(Math.min(x - offsetWidth / 2, frame.width - offsetWidth), 0);
    const needed = offsetHeight + READOUT_GAP;
    const goesAbove = y < frame.height / 2 ? spot.top > needed : spot.top + needed > innerHeight;
    const top = goesAbove ? y - needed : y + READOUT_GAP;
    Object.assign(this.#readout.style, { left: `${left}px`, top: `${top}px` });
  }

  press(event) {
    const { panel } = this;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in STEPS) this.#step(STEPS[event.key]);
    else if (event.key === "Escape") this.pick(null);
    else if (panel.canMove && ["+", "="].includes(event.key)) panel.zoom(ZOOM_STEP);
    else if (panel.canMove && event.key === "-") panel.zoom(1 / ZOOM_STEP);
    else if (panel.canMove && event.key === "0") panel.reset();
    else return;
    event.preventDefault();
  }

  #step(step) {
    this.#order ??= this.#outermostFirst();
    const from = this.#order.indexOf(this.#picked);
    const next = from < 0 && step < 0 ? -1 : (from + step) % this.#order.length;
    this.pick(this.#order.at(next));
    if (this.panel.canMove && !this.#spotInView(this.#picked)) this.panel.centreOn(this.#picked);
  }

  /** Rows are visited from the most extreme, and anything else in its order. */
  #outermostFirst() {
    const rows = this.points.filter(({ mark }) => mark.rows);
    const others = this.points.filter(({ mark }) => !mark.rows);
    const isAgainstRows = this.panel.description.x.unit !== "number";
    const [xSpread, ySpread] = ["x", "y"].map(
      (name) => Math.sqrt(rows.reduce((sum, row) => sum + row[name] ** 2, 0)) || 1,
    );
    const distance = ({ x, y }) => (isAgainstRows ? 0 : (x / xSpread) ** 2) + (y / ySpread) ** 2;
    return [...others, ...rows.sort((a, b) => distance(b) - distance(a))];
  }

  #spotInView({ x, y }) {
    const { area } = this.panel;
    const locators = this.panel.locators();
    const left = locators.left(x);
    const top = locators.top(y);
    const isInView =
      left >= area.left && left <= area.right && top >= area.top && top <= area.bottom;
    return isInView ? { left, top } : null;
  }
}
