const NEW_YEAR = Date.UTC(2001, 0, 1);
const SHARED_COLOUR = "#465262";
const DASHES = ["solid", "dash", "dot", "dashdot"];

function unpack(text, Type) {
  return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

/** The lines, and the band where it is narrowest: its wide hours would squeeze them flat. */
function rangeOf(traces, [low, high]) {
  const values = [...traces.flatMap((trace) => trace.y), Math.max(...low.y), Math.min(...high.y)].filter(Number.isFinite);
  const [least, most] = [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
  const margin = 0.1 * (most - least) || 1;
  return [least - margin, most + margin];
}

function timeCharts(section) {
  const { charts, cases, lines, shown: shownAtFirst, colours: colourList } = dataOf(section);
  const colours = new Map(colourList);
  const shown = new Set(shownAtFirst);
  const controls = add(section, "div", { className: "controls" });
  const chips = add(controls, "div", { className: "chips" });
  const [caseSelect, episodeSelect, elementSelect] = ["Case", "Episode", "Arrays"].map((label) => addSelect(controls, label, show));
  const panels = charts.map((chart) => {
    const heading = add(section, "h4", { textContent: chart.title || chart.signals.join(", ") });
    return { chart, note: add(heading, "small"), element: add(section, "div", { className: "plot" }) };
  });
  for (const [label, colour] of colours) {
    addChip(chips, label, { color: colour }, shown, show);
  }

  /** The times and values of a packed line, in one controller's episode. */
  function points({ group, episode, dated }, number) {
    const y = Array.from(unpack(lines[number][1], Float32Array));
    const steps = lines[number][0] ? Array.from(unpack(lines[number][0], Uint32Array)) : y.map((_, step) => step);
    const time = (seconds) => (dated ? new Date(NEW_YEAR + 1000 * (episode.start + seconds)).toISOString().slice(0, -1) : seconds);
    return { x: steps.map((step) => time(step * group.step)), y };
  }

  function shading(low, high, held, fillcolor, legendgroup) {
    const edge = { mode: "lines", line: { width: 0, shape: held ? "hv" : "linear" }, hoverinfo: "skip", showlegend: false, legendgroup };
    return [{ ...edge, ...low }, { ...edge, ...high, fill: "tonexty", fillcolor }];
  }

  /** The chosen element's line, or else the mean's. */
  function chosenLine(source, name) {
    const signal = source.episode.lines[name];
    return signal.elements?.[elementSelect.selectedIndex - 1] ?? signal.mean;
  }

  function bandTraces(band, sources, ends) {
    const source = sources.find(({ group }) => band.every((edge) => typeof edge === "number" || Object.hasOwn(group.signals, edge)));
    if (!source) return [];
    const [low, high] = band.map((edge) => (typeof edge === "number" ? { x: ends, y: [edge, edge] } : points(source, chosenLine(source, edge))));
    const traces = shading(low, high, band.every((edge) => source.group.signals[edge]?.held ?? true), "rgba(120,135,155,0.13)");
    return traces.map((trace) => ({ ...trace, line: { ...trace.line, width: 1, color: "#b3bcc9" } }));
  }

  function signalTraces(chart, name, sources) {
    const having = sources.filter(({ group }) => Object.hasOwn(group.signals, name));
    const shared = having.length > 1 && new Set(having.map((source) => chosenLine(source, name))).size === 1;
    const visible = shared ? having.slice(0, 1) : having.filter(({ group }) => shown.has(group.label));
    return visible.flatMap((source) => {
      const { label, signals } = source.group;
      const [signal, number] = [source.episode.lines[name], chosenLine(source, name)];
      const color = shared ? SHARED_COLOUR : colours.get(label);
      const title = asText(shared ? name : chart.signals.length > 1 ? `${label}: ${name}` : label);
      const dash = DASHES[chart.signals.indexOf(name) % DASHES.length];
      const line = { color, dash, width: 1.7, shape: signals[name].held ? "hv" : "linear" };
      const trace = { ...points(source, number), name: title, legendgroup: title, mode: "lines", line };
      if (signal.low === undefined || number !== signal.mean) return [trace];
      return [...shading(points(source, signal.low), points(source, signal.high), signals[name].held, `${color}24`, title), trace];
    });
  }

  function drawPanel({ chart, note, element }, sources) {
    const traces = chart.signals.flatMap((name) => signalTraces(chart, name, sources));
    const signals = sources.flatMap(({ group }) => chart.signals.filter((name) => Object.hasOwn(group.signals, name)).map((name) => group.signals[name]));
    const size = Math.max(1, ...signals.map((signal) => signal.size));
    const notes = [];
    if (size > 1) notes.push(traces.some((trace) => trace.fill) ? `mean and range of ${size}` : `${elementSelect.value} of ${size}`);
    const band = chart.band && traces.length ? bandTraces(chart.band, sources, [traces[0].x[0], traces[0].x.at(-1)]) : [];
    if (band.length) notes.push("grey is within the limits");
    note.textContent = notes.join("; ");
    const { dated } = sources[0];
    const formats = [{ dtickrange: [null, 86399999], value: "%H:%M\n%a %-d %b" }, { dtickrange: [86400000, null], value: "%a %-d %b" }];
    const xaxis = dated ? { type: "date", tickformatstops: formats, hoverformat: "%a %-d %b %H:%M" } : { type: "linear", ticksuffix: " s", exponentformat: "none" };
    const units = [...new Set(signals.map((signal) => signal.unit).filter(Boolean))];
    const legend = chart.signals.length > 1;
    return draw(element, [...band, ...traces], {
      height: (chart.band || chart === charts[0] ? 290 : 190) + 70 * legend,
      margin: { l: 60, t: legend ? 32 : 8, b: 36 },
      showlegend: legend,
      hovermode: "x unified",
      xaxis,
      yaxis: { title: { text: asText(units.join(", ")) }, hoverformat: ".4~g", fixedrange: true, range: band.length ? rangeOf(traces, band) : undefined },
    });
  }

  function show() {
    const { groups } = cases[caseSelect.selectedIndex];
    offer(episodeSelect, [...new Set(groups.flatMap((group) => group.episodes.map((episode) => episode.name)))]);
    const dated = groups.every((group) => group.dated);
    const sources = groups
      .map((group) => ({ group, dated, episode: group.episodes.find((episode) => episode.name === episodeSelect.value) }))
      .filter((source) => source.episode);
    const elements = Math.max(0, ...sources.flatMap(({ episode }) => Object.values(episode.lines).map((signal) => signal.elements?.length ?? 0)));
    offer(elementSelect, ["mean and range", ...Array.from({ length: elements }, (_, n) => `element ${n + 1}`)]);
    return Promise.all(panels.map((panel) => drawPanel(panel, sources)));
  }

  function zoomTogether() {
    let following = false;
    for (const { element } of panels) {
      element.on("plotly_relayout", async (change) => {
        if (following || !Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
        following = true;
        const { autorange, range } = element.layout.xaxis;
        const zoom = autorange ? { "xaxis.autorange": true } : { "xaxis.range": [...range] };
        await Promise.all(panels.filter((panel) => panel.element !== element).map((panel) => Plotly.relayout(panel.element, zoom)));
        following = false;
      });
    }
  }

  offer(caseSelect, cases.map(({ name }) => name || "other runs"));
  show().then(zoomTogether);
}

document.querySelectorAll("#episodes").forEach(timeCharts);
