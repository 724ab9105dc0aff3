const PLOT_CONFIG = {
  responsive: true,
  displaylogo: false,
  // Named one by one, so that no button offers to upload the data.
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  toImageButtonOptions: { scale: 2 },
};

function dataOf(element) {
  return JSON.parse(element.querySelector(":scope > script").textContent);
}

// One at a time from the top, so that the page can be read and scrolled meanwhile.
async function drawAll() {
  for (const element of document.querySelectorAll(".plot, .explorer")) {
    const data = dataOf(element);
    try {
      if (element.matches(".explorer")) await new Explorer(element, data).start();
      else await Plotly.newPlot(element, data.data, data.layout, PLOT_CONFIG);
    } catch (error) {
      reportError(error);
    }
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
}

drawAll();
