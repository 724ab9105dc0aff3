// The explorer on paper, where nothing can be turned, scrolled or clicked.

const MOST_PRINTED = 1000;
const RUNNERS_UP = 30; // With one objective.
const AXES_A_PAGE = 9;

function printExplorer(explorer) {
  const { designs, chosen, recommended, view, find } = explorer;
  const paper = find(".paper");
  const card = (...children) => paper.appendChild(element("div", { className: "card" }, ...children));
  const figure = (parent, figure) => plot(parent.appendChild(element("div")), figure);
  for (const row of new Set([recommended?.row ?? chosen, chosen])) {
    const design = card(element("h3"), element("p", { className: "note why" }), element("table", {}, element("tbody")));
    design.classList.add("chosen");
    explorer.card.fill(design, row);
  }
  const plane = view.figures["2-D"];
  const pairs = view.figures["3-D"] ? [[0, 1], [0, 2], [1, 2]].map((pair) => pair.map((i) => designs.objectives[i])) : [];
  const isPair = pairs.some((pair) => pair.every((column, i) => column === view.axes[i]));
  for (const axes of isPair ? pairs : [view.axes, ...pairs]) {
    const { data, layout } = scatter(explorer, plane, axes);
    const title = `${axes[1].title} against ${axes[0].role === "id" ? "trial" : axes[0].title}`;
    figure(card(element("h3", {}, title)), { data, layout: { ...layout, height: pairs.length ? 280 : 340 } });
  }
  if (designs.candidates.length && (designs.objectives.length > 2 || view.name === "Parallel")) {
    const scales = parallelScales(explorer);
    for (const some of pieces(scales, Math.ceil(scales.length / Math.ceil(scales.length / AXES_A_PAGE)))) {
      const { data, layout } = parallel(explorer, plane, some);
      figure(card(element("h3", {}, "The designs on parallel axes; up is better in the objectives")), { data, layout: { ...layout, height: 320 } });
    }
  }
  printTable(explorer, paper);
}

// The front, and the reader's own list if that is another.
function printTable(explorer, paper) {
  const { designs, table, limits } = explorer;
  const lists = [[table.sets[0], explorer.front]];
  if (!table.frontOnly) lists.push([table.group?.name ?? (table.status.value || table.search.value ? "Matching trials" : table.sets[1]), table.rows]);
  for (const [name, listed] of lists.filter(([, listed]) => listed.length)) {
    const all = table.sorted(listed);
    const ranked = designs.objectives.length === 1 && listed === explorer.front;
    const kept = new Set(ranked ? all.slice(0, RUNNERS_UP) : thinned(all, MOST_PRINTED));
    const rows = all.filter((row) => kept.has(row) || row === explorer.recommended?.row);
    const count = counted(all.length, listed === explorer.front ? "design" : "trial");
    const cut = rows.length < all.length ? `, of which ${rows.length.toLocaleString("en")} are printed, ${ranked ? "from the top" : "evenly spread"}; the CSV has them all` : "";
    const within = limits.size && listed === explorer.front ? " within the limits" : "";
    const parts = fitted(explorer, table.columnsFor(rows), rows, paper);
    parts.forEach((columns, i) => {
      const part = parts.length > 1 ? ` (columns, part ${i + 1} of ${parts.length})` : "";
      paper.append(element("h3", {}, `${name}${within}: ${count}${cut}${part}`), sheet(explorer, columns, rows));
    });
  }
}

function sheet({ recommended }, columns, rows) {
  const headings = columns.map((column) => element("th", { className: column.levels ? "" : "right" }, ...breakable(column.title)));
  const lines = rows.map((row) => element("tr", { className: row === recommended?.row ? "recommended" : "" }, ...columns.map((column) => cell(column, row))));
  return element("table", { className: "sheet" }, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...lines));
}

// The columns in groups that each fit the paper's width, and each begin with the trial's id.
function fitted(explorer, columns, rows, paper) {
  const trial = paper.appendChild(sheet(explorer, columns, rows));
  trial.style.width = "min-content";
  const widths = new Map([...trial.rows[0].cells].map((heading, i) => [columns[i], heading.offsetWidth + 1]));
  trial.remove();
  const keys = columns.filter((column) => ["study", "id"].includes(column.role));
  const parts = [[...keys]];
  for (const column of columns.slice(keys.length)) {
    const width = sum([...parts.at(-1), column].map((one) => widths.get(one)));
    if (width > paper.clientWidth && parts.at(-1).length > keys.length) parts.push([...keys]);
    parts.at(-1).push(column);
  }
  return parts;
}

function clearPaper({ find }) {
  find(".paper").querySelectorAll(".js-plotly-plot").forEach((figure) => Plotly.purge(figure));
  find(".paper").replaceChildren();
}
