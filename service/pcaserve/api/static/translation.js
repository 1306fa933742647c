// A panel of plots/figure.py in Plotly's terms. Nothing about a plot is decided here.

const FAINT = "#ddd";
const PALE = "#b8b8b8";
const GREY = "#8c8c8c";
const FONT = { family: "system-ui, sans-serif", size: 12, color: "#222" };
const MARGIN = { l: 58, r: 14, t: 8, b: 46 };
const MARGIN_WITH_OPPOSITE = { ...MARGIN, r: 36, t: 44 };

/** Plotly reads tags and entities in any text. */
export const plain = (text) =>
  text
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replaceAll("\n", "<br>");

/** On a log axis, Plotly takes a range or a note's place as the logarithm. */
export const alongAxis = (axis, value) => (axis.is_log ? Math.log10(value) : value);

export const rangeOf = (axis) => axis.range.map((end) => alongAxis(axis, end));

export const ticksOf = (ticks) => ({
  tickvals: ticks.map(([place]) => place),
  ticktext: ticks.map(([, text]) => plain(text)),
});

const TRACES = {
  dots: ({ x, y, colour, size, shape, opacity }) => ({
    x,
    y,
    mode: "markers",
    marker: { color: colour, size, symbol: shape, opacity },
  }),
  line: ({ x, y, colour, width, is_dashed, has_dots }) => ({
    x,
    y,
    mode: has_dots ? "lines+markers" : "lines",
    line: { color: colour, width, dash: is_dashed ? "dash" : "solid" },
    marker: { size: 5 },
  }),
  bars: ({ x, y, colours, thickness, is_horizontal }) => ({
    type: "bar",
    x,
    y,
    width: thickness,
    orientation: is_horizontal ? "h" : "v",
    marker: { color: colours },
  }),
  arrows: ({ x, y, colours }) =>
    colours.map((color, at) => ({
      x: [0, x[at]],
      y: [0, y[at]],
      mode: "lines+markers",
      line: { color, width: 1.3 },
      marker: {
        color,
        symbol: "arrow",
        angleref: "previous",
        size: [0, 9],
        opacity: 1,
        line: { width: 0 },
      },
    })),
  image: ({ cells }, panel, { range, colours }) => ({
    type: "heatmap",
    z: cells,
    zmin: range[0],
    zmax: range[1],
    showscale: false,
    x: edges(panel.x.range, cells[0].length),
    y: edges(panel.y.range.toReversed(), cells.length),
    colorscale: colours.map((colour, at) => [at / (colours.length - 1), colour]),
  }),
};

const ANNOTATIONS = {
  name: ({ text, x, y, dx, dy, across, up, has_leader, colour }) => ({
    text: plain(text),
    x,
    y,
    xanchor: across,
    yanchor: up === "center" ? "middle" : up,
    font: { size: 11, color: colour },
    bgcolor: "rgba(255,255,255,0.7)",
    borderpad: 0,
    borderwidth: 0,
    ...(has_leader
      ? { ax: dx, ay: -dy, arrowhead: 0, arrowwidth: 0.6, arrowcolor: colour, standoff: 2 }
      : { showarrow: false, xshift: dx, yshift: dy }),
  }),
  band: ({ start, text }) => ({
    text: plain(text),
    x: start,
    y: 1,
    yref: "paper",
    xanchor: "left",
    yanchor: "top",
    showarrow: false,
    visible: text !== "",
  }),
};

export function traces(panel, scale) {
  const isDrawnApart = (mark) => mark.kind === "dots" && panel.is_crowded;
  const found = panel.marks
    .filter((mark) => mark.kind in TRACES && !isDrawnApart(mark))
    .flatMap((mark) => TRACES[mark.kind](mark, panel, scale));
  // Plotly shows an axis only if a trace is on it.
  const empty = { x: [], y: [], mode: "markers" };
  return [...found, empty, ...(panel.opposite ? [{ ...empty, xaxis: "x2", yaxis: "y2" }] : [])];
}

export function layout(panel, width) {
  const margin = panel.opposite ? MARGIN_WITH_OPPOSITE : MARGIN;
  const within = width - margin.l - margin.r;
  const height = panel.has_equal_scales ? (within * panel.height) / panel.width : panel.height;
  const hasLongTicks = panel.x.is_upright;
  return {
    width,
    height: height + margin.t + margin.b + (hasLongTicks ? 70 : 0),
    margin,
    font: FONT,
    showlegend: false,
    hovermode: false,
    plot_bgcolor: "rgba(0,0,0,0)",
    xaxis: { ...axis(panel.x), automargin: hasLongTicks },
    yaxis: { ...axis(panel.y), automargin: !panel.has_equal_scales },
    ...(panel.opposite && opposite(panel.opposite)),
    annotations: panel.marks.flatMap((mark) => ANNOTATIONS[mark.kind]?.(mark) ?? []),
    shapes: panel.marks.filter((mark) => mark.kind === "band").flatMap(band),
  };
}

function axis(given) {
  const isShort = Math.abs(given.range[1] - given.range[0]) < 12;
  return {
    title: { text: plain(given.title), font: { size: 12 }, standoff: 6 },
    type: given.is_log ? "log" : "linear",
    range: rangeOf(given),
    showgrid: given.has_grid,
    gridcolor: FAINT,
    zeroline: given.has_zero_line,
    zerolinecolor: PALE,
    linecolor: GREY,
    ticks: "outside",
    tickcolor: GREY,
    tickangle: given.is_upright ? -90 : 0,
    exponentformat: "e",
    minexponent: 6,
    ...(given.is_log && { dtick: 1, tickformat: "~g" }),
    ...(given.unit === "count" && isShort && !given.is_log && { dtick: 1 }),
    ...(given.unit === "share" && { tickformat: "~%" }),
    ...(given.ticks && ticksOf(given.ticks)),
  };
}

const opposite = (given) => ({
  xaxis2: { ...axis(given), overlaying: "x", matches: "x", side: "top" },
  yaxis2: { ...axis({ ...given, title: "" }), overlaying: "y", matches: "y", side: "right" },
});

function band({ start, end, colour }) {
  const tall = { yref: "paper", y0: 0, y1: 1, layer: "below", x0: start };
  return [
    { ...tall, type: "rect", x1: end, fillcolor: colour, opacity: 0.15, line: { width: 0 } },
    { ...tall, type: "line", x1: start, line: { color: colour, width: 1.3 } },
  ];
}

const edges = ([low, high], count) =>
  Array.from({ length: count + 1 }, (_, at) => low + ((high - low) * at) / count);
