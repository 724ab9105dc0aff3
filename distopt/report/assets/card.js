// One design in full, with where each value lies on the front or within its bounds.

const GROUPS = [
  ["Objectives", ["objective"], "worst to best on the front"],
  ["Constraints", ["constraint"], ""],
  ["Variables", ["variable", "fixed"], "within the bounds"],
  ["Other outputs", ["output"], ""],
];

class Card {
  constructor(explorer) {
    const { designs, find } = (this.explorer = explorer);
    find(".back").onclick = () => explorer.select(undefined);
    copies(find(".chosen .copy"), () => designAsText(designs, explorer.chosen));
  }

  show() {
    const { chosen, recommended, find } = this.explorer;
    find(".back").hidden = !recommended || chosen === recommended.row;
    find(".chosen .copy").hidden = chosen === undefined;
    this.fill(find(".chosen"), chosen);
  }

  fill(card, row) {
    const [heading, why] = this.words(row);
    card.querySelector("h3").textContent = heading;
    card.querySelector(".why").textContent = why;
    card.querySelector("tbody").replaceChildren(...(row === undefined ? [] : GROUPS.flatMap((group) => this.group(row, ...group))));
  }

  words(row) {
    const { designs, limits, recommended } = this.explorer;
    if (row === undefined) {
      if (!designs.candidates.length) return ["No feasible design", "Click a trial to see its design here."];
      return ["No design within the limits", "No feasible design meets them all. Loosen a limit."];
    }
    if (row !== recommended?.row) return ["Selected design", `${designs.name(row)}, ${this.explorer.standing(row)}.`];
    if (!designs.candidates.length) return ["Nearest to feasible", `${designs.name(row)}, ${recommended.why}.`];
    return ["Recommended design", `${designs.name(row)}, ${recommended.why}${limits.size ? " within the limits" : ""}.`];
  }

  group(row, title, roles, scale) {
    const columns = this.explorer.designs.withRole(...roles).filter((column) => column.values[row] !== null);
    const caption = element("th", { className: "right scale", colSpan: 2 }, columns.some((column) => column.ends) ? scale : "");
    return columns.length ? [element("tr", {}, element("th", {}, title), caption), ...columns.map((column) => this.line(column, row))] : [];
  }

  line(column, row) {
    const { studies, baseline } = this.explorer.designs;
    const value = column.values[row];
    let aside = column.remarks?.[studies[row]] ?? "";
    if (column.ends) {
      const [start, end, at] = [...column.ends, value].map(column.log ? Math.log : Number);
      const dot = element("i");
      dot.style.left = `${100 * Math.min(1, Math.max(0, (at - start) / (end - start)))}%`;
      aside = element("span", { className: "gauge", title: column.ends.join(" to ") }, dot);
    }
    const number = element("td", { className: "right", title: column.levels ? "" : value }, shown(column, row));
    const base = column.goal && row !== baseline && column.values[baseline];
    if (base) {
      const change = (100 * (value - base)) / Math.abs(base);
      number.append(element("small", { className: "note" }, `${change < 0 ? "−" : "+"}${numeral(Math.abs(change), 3)}% on the baseline`));
    }
    return element("tr", {}, element("td", {}, ...breakable(column.title)), number, element("td", { className: "note aside" }, aside));
  }
}
