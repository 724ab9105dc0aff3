// Plots of designs, a table of them and one chosen design, kept in step.
// Users' text reaches the page only as text nodes, and plotly only through `label`.

const PAGE_ROWS = 10;
const HINTS = {
  "2-D": "Click a point to see its design. Drag to zoom in and filter the table; double-click to zoom out.",
  "3-D": "Click a point to see its design. Drag to turn.",
  Parallel: "Each line is a design on the front; up is better. Drag along an axis to filter the table.",
};
const GROUPS = { objective: "Objectives", variable: "Variables", constraint: "Constraints", output: "Other outputs" };
const SCALES = { objective: "worst to best on the front", variable: "within the bounds" };
const GOALS = { min: " (lower is better)", max: " (higher is better)" };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function label(text) {
  return text.slice(0, 40).replace(/[&<>%$]/g, (found) => `&#${found.charCodeAt(0)};`);
}

function shown(column, row) {
  const value = column.values[row];
  if (typeof value !== "number") return value ?? "";
  const size = Math.abs(value);
  let text = String(+value.toPrecision(5));
  if (size >= 1e9 || (size > 0 && size < 1e-4)) text = (+text).toExponential();
  else if (size >= 1e5) text = value.toFixed(0);
  const std = column.std?.[row];
  if (!std) return text;
  const places = 1 - Math.floor(Math.log10(std));
  return places >= 0 && places < 7 ? `${value.toFixed(places)} ± ${std.toFixed(places)}` : `${text} ± ${std}`;
}

function toggles(parent, names, onPress) {
  const buttons = names.map((name) => element("button", {}, name));
  const press = (index) => buttons.forEach((button, i) => (button.ariaPressed = i === index));
  buttons.forEach((button, i) => {
    button.onclick = () => (press(i), onPress(i));
    parent.append(button, " ");
  });
  return press;
}

function hasWebGL() {
  return Boolean(document.createElement("canvas").getContext("webgl"));
}

class Explorer {
  constructor(root, { views, table }) {
    this.find = (selector) => root.querySelector(selector);
    this.views = views.length > 1 && !hasWebGL() ? views.slice(-1) : views;
    this.table = table;
    this.columns = table.columns;
    this.ids = this.column("id").values;
    this.rowOf = new Map(this.ids.map((id, row) => [`${table.studies[row]}:${id}`, row]));
    this.plot = this.find(".view");
    this.frontOnly = table.front.includes(1);
    this.filters = [];
    this.page = 0;
    this.chosen = table.chosen;
    const first = this.columns.find((column) => column.role === "objective");
    this.sort = { column: first, sign: first.goal === "min" ? 1 : -1 };
  }

  column(name) {
    return this.columns.find((column) => column.name === name);
  }

  async start() {
    this.pressSet = toggles(this.find(".sets"), this.table.sets, (index) => {
      this.frontOnly = index === 0;
      this.list();
    });
    this.find(".sets").hidden = !this.table.front.includes(1);
    if (this.views.length > 1) {
      toggles(this.find(".views"), this.views.map(([name]) => name), (index) => this.draw(index))(0);
    } else {
      this.find(".views").append(element("h3", {}, this.table.heading));
    }
    this.plottable = this.columns.filter((column) => column.numeric);
    this.selects = [...this.find(".axes").querySelectorAll("select")];
    for (const select of this.selects) {
      select.append(...this.plottable.map((column) => element("option", {}, column.title.slice(0, 60))));
      select.onchange = () => this.draw(this.views.length - 1, true);
    }
    this.find(".previous").onclick = () => this.turnTo(this.page - 1);
    this.find(".next").onclick = () => this.turnTo(this.page + 1);
    this.find(".back").onclick = () => this.choose(this.table.chosen, true);
    this.describe();
    await this.draw(0);
  }

  // The plot

