// The figures of `plots/front.py`, with the reader's axes, limits and design.

const JITTER = 0.2; // Designs of one choice are spread this far, or they would hide each other.
const GOALS = { min: " (lower is better)", max: " (higher is better)" };
const WITHOUT_RESULT = ["failed", "infeasible"];
const MOST_POINTS = 1200;

function position(column, row) {
  const value = column.values[row] ?? null;
  return value !== null && column.levels ? value + JITTER * (2 * ((row * 0.618034) % 1) - 1) : value;
}

// `axes` are columns: two for the plane, or three for the cube.
function scatter({ designs, limits, front, chosen, recommended }, figure, axes) {
  const own = axes.some((column, i) => column.name !== figure.layout.meta[i]);
  const placed = (trace, rows) => {
    // What such a run gave may be a placeholder.
    const known = (column) => !WITHOUT_RESULT.includes(trace.meta.kind) || ["variable", "id"].includes(column.role);
    const places = axes.map((column) => rows.map((row) => (known(column) ? position(column, row) : null)));
    return {
      ...trace,
      ...Object.fromEntries(places.map((values, i) => ["xyz"[i], values])),
      mode: "markers",
      error_x: undefined,
      error_y: undefined,
      rows,
      hovertemplate: "%{text}<extra></extra>",
      text: rows.map((row) => hover(designs, row, axes)),
      showlegend: rows.some((_, i) => places.every((values) => values[i] !== null)),
    };
  };
  const data = figure.data.slice(0, -1).map((trace) => {
    const rows = trace.customdata.map((id) => designs.rowOf(id, trace.meta.study));
    const drawn = own ? placed(trace, rows) : { ...trace, rows };
    if (!limits.size || trace.meta.kind === "baseline") return drawn;
    if (axes.length === 3) return { ...drawn, opacity: 0.25 };
    const selectedpoints = [...rows.keys()].filter((i) => limits.admit(rows[i]));
    return { ...drawn, selectedpoints, unselected: { marker: { opacity: 0.25 } }, line: { ...drawn.line, width: 0 } };
  });
  const mark = figure.data.at(-1);
  if (limits.size) {
    const marker = { color: COLOURS.ink, size: axes.length === 3 || front.length >= 100 ? 4 : 7 };
    const name = `${designs.objectives.length > 1 ? "front" : "feasible"} within the limits`;
    data.push(placed({ ...mark, name, legendgroup: "within", marker }, thinned(front, MOST_POINTS)));
  }
  const name = chosen !== recommended?.row ? "selected" : mark.name;
  data.push(placed({ ...mark, name }, chosen === undefined ? [] : [chosen]));

  const layout = { ...figure.layout, uirevision: axes.map((column) => column.name).join() };
  if (axes.length === 3) return { data, layout };
  if (own) [layout.xaxis, layout.yaxis] = axes.map(axisOf);
  const shapes = axes.flatMap((column, i) => edges(limits.get(column), "xy"[i], "yx"[i]));
  return { data, layout: { ...layout, shapes, dragmode: "select" } };
}

function hover(designs, row, columns) {
  const value = (column) => (column.ticks ? (column.ticks[column.values[row]] ?? "") : shown(column, row));
  const lines = columns.filter((column) => column.role !== "id").map((column) => `${column.label}: ${value(column)}`);
  return [`trial ${designs.ids[row]}`, ...lines].join("<br>");
}

function axisOf({ label, goal, log, ticks }) {
  const choices = ticks && { tickvals: [...ticks.keys()], ticktext: ticks, range: [-0.5, ticks.length - 0.5] };
  return { title: { text: label + (GOALS[goal] ?? "") }, type: log ? "log" : "linear", ...choices };
}

function edges({ low, high } = {}, along, across) {
  const line = { color: COLOURS.ink, width: 1, dash: "dot" };
  return [low, high]
    .filter((end) => end !== undefined)
    .map((end) => ({ type: "line", line, [`${along}0`]: end, [`${along}1`]: end, [`${across}ref`]: "paper", [`${across}0`]: 0, [`${across}1`]: 1 }));
}

function thinned(rows, most) {
  return rows.length <= most ? rows : Array.from({ length: most }, (_, i) => rows[Math.floor((i * rows.length) / most)]);
}
