// The table of designs from `designs.py`. A row is an index into each column's `values`.

const DESIGN_ROLES = ["objective", "constraint", "variable", "output"];

class Designs {
  constructor(table) {
    Object.assign(this, table);
    this.ids = this.column("id").values;
    this.rows = [...this.ids.keys()];
    this.objectives = this.withRole("objective");
    this.compared = this.withRole("study").length > 0;
    // What can be plotted and limited: numbers and choices.
    this.measures = this.withRole(...DESIGN_ROLES).filter((column) => (!column.levels || column.literals) && filled(column));
    this.places = new Map(this.ids.map((id, row) => [`${this.studies[row]}:${id}`, row]));
    // The objectives of each feasible design, all to be minimised.
    const signed = (row) => this.objectives.map(({ goal, values }) => (goal === "min" ? values[row] : -values[row]));
    this.y = new Map(this.candidates.map((row) => [row, signed(row)]));
  }

  column(name) {
    return this.columns.find((column) => column.name === name);
  }

  withRole(...roles) {
    return roles.flatMap((role) => this.columns.filter((column) => column.role === role));
  }

  rowOf(id, study = 0) {
    return this.places.get(`${study}:${id}`);
  }

  text(role, row) {
    const [column] = this.withRole(role);
    return column ? shown(column, row) : "";
  }

  name(row) {
    return `Trial ${this.ids[row]}${this.compared ? ` of ${this.text("study", row)}` : ""}`;
  }
}

function filled(column, rows = [...column.values.keys()]) {
  return rows.some((row) => column.values[row] !== null);
}

function extent(column, rows) {
  const values = rows.map((row) => column.values[row]).filter((value) => value !== null);
  return [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
}

function numeral(value, digits) {
  const size = Math.abs(value);
  if (size >= 10 ** digits && size < 1e9) return value.toFixed(0);
  const short = +value.toPrecision(digits);
  return size >= 1e9 || (size > 0 && size < 1e-4) ? short.toExponential() : String(short);
}

// A cell for people to read.
function shown(column, row) {
  const value = column.values[row];
  if (value === null) return "";
  if (column.levels) return column.levels[value];
  const text = column.whole ? String(value) : numeral(value, column.digits);
  const std = column.std?.[row];
  if (!std) return text;
  const places = 1 - Math.floor(Math.log10(std));
  return places >= 0 && places < 7 ? `${value.toFixed(places)} ± ${std.toFixed(places)}` : `${text} ± ${numeral(std, 2)}`;
}