  async draw(index, ownAxes = false) {
    const [name, figure] = this.views[index];
    const { data, layout } = structuredClone(figure);
    this.view = name;
    this.axes = layout.meta.map((axis) => this.column(axis));
    if (ownAxes) this.replot(data, layout);
    this.selects.forEach((select, i) => (select.selectedIndex = this.plottable.indexOf(this.axes[i])));
    this.find(".axes").hidden = name !== "2-D";
    this.find(".hint").textContent = HINTS[name];
    this.filters = [];
    this.list();
    const buttons = name === "2-D" ? PLOT_CONFIG.modeBarButtons : [["toImage"]];
    await Plotly.newPlot(this.plot, data, layout, { ...PLOT_CONFIG, modeBarButtons: buttons, doubleClick: "autosize", scrollZoom: false });
    this.plot.on("plotly_click", ({ points: [point] }) => {
      const row = this.rowOf.get(`${point.data.meta}:${point.customdata}`);
      // A 3-D scene reports a click again whenever it is redrawn.
      if (row !== undefined && row !== this.chosen) setTimeout(() => this.choose(row, true));
    });
    if (name === "2-D") this.plot.on("plotly_relayout", (change) => this.filterByZoom(change));
    if (name === "Parallel") this.plot.on("plotly_restyle", ([change]) => this.filterByBrush(change));
    if (this.chosen !== this.table.chosen) await this.mark();
  }

  replot(data, layout) {
    this.axes = this.selects.map((select) => this.plottable[select.selectedIndex]);
    for (const trace of data) {
      const rows = trace.customdata.map((id) => this.rowOf.get(`${trace.meta}:${id}`));
      [trace.x, trace.y] = this.axes.map((column) => rows.map((row) => column.values[row] ?? null));
      trace.mode = "markers";
      trace.showlegend = trace.x.some((x, i) => x !== null && trace.y[i] !== null);
      trace.hovertemplate = "trial %{customdata}<br>(%{x:.5~g}, %{y:.5~g})<extra></extra>";
      delete trace.error_x;
      delete trace.error_y;
    }
    [layout.xaxis, layout.yaxis] = this.axes.map((column) => ({
      title: { text: label(column.title) + (GOALS[column.goal] ?? "") },
      type: column.log ? "log" : "linear",
    }));
  }

  filterByZoom(change) {
    if (!Object.keys(change).some((key) => key.includes("axis."))) return;
    this.filters = [this.plot.layout.xaxis, this.plot.layout.yaxis].flatMap((axis, i) => {
      const ends = axis.range.map((end) => (axis.type === "log" ? 10 ** end : end));
      return axis.autorange ? [] : [[this.axes[i], [ends]]];
    });
    this.list();
  }

  filterByBrush(change) {
    if (change.dimensions) return this.mark(); // The axes were put in another order.
    if (!Object.keys(change).some((key) => key.includes("constraintrange"))) return;
    const { dimensions } = this.plot.data[0];
    this.filters = dimensions.flatMap(({ name, constraintrange: ranges }) =>
      ranges?.length ? [[this.column(name), Array.isArray(ranges[0]) ? ranges : [ranges]]] : [],
    );
    this.list();
  }

  mark() {
    const row = this.chosen;
    if (this.view === "Parallel") {
      const points = this.plot.data[0].dimensions.map(({ name, range: [start, end] }, i, all) => {
        const height = (this.column(name).values[row] - start) / (end - start);
        return `${(i / (all.length - 1)).toFixed(4)},${Math.min(1, Math.max(0, height)).toFixed(4)}`;
      });
      const known = this.axes.every((column) => column.values[row] !== null);
      return Plotly.relayout(this.plot, { "shapes[0].path": `M${points.join("L")}`, "shapes[0].visible": known });
    }
    const change = { customdata: [[this.ids[row]]], meta: this.table.studies[row], hoverinfo: "skip", hovertemplate: null, showlegend: true };
    change.name = row === this.table.chosen ? this.table.chosenName : "selected";
    this.axes.forEach((column, i) => (change["xyz"[i]] = [[column.values[row]]]));
    return Plotly.restyle(this.plot, change, this.plot.data.length - 1);
  }

  // The table

  list() {
    const within = (value, ends) => value !== null && value >= Math.min(...ends) && value <= Math.max(...ends);
    const passes = (row) => this.filters.every(([column, ranges]) => ranges.some((ends) => within(column.values[row], ends)));
    const { column: { values }, sign } = this.sort;
    const order = (a, b) => (a === null || b === null ? (a === null) - (b === null) : sign * ((a > b) - (a < b)));
    this.rows = [...this.ids.keys()].filter((row) => (!this.frontOnly || this.table.front[row]) && passes(row));
    this.rows.sort((a, b) => order(values[a], values[b]));
    this.listed = this.columns.filter(
      (column) => !(this.frontOnly && ["status", "reason"].includes(column.role)) && column.values.some((value) => value !== null),
    );
    this.pressSet(this.frontOnly ? 0 : 1);
    this.find(".designs thead tr").replaceChildren(...this.listed.map((column) => this.heading(column)));
    this.turnTo(0);
  }

