// The list of designs: which rows it has, in what order, and a page of them.

const PAGE_ROWS = 10;

class Table {
  constructor(explorer) {
    const { designs, find } = (this.explorer = explorer);
    const [first, ...others] = designs.objectives;
    this.sort = { column: first, sign: first.goal === "min" ? 1 : -1 };
    this.frontOnly = designs.candidates.length > 0;
    this.group = null; // { name, rows } of trials that were clicked elsewhere on the page
    this.sets = designs.compared ? ["Joint front", "Each study's front"] : [others.length ? "Front" : "Feasible", "All trials"];
    this.press = toggles(find(".sets"), this.sets, (index) => this.reset(index === 0));
    find(".sets").hidden = !designs.candidates.length;
    [this.status, this.search] = [find(".status"), find(".search")];
    this.status.append(...designs.column("status").levels.map((status) => element("option", {}, status)));
    this.status.hidden = designs.compared;
    this.status.onchange = this.search.oninput = () => {
      [this.frontOnly, this.group] = [false, null];
      this.show();
      if (this.rows.length === 1) explorer.select(this.rows[0]);
    };
    find(".group").onclick = () => this.reset(false);
    find(".previous").onclick = () => this.turnTo(this.page - 1);
    find(".next").onclick = () => this.turnTo(this.page + 1);
    find(".csv").onclick = () => download("designs.csv", tableAsCsv(designs, this.rows));
  }

  reset(frontOnly, group = null) {
    [this.frontOnly, this.group, this.status.value, this.search.value] = [frontOnly, group, "", ""];
    this.show();
  }

  // Trials that are asked for by id or as a group are listed whatever the limits.
  listed() {
    const { designs, limits, front } = this.explorer;
    if (this.group || this.frontOnly) return this.group?.rows ?? front;
    const query = this.search.value.trim().toLowerCase();
    const ids = /^\d[\d\s,]*$/.test(query) ? query.match(/\d+/g).map(Number) : null;
    const matches = (text) => (ids ? text === query : text.toLowerCase().includes(query));
    const texts = designs.columns.filter((column) => column.levels).map(({ values, levels }) => [values, levels.map(matches)]);
    const found = (row) => limits.admit(row) && (!query || texts.some(([values, matched]) => matched[values[row]]));
    const wanted = (row) => !this.status.value || designs.text("status", row) === this.status.value;
    return designs.rows.filter((row) => (ids?.includes(designs.ids[row]) || found(row)) && wanted(row));
  }

  sorted(rows) {
    const { column: { values, levels }, sign } = this.sort;
    const key = (row) => (levels ? (levels[values[row]] ?? null) : values[row]);
    const order = (a, b) => (a === null || b === null ? (a === null) - (b === null) : sign * ((a > b) - (a < b)));
    return [...rows].sort((a, b) => order(key(a), key(b)));
  }

  // Those that say something about these rows.
  columnsFor(rows) {
    const { designs } = this.explorer;
    const varies = ({ values }) => values.some((value) => value !== values[0]);
    const useful = { status: () => rows.some((row) => !designs.y.has(row)), fixed: varies };
    const columns = designs.withRole("study", "id", "status", "reason", ...DESIGN_ROLES, "fixed", "about");
    return columns.filter((column) => filled(column, rows) && (useful[column.role]?.(column) ?? true));
  }

  show() {
    const { designs, find } = this.explorer;
    this.rows = this.sorted(this.listed());
    this.columns = this.columnsFor(this.rows);
    this.press(this.group ? -1 : this.frontOnly ? 0 : 1);
    find(".group").hidden = !this.group;
    find(".group").textContent = `${this.group?.name} ×`;
    find(".meaning").textContent = this.status.value && `${this.status.value}: ${designs.meanings[this.status.value]}`;
    find(".designs thead tr").replaceChildren(...this.columns.map((column) => this.heading(column)));
    this.turnTo(0);
  }

  // Turn to a row's page. If the list lacks it, list all trials, or that one alone.
  reveal(row) {
    if (row === undefined) return this.turnTo(this.page);
    if (!this.rows.includes(row)) this.reset(false, this.explorer.limits.admit(row) ? null : { name: this.explorer.designs.name(row), rows: [row] });
    this.turnTo(Math.floor(this.rows.indexOf(row) / PAGE_ROWS));
  }

  heading(column) {
    const sorted = column === this.sort.column;
    const onclick = () => {
      this.sort = { column, sign: sorted ? -this.sort.sign : 1 };
      this.show();
      this.explorer.find(".designs [aria-sort] button").focus();
    };
    const heading = element("th", { className: column.levels ? "" : "right" }, element("button", { onclick }, ...breakable(column.title)));
    if (sorted) heading.setAttribute("aria-sort", this.sort.sign > 0 ? "ascending" : "descending");
    return heading;
  }

  turnTo(page) {
    const { designs, limits, find } = this.explorer;
    const start = (this.page = page) * PAGE_ROWS;
    const rows = this.rows.slice(start, start + PAGE_ROWS);
    find(".designs tbody").replaceChildren(...rows.map((row) => this.line(row)));
    const count = (number) => number.toLocaleString("en");
    const parts = [rows.length ? `${count(start + 1)}–${count(start + rows.length)} of ${count(this.rows.length)}` : "None"];
    if (limits.size && this.rows.every((row) => limits.admit(row))) parts.push("within the limits");
    if (designs.ids.length < designs.total) parts.push(`(this file holds the best ${count(designs.ids.length)} of ${count(designs.total)})`);
    find(".count").textContent = parts.join(" ");
    find(".previous").disabled = page === 0;
    find(".next").disabled = start + PAGE_ROWS >= this.rows.length;
    find(".csv").disabled = !rows.length;
  }

  line(row) {
    const onclick = () => {
      if (!getSelection().isCollapsed) return; // The reader is marking text to copy.
      this.explorer.select(row);
      this.explorer.find(".designs [aria-selected=true]").focus();
    };
    const onkeydown = (event) => event.key === "Enter" && onclick();
    const line = element("tr", { onclick, onkeydown, tabIndex: 0 }, ...this.columns.map((column) => cell(column, row)));
    line.setAttribute("aria-selected", row === this.explorer.chosen);
    return line;
  }
}

function cell(column, row) {
  const text = shown(column, row);
  return element("td", { className: column.levels ? "" : "right", title: column.levels ? text : (column.values[row] ?? "") }, text);
}
