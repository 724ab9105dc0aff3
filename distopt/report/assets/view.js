// The explorer's plot: which view and axes it shows, and what a click or a drag in it means.

const HINTS = {
  "2-D": "Click a point to see its design. Drag a box to set limits, and double-click to lift them.",
  "3-D": "Click a point to see its design. Drag to turn.",
  Parallel: "A line is a design; up is better in the objectives. Drag along an axis to limit it; double-click to lift.",
};
const BUTTONS = { "2-D": ["select2d", "zoom2d", "pan2d", "resetScale2d"], "3-D": [], Parallel: [] };

class View {
  constructor(explorer, figures) {
    const { designs, find } = (this.explorer = explorer);
    this.figures = figures;
    this.plot = find(".view");
    const names = designs.objectives.length > 2 ? ["Parallel", "2-D"] : ["2-D", "Parallel"];
    const cube = figures["3-D"] && document.createElement("canvas").getContext("webgl");
    this.names = designs.candidates.length ? [...(cube ? ["3-D"] : []), ...names] : ["2-D"];
    [this.name] = this.names;
    this.press = toggles(find(".views"), this.names, (index) => {
      this.name = this.names[index];
      Plotly.purge(this.plot);
      this.show();
    });
    // Plotly keeps `dblclick` from happening, and passes on the second click.
    this.plot.onclick = ({ detail: clicks, timeStamp }) => {
      if (clicks !== 2 || this.name === "3-D" || !explorer.limits.size) return;
      this.liftedAt = timeStamp;
      const shown = this.name === "2-D" ? this.axes : this.scales.map((scale) => scale.column);
      explorer.limit(() => shown.forEach((column) => explorer.limits.delete(column)));
    };
    const columns = [...new Set([...this.ownAxes("2-D"), ...designs.measures, designs.column("id")])];
    this.axes = this.ownAxes("2-D");
    find(".axes").querySelectorAll("select").forEach((select, i) => {
      select.append(...columns.map((column) => element("option", { selected: column === this.axes[i] }, column.title)));
      select.onchange = () => {
        this.axes[i] = columns[select.selectedIndex];
        this.show();
      };
    });
  }

  ownAxes(name) {
    return this.figures[name].layout.meta.map((axis) => this.explorer.designs.column(axis));
  }

  // Once for many changes, so that typing is not held up.
  showSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.show(), 30);
  }

  async show() {
    const { explorer, name, figures } = this;
    this.press(this.names.indexOf(name));
    explorer.find(".axes").hidden = name !== "2-D";
    explorer.find(".viewer .hint").textContent = HINTS[name];
    this.scales = name === "Parallel" ? parallelScales(explorer) : [];
    this.plot.style.minWidth = `${sum(this.scales.map(({ column }) => AXIS_WIDTH * (column.title.length > 6 ? 1.6 : 1)))}px`;
    const figure = name === "Parallel" ? parallel(explorer, figures["2-D"], this.scales) : scatter(explorer, figures[name], name === "2-D" ? this.axes : this.ownAxes(name));
    // A drag is made into limits at once, so plotly must not keep its own selection.
    figure.layout.selectionrevision = Math.random();
    const fresh = !this.plot.data;
    await plot(this.plot, figure, BUTTONS[name]);
    if (fresh) this.listen();
  }

  listen() {
    const { explorer } = this;
    // Plotly is still at work on an event when it reports it, so it is redrawn afterwards.
    const on = (event, act) => this.plot.on(event, (details) => void setTimeout(act, 0, details));
    on("plotly_click", ({ points: [{ data, pointNumber }], event }) => {
      if (event?.timeStamp <= this.liftedAt) return; // It was part of a double click.
      const row = data.rows?.[pointNumber];
      // A 3-D scene reports a click again whenever it is redrawn.
      if (row != null && row !== explorer.chosen) explorer.select(row);
    });
    on("plotly_selected", (box) => box?.range && explorer.limit(() => this.limitTo(box.range)));
  }

  limitTo({ x, y }) {
    const { designs, limits } = this.explorer;
    if (this.name === "Parallel") {
      const scale = this.scales[Math.round((x[0] + x[1]) / 2)];
      if (scale) limits.between(scale.column, ...y.map((height) => scale.value(height)), scale.extent);
      return;
    }
    [x, y].forEach((ends, i) => {
      const column = this.axes[i];
      const { range, type } = this.plot.layout[`${"xy"[i]}axis`];
      const log = type === "log";
      const tidy = (end) => (column.ticks ? end : rounded(end, ...range.map((edge) => (log ? 10 ** edge : edge)), log));
      const rows = column.goal && designs.candidates.length ? designs.candidates : designs.rows;
      if (designs.measures.includes(column)) limits.between(column, ...ends.map(tidy), extent(column, rows));
    });
  }
}
