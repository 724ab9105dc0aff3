// Drawing plotly figures in the colours of the screen, or of paper.

const darkScreen = matchMedia("(prefers-color-scheme: dark)");
const paperStyle = document.querySelector("#paper");
const onPaper = () => paperStyle.media === "all";

function plot(container, figure, buttons = ["zoom2d", "pan2d", "resetScale2d"]) {
  const { data, layout } = recoloured(figure, darkScreen.matches && !onPaper() ? COLOURS.dark : {});
  layout.width = container.clientWidth;
  return Plotly.react(container, data, layout, {
    displaylogo: false,
    // Named one by one, so that no button offers to upload the data.
    modeBarButtons: [[...buttons, "toImage"]],
    toImageButtonOptions: { scale: 2 },
    scrollZoom: false,
  });
}

// A copy, since plotly writes into what it is given.
function recoloured(value, colours, isColour = false) {
  if (typeof value === "string") return (isColour && colours[value]) || value;
  if (Array.isArray(value)) return value.map((item) => recoloured(item, colours, isColour));
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, recoloured(item, colours, key.includes("color"))]));
}

// Without the digits that are too fine to see on an axis from `low` to `high`.
function rounded(value, low, high, log = false) {
  if (log) [low, high] = [0, value * Math.min(1, Math.abs(Math.log(high / low)))];
  const digits = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(Math.abs(high - low) / 100)) + 1;
  return digits >= 1 ? +value.toPrecision(Math.min(digits, 15)) : 0;
}
