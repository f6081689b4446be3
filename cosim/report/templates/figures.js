"use strict";

const AXIS = {
  gridcolor: "#edf0f4", linecolor: "#c5ccd6", zerolinecolor: "#dde2e9", automargin: true,
  title: { standoff: 8, font: { size: 12 } }, exponentformat: "SI", minexponent: 4,
};
const THEME = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#465262" },
    // For traces that are not a controller's.
    colorway: ["#465262", "#9aa5b4", "#1f4e5f", "#b59a6d", "#6d597a", "#7fa99b", "#a86464"],
    margin: { l: 56, r: 16, t: 28, b: 40 },
    title: { x: 0, xref: "paper", y: 1, yanchor: "top", pad: { t: 6 }, font: { size: 14 } },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    xaxis: { ...AXIS, showline: true },
    yaxis: AXIS,
  },
};
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]], showTips: false };

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addSelect(parent, label, onchange) {
  return add(add(parent, "label", { textContent: `${label} ` }), "select", { onchange });
}

/** Keeps the choice where it is still on offer, and hides a list that leaves nothing to choose. */
function offer(select, names) {
  const chosen = select.selectedIndex;
  select.replaceChildren(...names.map((name) => new Option(name)));
  select.selectedIndex = chosen >= 0 && chosen < names.length ? chosen : 0;
  select.parentNode.hidden = names.length < 2;
}

function dataOf(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

/** One figure at a time, so that the page answers while it fills. */
let drawing = Promise.resolve();
function draw(element, data, layout) {
  element.style.height = `${layout.height ?? 300}px`;
  drawing = drawing
    .then(() => new Promise((resume) => setTimeout(resume)))
    .then(() => element.isConnected && Plotly.react(element, data, { ...layout, template: THEME }, CONFIG))
    .catch(console.error);
  return drawing;
}

for (const holder of document.querySelectorAll(".views")) {
  const views = dataOf(holder);
  const select = addSelect(add(holder, "div", { className: "controls" }), "Show", show);
  const grid = add(holder, "div", { className: "grid" });
  function show() {
    for (const old of grid.children) Plotly.purge(old);
    grid.replaceChildren();
    for (const { data, layout } of structuredClone(views[select.selectedIndex][1])) {
      if (layout.title?.text) layout.margin = { t: 56, ...layout.margin };
      draw(add(grid, "div", { className: layout.meta === "small" ? "plot" : "plot wide" }), data, layout);
    }
  }
  offer(select, views.map(([name]) => name || "other runs"));
  show();
}
