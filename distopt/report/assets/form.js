// The fields in which limits are typed, and the command that gives the same recommendation.

class Form {
  constructor(explorer) {
    const { designs, limits, find } = (this.explorer = explorer);
    this.refills = [];
    find(".fields").append(...designs.measures.map((column) => (column.literals ? this.boxes(column) : this.range(column))));
    find(".clear").onclick = () => explorer.limit(() => limits.clear());
    find(".as-baseline").hidden = designs.baseline === undefined;
    find(".as-baseline").onclick = () =>
      explorer.limit(() => {
        for (const column of designs.objectives) {
          limits.change(column, { [column.goal === "min" ? "high" : "low"]: column.values[designs.baseline] });
        }
      });
    find(".command").hidden = designs.compared || !designs.candidates.length;
    copies(find(".command button"), () => limits.command(designs.place));
  }

  range(column) {
    const { designs, limits } = this.explorer;
    const ends = extent(column, filled(column, designs.candidates) ? designs.candidates : designs.rows);
    const inputs = ["low", "high"].map((side, i) => {
      const input = element("input", { placeholder: numeral(column.whole ? ends[i] : rounded(ends[i], ...ends, column.log), column.digits), autocomplete: "off" });
      input.setAttribute("aria-label", `${column.title} ${i ? "at most" : "at least"}`);
      const typed = () => (input.value.trim() ? +input.value.replace("−", "-") : undefined);
      input.oninput = () => {
        const readable = typed() === undefined || Math.abs(typed()) < 1e308;
        input.setCustomValidity(readable ? "" : "Type a number, such as 2.5 or 1e-3.");
        this.explorer.limit(() => limits.change(column, { ...limits.get(column), [side]: readable ? typed() : undefined }));
      };
      input.onchange = () => input.reportValidity();
      this.refills.push(() => {
        if (input === document.activeElement && (!input.validity.valid || typed() === limits.get(column)?.[side])) return;
        input.value = limits.get(column)?.[side] ?? "";
        input.setCustomValidity("");
      });
      return input;
    });
    return this.field(column, "range", inputs[0], "to", inputs[1]);
  }

  boxes(column) {
    const { limits } = this.explorer;
    const ticked = () => [...boxes.keys()].filter((level) => boxes[level].checked);
    const onchange = () => this.explorer.limit(() => limits.change(column, { choices: ticked() }));
    const boxes = column.literals.map(() => element("input", { type: "checkbox", onchange }));
    this.refills.push(() => boxes.forEach((box, level) => (box.checked = limits.get(column)?.choices.includes(level) ?? false)));
    return this.field(column, "choices", ...boxes.map((box, level) => element("label", {}, box, column.levels[level])));
  }

  field(column, className, ...inputs) {
    const field = element("div", { className }, element("span", {}, ...breakable(column.title)), element("div", {}, ...inputs));
    this.refills.push(() => field.classList.toggle("set", this.explorer.limits.has(column)));
    return field;
  }

  show() {
    const { designs, limits, admitted, find } = this.explorer;
    this.refills.forEach((refill) => refill());
    find(".limits").classList.toggle("unset", !limits.size);
    find(".clear").disabled = !limits.size;
    const among = counted(designs.candidates.length, designs.compared ? "front design" : "feasible design");
    find(".met").textContent = limits.size ? `${limits.conditions().join(" and ")}: met by ${admitted.length.toLocaleString("en")} of ${among}` : "";
    find(".command code").textContent = limits.command(designs.place);
    const partial = designs.ids.length < designs.total ? ", from all the trials and not only those in this file" : "";
    find(".command span").textContent = `The same choice, ${designs.place ? "run in this report's folder" : "in Python"}${partial}:`;
  }
}
