// What the reader has asked for, which are limits and one design, and what follows from that.
// The parts show this state, and change it through `limit` and `select`.

class Explorer {
  constructor(root, { views, table }) {
    this.find = (selector) => root.querySelector(selector);
    this.designs = new Designs(table);
    this.limits = new Limits();
    this.selected = undefined;
    this.recommend();
    this.wholeFront = this.front;
    this.view = new View(this, views);
    this.card = new Card(this);
    this.form = new Form(this);
    this.table = new Table(this);
    this.attempts = new Attempts(this);
    this.showAll();
  }

  // The row on the card.
  get chosen() {
    return this.selected ?? this.recommended?.row;
  }

  recommend() {
    const { designs, limits } = this;
    const { objectives, reference } = designs;
    this.admitted = designs.candidates.filter((row) => limits.admit(row));
    const front = nondominated(this.admitted.map((row) => ({ row, y: designs.y.get(row) })));
    // With one objective, the runners-up are what there is to choose from.
    this.front = objectives.length > 1 ? front.map(({ row }) => row) : this.admitted;
    if (!limits.size) this.recommended = "chosen" in designs ? { row: designs.chosen, why: designs.why } : null;
    else if (!front.length) this.recommended = null;
    else this.recommended = pick(front, objectives.map((column) => limits.has(column)), reference, objectives.map((column) => column.title));
  }

  standing(row) {
    const { designs, limits } = this;
    const outside = limits.admit(row) ? "" : ", outside the limits";
    if (!designs.y.has(row) || designs.objectives.length === 1) {
      return [designs.text("status", row) + outside, designs.text("reason", row)].filter(Boolean).join(": ");
    }
    if (this.wholeFront.includes(row)) return `on the ${designs.compared ? "joint " : ""}front${outside}`;
    if (this.front.includes(row)) return "on the front within the limits";
    return (designs.compared ? "beaten by another study" : "feasible, but off the front") + outside;
  }

  limit(change) {
    change();
    this.selected = undefined;
    this.recommend();
    this.showAll();
    this.view.showSoon();
  }

  select(row) {
    this.selected = row;
    this.table.reveal(this.chosen);
    this.card.show();
    this.attempts.show();
    this.view.showSoon();
  }

  // From elsewhere on the page: list these trials, and open the first.
  list(name, ids) {
    const rows = ids.map((id) => this.designs.rowOf(id)).filter((row) => row !== undefined);
    this.table.reset(false, { name, rows });
    this.select(this.table.rows[0]);
    this.find(".designs").scrollIntoView();
  }

  showAll() {
    for (const part of [this.card, this.form, this.table, this.attempts]) part.show();
  }
}
