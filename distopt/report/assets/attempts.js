// The attempts at the chosen trial, from `attempts.py`, with links to their files and logs.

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
    find(".attempts ol").replaceChildren(...attempts.map((attempt) => this.item(attempt)));
  }

  item({ ending, reason, step, took, queued, version, link, logs = [], stored }) {
    const facts = [step, took && `took ${took}`, queued && `queued for ${queued}`, this.mixed && version && `version ${version}`];
    const item = element("li", {}, element("b", {}, ending), reason ? `: ${reason}` : "", " ", element("span", { className: "note" }, facts.filter(Boolean).join(" · ")));
    const anchor = (href, path) => element("a", { href: `./${href}`, target: "_blank" }, readable(path));
    if (link) item.append(element("p", { className: "files" }, anchor(`${link}/`, `${link}/`), ...logs.map((name) => anchor(`${link}/${name}`, name))));
    if (stored) item.append(element("p", { className: "files" }, anchor(stored, "log")));
    return item;
  }
}

function readable(path) {
  return new URLSearchParams(`path=${path}`).get("path"); // Unlike decodeURI, it takes any bytes.
}
