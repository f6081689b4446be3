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
    margin: { l: 56, r: 16, t: 12, b: 40 },
    hoverlabel: { namelength: -1 },
    xaxis: { ...AXIS, showline: true },
    yaxis: AXIS,
  },
};
const CONFIG = { responsive: true, displayModeBar: false, showTips: false, doubleClick: "autosize" };
const GLYPHS = { diamond: "◆", square: "■", "triangle-up": "▲", cross: "✚", star: "★" };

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

function addButton(parent, textContent, onclick) {
  return add(parent, "button", { className: "tool", textContent, onclick });
}

/** A sample of a line or marker, and its name. */
function addKey(parent, label, { color, dash = "solid", symbol }) {
  const sample = add(parent, "i", { className: "dot" });
  if (GLYPHS[symbol]) Object.assign(sample, { className: "glyph", textContent: GLYPHS[symbol] }).style.color = color;
  else if (dash === "solid") sample.style.background = color;
  else Object.assign(Object.assign(sample, { className: "dot dashed" }).style, { color, borderTopStyle: dash === "dot" ? "dotted" : "dashed" });
  parent.append(label);
}

/** A button that puts `label` into the set `shown`, or takes it out. */
function addChip(parent, label, look, shown, onchange) {
  const chip = add(parent, "button", { ariaPressed: shown.has(label) });
  addKey(chip, label, look);
  chip.onclick = () => {
    if (!shown.delete(label)) shown.add(label);
    chip.ariaPressed = shown.has(label);
    onchange();
  };
}

/** A chart, with its heading, legend and button above it, where they cover nothing. */
function addPanel(parent, title, className = "") {
  const figure = add(parent, "figure", { className });
  const caption = add(figure, "figcaption");
  const note = title && add(add(caption, "h4", { textContent: title }), "small");
  const legend = add(caption, "div", { className: "chips" });
  const element = add(figure, "div", { className: "plot" });
  addButton(caption, "SVG", () => saveChart(element)).title = "Download this chart";
  // Plotly would take a swipe for a zoom, and the page could not be scrolled.
  figure.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  return { note, legend, element };
}

/** Keeps the choice where it is still on offer, and hides a list that leaves nothing to choose. */
function offer(select, names) {
  const chosen = names.includes(select.value) ? names.indexOf(select.value) : select.selectedIndex;
  select.replaceChildren(...names.map((name) => new Option(name)));
  select.selectedIndex = chosen >= 0 && chosen < names.length ? chosen : 0;
  select.parentNode.hidden = names.length < 2;
}

function dataOf(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

/** One figure at a time, so that the page answers while it fills. */
let drawing = Promise.resolve();
function draw(element, data, layout, title) {
  element.dataset.title = title;
  element.style.height = `${layout.height ?? 300}px`;
  drawing = drawing
    .then(() => new Promise((resume) => setTimeout(resume)))
    .then(() => element.isConnected && Plotly.react(element, data, { ...layout, title: undefined, showlegend: false, template: THEME }, CONFIG))
    .catch(console.error);
  return drawing;
}

/** Gives a trace a colour that stays when others are hidden, and returns how it looks. */
function lookOf(trace, number) {
  const { colorway } = THEME.layout;
  const color = [trace.marker?.color, trace.line?.color].find((one) => typeof one === "string") ?? colorway[number % colorway.length];
  if (["scatter", "bar", "histogram", "box", "violin", undefined].includes(trace.type)) trace.marker = { color, ...trace.marker };
  return { color, dash: trace.line?.dash, symbol: trace.marker?.symbol };
}

/** Offers the named traces of these panels as buttons, and draws those that are chosen. */
function drawWithLegend(legend, panels) {
  const looks = new Map();
  for (const { data, layout } of panels) {
    data.forEach((trace, number) => {
      const look = lookOf(trace, number);
      if (trace.name && trace.showlegend !== false && layout.showlegend !== false) looks.set(fromText(trace.name), look);
    });
  }
  const shown = new Set(looks.keys());
  const isShown = ({ name = "" }) => !looks.has(fromText(name)) || shown.has(fromText(name));
  const show = () => panels.forEach(({ element, data, layout, title }) => draw(element, data.filter(isShown), layout, title));
  for (const [name, look] of looks) addChip(legend, name, look, shown, show);
  show();
}

/** Small figures share one legend, which shows and hides a line in all of them. */
function figureViews(holder) {
  const views = dataOf(holder);
  const controls = add(holder, "div", { className: "controls" });
  const chips = add(controls, "div", { className: "chips" });
  const select = addSelect(controls, "Show", choose);
  const grid = add(holder, "div", { className: "grid" });

  function choose() {
    for (const old of grid.querySelectorAll(".plot")) Plotly.purge(old);
    grid.replaceChildren();
    chips.replaceChildren();
    const [view, figures] = structuredClone(views[select.selectedIndex]);
    const panels = figures.map(({ data, layout }) => {
      const small = layout.meta === "small";
      const [own, subject] = [layout.title, layout.yaxis?.title].map((title) => fromText(title?.text ?? ""));
      const title = [own || holder.closest("section").querySelector("h2").textContent, !own && subject, view].filter(Boolean).join(" · ");
      return { data, layout: small ? { ...layout, height: 230 } : layout, small, title, ...addPanel(grid, own, small ? "small" : "wide") };
    });
    drawWithLegend(chips, panels.filter(({ small }) => small));
    for (const panel of panels.filter(({ small }) => !small)) drawWithLegend(panel.legend, [panel]);
  }

  offer(select, views.map(([name]) => name || "other runs"));
  choose();
}

document.querySelectorAll(".views").forEach(figureViews);
