// Drawing the page, and drawing it again for another width, for the dark and for paper.

const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);
const figures = new Map([...document.querySelectorAll(".plot")].map((element) => [element, dataOf(element)]));
const root = document.querySelector(".explorer");
const explorer = root && new Explorer(root, dataOf(root));
const printMedia = matchMedia("print");
let printing = false;
let resizing;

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
function usePaper() {
  const wanted = printing || printMedia.matches;
  if (wanted === onPaper()) return;
  paperStyle.media = wanted ? "all" : "print";
  if (explorer) clearPaper(explorer);
  redraw();
}

for (const button of document.querySelectorAll("button[data-trials]")) {
  button.onclick = () => explorer.list(button.textContent, JSON.parse(button.dataset.trials));
}
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    printing = event === "beforeprint";
    usePaper();
  });
}
printMedia.addEventListener("change", usePaper);
darkScreen.addEventListener("change", () => onPaper() || redraw());
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => onPaper() || redraw(), 150);
});
drawFirst();
