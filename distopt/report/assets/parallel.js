// Objectives, constraints and variables on parallel axes, as plain lines, which print.

const MOST_LINES = 300; // More would merge into one block of colour.
const MOST_AXES = 40;
const AXIS_WIDTH = 48;

// One axis, on which heights run from 0 to 1. The better end of an objective is up.
class Scale {
  constructor(column, rows) {
    this.column = column;
    this.extent = column.ticks ? [0, column.ticks.length - 1] : extent(column, rows);
    const ends = this.extent.map(column.log ? Math.log : Number);
    [this.start, this.end] = column.goal === "min" ? ends.reverse() : ends;
  }

  height(value) {
    if (value === null) return null;
    return this.start === this.end ? 0.5 : ((this.column.log ? Math.log(value) : value) - this.start) / (this.end - this.start);
  }

  value(height) {
    const { log, ticks } = this.column;
    const place = this.start + height * (this.end - this.start);
    return ticks || this.start === this.end ? place : rounded(log ? Math.exp(place) : place, ...this.extent, log);
  }

  // Each is [height, text].
  ticks() {
    const { ticks, whole, log } = this.column;
    if (ticks) return thinned([...ticks.keys()], 20).map((level) => [this.height(level), ticks[level]]);
    const [least, most] = this.extent;
    const values = log && most > 30 * least ? multiples(Math.log10(least), Math.log10(most), 1).map((power) => 10 ** power) : multiples(least, most, +whole);
    return values.map((value) => [this.height(value), numeral(value, 12)]);
  }

  // The stretches that a limit allows, each as [bottom, top].
  allowed({ low, high, choices }) {
    if (choices) return choices.map((level) => [this.height(level) - 0.02, this.height(level) + 0.02]);
    const [least, most] = this.extent;
    return [[low ?? least, high ?? most].map((end) => this.height(Math.min(most, Math.max(least, end))))];
  }
}

// About five round numbers from `low` to `high`.
function multiples(low, high, leastStep) {
  if (low === high) return [+low.toPrecision(6)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = Math.max(leastStep, power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= 6));
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

// The rows to draw without limits, and with them. A comparison shows every study's own front.
function parallelRows({ designs, admitted, front, wholeFront }) {
  return designs.compared ? [designs.candidates, admitted] : [wholeFront, front];
}

function parallelScales(explorer) {
  const { designs, chosen } = explorer;
  const rows = [...parallelRows(explorer).flat(), ...(chosen === undefined ? [] : [chosen])];
  const columns = designs.measures.filter((column) => column.role !== "output" && filled(column, rows));
  return columns.slice(0, MOST_AXES).map((column) => new Scale(column, rows));
}

// `plane` is a figure from Python, which has the style, and each study's colour.
function parallel(explorer, plane, scales) {
  const { designs, limits, chosen, recommended } = explorer;
  const [all, front] = parallelRows(explorer);
  const lines = (name, rows, line, more = {}) => ({
    name,
    mode: "lines",
    x: rows.flatMap(() => [...scales.keys(), null]),
    y: rows.flatMap((row) => [...scales.map((scale) => scale.height(scale.column.values[row])), null]),
    rows: rows.flatMap((row) => [...scales.map(() => row), null]),
    text: rows.flatMap((row) => [...scales.map(({ column }) => hover(designs, row, [column])), null]),
    hovertemplate: "%{text}<extra></extra>",
    line,
    ...more,
  });
  const outside = thinned(all.filter((row) => !limits.admit(row)), MOST_LINES);
  const drawn = thinned(front, MOST_LINES);
  const data = [lines("outside the limits", outside, { color: COLOURS.rule, width: 1 }, { hovertemplate: null, hoverinfo: "skip" })];
  for (const { name, meta, marker } of plane.data.filter((trace) => trace.meta.kind === "front")) {
    const rows = drawn.filter((row) => designs.studies[row] === meta.study);
    const title = designs.compared ? name : `${designs.objectives.length > 1 ? "front" : "feasible"}${drawn === front ? "" : " (a sample)"}`;
    data.push(lines(title, rows, { color: marker.color, width: 1 }, { opacity: drawn.length > 30 ? 0.4 : 0.7 }));
  }
  if (chosen !== undefined) {
    const { name, marker } = plane.data.at(-1);
    data.push(lines(chosen === recommended?.row ? name : "selected", [chosen], { color: marker.color, width: 3 }, { mode: "lines+markers" }));
  }
  const ticks = scales.flatMap((scale, x) => scale.ticks().map(([y, text]) => ({ x, y, text: `${text} ` })));
  const [x, y, text] = ["x", "y", "text"].map((key) => ticks.map((tick) => tick[key]));
  const textfont = { size: 10.5, color: COLOURS.ink };
  data.push({ x, y, text, textfont, mode: "text", textposition: "middle left", cliponaxis: false, hoverinfo: "skip", showlegend: false });

  const band = { type: "rect", fillcolor: COLOURS.ink, opacity: 0.3, line: { width: 0 }, xsizemode: "pixel", x0: -4, x1: 4 };
  const shapes = scales.flatMap((scale, xanchor) =>
    limits.has(scale.column) ? scale.allowed(limits.get(scale.column)).map(([y0, y1]) => ({ ...band, xanchor, y0, y1 })) : [],
  );
  const titles = { tickvals: [...scales.keys()], ticktext: scales.map(({ column }) => column.narrow), tickangle: 0, side: "top" };
  const layout = {
    template: plane.layout.template,
    height: plane.layout.height,
    margin: { l: 4, r: 4, t: 24, b: 28 },
    legend: { y: 0, yanchor: "top" },
    showlegend: true,
    xaxis: { ...titles, tickfont: { color: COLOURS.ink, size: 11 }, gridcolor: COLOURS.grey, range: [-0.8, scales.length - 0.5] },
    yaxis: { visible: false, range: [-0.04, 1.04] },
    dragmode: "select",
    selectdirection: "d",
    shapes,
  };
  return { data, layout };
}