  heading(column) {
    const sorted = column === this.sort.column;
    const onclick = () => {
      this.sort = { column, sign: sorted ? -this.sort.sign : 1 };
      this.list();
      this.find(".designs [aria-sort] button").focus();
    };
    const ariaSort = sorted ? (this.sort.sign > 0 ? "ascending" : "descending") : null;
    const button = element("button", { onclick, title: column.title }, column.title);
    return element("th", { className: column.numeric ? "right" : "", ariaSort }, button);
  }

  turnTo(page) {
    this.page = page;
    const start = page * PAGE_ROWS;
    const rows = this.rows.slice(start, start + PAGE_ROWS);
    this.find(".designs tbody").replaceChildren(...rows.map((row) => this.line(row)));
    const count = (number) => number.toLocaleString("en");
    const parts = [rows.length ? `${count(start + 1)}–${count(start + rows.length)} of ${count(this.rows.length)}` : "None"];
    if (this.filters.length) parts.push("within the plot's selection");
    if (this.ids.length < this.table.total) parts.push(`(this file holds the best ${count(this.ids.length)} of ${count(this.table.total)})`);
    this.find(".count").textContent = parts.join(" ");
    this.find(".previous").disabled = page === 0;
    this.find(".next").disabled = start + PAGE_ROWS >= this.rows.length;
  }

  line(row) {
    const cells = this.listed.map((column) =>
      element("td", { className: column.numeric ? "right" : "", title: column.values[row] ?? "" }, shown(column, row)),
    );
    const onclick = () => this.choose(row);
    const onkeydown = (event) => event.key === "Enter" && onclick();
    return element("tr", { onclick, onkeydown, tabIndex: 0, ariaSelected: row === this.chosen }, ...cells);
  }

  // The chosen design

  choose(row, reveal = false) {
    this.chosen = row;
    if (reveal && this.frontOnly && !this.table.front[row]) {
      this.frontOnly = false;
      this.list();
    }
    const place = this.rows.indexOf(row);
    this.turnTo(reveal && place >= 0 ? Math.floor(place / PAGE_ROWS) : this.page);
    this.describe();
    return this.mark();
  }

  describe() {
    const row = this.chosen;
    const initial = row === this.table.chosen;
    this.find(".back").hidden = initial || this.table.chosen === null;
    this.find(".chosen h3").textContent = initial ? this.table.chosenHeading : "Selected design";
    const why = this.find(".why");
    if (row === null) return (why.textContent = "Click a trial to see its design here.");
    const cell = (role) => this.columns.find((column) => column.role === role)?.values[row];
    const standing = this.table.front[row] ? this.table.frontName : (cell("status") ?? "beaten by another study");
    const remark = initial ? this.table.why : [standing, cell("reason")].filter(Boolean).join(": ");
    why.textContent = `Trial ${this.ids[row]}${cell("study") ? ` of ${cell("study")}` : ""}, ${remark}.`;
    const lines = Object.entries(GROUPS).flatMap(([role, title]) => {
      const columns = this.columns.filter((column) => column.role === role && column.values[row] !== null);
      const scale = columns.some((column) => column.ends) ? SCALES[role] : "";
      const head = element("tr", {}, element("th", {}, title), element("th", { className: "right scale", colSpan: 2 }, scale));
      return columns.length ? [head, ...columns.map((column) => this.detail(column, row))] : [];
    });
    this.find(".chosen tbody").replaceChildren(...lines);
  }

  detail(column, row) {
    const value = column.values[row];
    let aside = column.remark ?? "";
    if (column.ends) {
      const [start, end, at] = [...column.ends, value].map(column.log ? Math.log : Number);
      const dot = element("i");
      dot.style.left = `${100 * Math.min(1, Math.max(0, (at - start) / (end - start)))}%`;
      aside = element("span", { className: "range", title: column.ends.join(" to ") }, dot);
    }
    const number = element("td", { className: "right", title: value }, shown(column, row));
    return element("tr", {}, element("td", {}, column.title), number, element("td", { className: "note aside" }, aside));
  }
}
