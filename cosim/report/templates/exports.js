const PRINTED_WIDTH = 690; // pixels within the margins of A4
const SAVED_WIDTH = 900;

function save(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** The page draws titles and legends outside its charts, so a file gets its own. */
async function saveChart(element) {
  const { title } = element.dataset;
  const names = new Set(element.data.map((trace) => trace.name).filter(Boolean));
  const height = Math.max(420, element.clientHeight + 60, 100 + 20 * names.size);
  const layout = {
    ...structuredClone(element.layout),
    title: { text: asText(title), x: 0.01, font: { size: Math.min(15, (1.8 * SAVED_WIDTH) / title.length) } },
    showlegend: names.size > 0,
    margin: { t: 50 },
  };
  const address = await Plotly.toImage({ data: structuredClone(element.data), layout }, { format: "svg", width: SAVED_WIDTH, height });
  const name = title.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 80) ?? "chart";
  save(`${name}.svg`, decodeURIComponent(address.slice(address.indexOf(",") + 1)), "image/svg+xml");
}

/** Printing does not wait for a chart to follow the paper's width by itself. */
function fitCharts(widthOf) {
  for (const element of document.querySelectorAll(".js-plotly-plot")) {
    const width = widthOf(element);
    Plotly.relayout(element, { width, height: parseFloat(element.style.height), autosize: !width });
  }
}

addEventListener("beforeprint", () => fitCharts((element) => PRINTED_WIDTH / (element.closest(".small") ? 2 : 1)));
addEventListener("afterprint", () => fitCharts(() => null));

const tableFiles = dataOf(document.querySelector("footer"));
document.querySelectorAll(".downloads").forEach((holder, number) => {
  for (const [name, text] of Object.entries(tableFiles[number])) {
    // A spreadsheet reads UTF-8 only after this mark.
    if (name.endsWith(".csv")) addButton(holder, "CSV", () => save(name, `\ufeff${text}`, "text/csv"));
    else addButton(holder, "LaTeX", () => save(name, text, "application/x-tex"));
  }
});
