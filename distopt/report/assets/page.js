// Drawing the page, and drawing it again for another width, for the dark and for paper.

const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);
const figures = new Map([...document.querySelectorAll(".plot")].map((element) => [element, dataOf(element)]));
const root = document.querySelector(".explorer");
const explorer = root && new Explorer(root, dataOf(root));

// One at a time from the top, so that the page can be read and scrolled meanwhile.
async function drawFirst() {
  await explorer?.view.show().catch(reportError);
  for (const [element, figure] of figures) {
    await new Promise((resume) => setTimeout(resume));
    await plot(element, figure).catch(reportError);
    element.on("plotly_click", ({ points: [{ customdata: id }] }) => id !== undefined && explorer?.list(`Trial ${id}`, [id]));
  }
  document.body.dataset.drawn = "all";
}

// A browser does not wait for promises before it prints. Plotly draws flat figures at once.
function redraw() {
  if (explorer && onPaper()) printExplorer(explorer);
  else explorer?.view.show();
  for (const [element, figure] of figures) plot(element, figure);
}

// The paper's style is switched on early, so that plots and tables can be fitted to it.
function usePaper(printing) {
  if (printing === onPaper()) return;
  paperStyle.media = printing ? "all" : "print";
  if (explorer) clearPaper(explorer);
  redraw();
}

for (const button of document.querySelectorAll("button[data-trials]")) {
  button.onclick = () => explorer.list(button.textContent, JSON.parse(button.dataset.trials));
}
addEventListener("beforeprint", () => usePaper(true));
addEventListener("afterprint", () => usePaper(false));
darkScreen.addEventListener("change", () => onPaper() || redraw());
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => onPaper() || redraw(), 150);
});
drawFirst();
