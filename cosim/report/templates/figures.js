"use strict";

const AXIS = {
  gridcolor: "#edf0f4", linecolor: "#c5ccd6", zerolinecolor: "#dde2e9", automargin: true, ticklabelstandoff: 4,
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

/** Plotly reads tags and links in its labels. */
function asText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function fromText(text) {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addSelect(parent, label, onchange) {
  return add(add(parent, "label", { textContent: `${label} ` }), "select", { onchange });
}

/** A button that puts `label` into the set `shown`, or takes it out. */
function addChip(parent, label, { color, dash = "solid" }, shown, onchange) {
  const chip = add(parent, "button", { ariaPressed: shown.has(label) });
  const look = dash === "solid" ? { background: color } : { color, borderTopStyle: dash === "dot" ? "dotted" : "dashed" };
  Object.assign(add(chip, "i", { className: dash === "solid" ? "dot" : "dot dashed" }).style, look);
  chip.append(label);
  chip.onclick = () => {
    if (!shown.delete(label)) shown.add(label);
    chip.ariaPressed = shown.has(label);
    onchange();
  };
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

/** Small figures share one legend, which shows and hides a line in all of them. */
function figureViews(holder) {
  const views = dataOf(holder);
  const controls = add(holder, "div", { className: "controls" });
  const chips = add(controls, "div", { className: "chips" });
  const select = addSelect(controls, "Show", choose);
  const grid = add(holder, "div", { className: "grid" });

  function choose() {
    for (const old of grid.children) Plotly.purge(old);
    grid.replaceChildren();
    chips.replaceChildren();
    const panels = views[select.selectedIndex][1].map((figure) => {
      const small = figure.layout.meta === "small";
      return { ...structuredClone(figure), small, element: add(grid, "div", { className: small ? "plot" : "plot wide" }) };
    });
    const lines = new Map(panels.flatMap(({ data, small }) => (small ? data : [])).map(({ name, line }) => [fromText(name), line]));
    const shown = new Set(lines.keys());
    function show() {
      for (const { element, data, layout, small } of panels) {
        if (small) draw(element, data.filter(({ name }) => shown.has(fromText(name))), { ...layout, height: 250, showlegend: false, margin: { t: 16 } });
        else draw(element, data, { ...layout, margin: { ...(layout.title?.text && { t: 60 }), ...layout.margin } });
      }
    }
    for (const [name, line] of lines) addChip(chips, name, line, shown, show);
    show();
  }

  offer(select, views.map(([name]) => name || "other runs"));
  choose();
}

document.querySelectorAll(".views").forEach(figureViews);
