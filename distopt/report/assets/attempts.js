// The attempts at the chosen trial, from `attempts.py`, with their files and the ends of their logs.

class Attempts {
  constructor(explorer) {
    this.explorer = explorer;
    const versions = new Set(explorer.designs.attempts.flat().map((attempt) => attempt.version));
    this.mixed = versions.size > 1;
  }

  show() {
    const { designs, chosen, find } = this.explorer;
    find(".attempts").hidden = chosen === undefined;
    if (chosen === undefined) return;
    const attempts = designs.attempts[chosen];
    find(".attempts h3").textContent = `${designs.name(chosen)}, ${this.explorer.standing(chosen)}`;
    find(".attempts .note").textContent = attempts.length ? "" : "No run of it is on record: its result was imported, told or cached.";
    find(".attempts ol").replaceChildren(...attempts.map((attempt, i) => this.item(attempt, i === attempts.length - 1)));
  }

  item({ ending, reason, step, took, queued, node, version, link, logs = [], unseen, log }, last) {
    const facts = [step, took && `took ${took}`, queued && `queued for ${queued}`, node && `on ${node}`, this.mixed && version && `version ${version}`];
    const item = element("li", {}, element("b", {}, ending), reason ? `: ${reason}` : "", " ", element("span", { className: "note" }, facts.filter(Boolean).join(" · ")));
    const anchor = (href, path) => element("a", { href: `./${href}`, target: "_blank" }, readable(path));
    if (link) item.append(element("p", { className: "files" }, anchor(`${link}/`, `${link}/`), ...logs.map((name) => anchor(`${link}/${name}`, name))));
    if (unseen) item.append(element("p", { className: "note" }, `It ran in ${unseen}, which was not to be seen when this was written.`));
    if (log) item.append(element("details", { open: last }, element("summary", {}, "End of the log"), element("pre", {}, log)));
    return item;
  }
}

function readable(path) {
  return new URLSearchParams(`path=${path}`).get("path"); // Unlike decodeURI, it takes any bytes.
}
