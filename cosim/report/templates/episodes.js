const NEW_YEAR = Date.UTC(2001, 0, 1);
const SHARED_COLOUR = "#465262";
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];
const HOUR = 3600;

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
  const { charts, groups: allGroups, cases, lines, shown: shownAtFirst, element: elementNoun } = dataOf(section);
  const shown = new Set(shownAtFirst);
  const head = section.firstElementChild; // printed on one page with the first chart
  const controls = add(head, "div", { className: "controls" });
  const chips = add(controls, "div", { className: "chips" });
  const caseSelect = addSelect(controls, "Case", show);
  const episodeSelect = addSelect(controls, "Episode", () => zoomTo(null));
  const elementSelect = addSelect(controls, elementNoun, show);
  const tools = add(head, "div", { className: "tools on-screen" });
  const worstButtons = ["episode", "hour"].map((kind) => [kind, addButton(tools, `Worst ${kind}`, () => showWorst(kind))]);
  addButton(tools, "Zoom in", () => moveZoom(0.25, -0.25));
  addButton(tools, "Earlier", () => moveZoom(-0.5, -0.5));
  addButton(tools, "Later", () => moveZoom(0.5, 0.5));
  addButton(tools, "Whole episode", () => zoomTo(null));
  const panels = charts.map((chart) => ({ chart, title: chart.title || chart.signals.join(", ") })).map((panel, n) => ({ ...panel, ...addPanel(n ? section : head, panel.title) }));
  let zoom = null; // in seconds of the episode
  let sources = [];
  let markedHour = null;

  function timeOf({ episode, dated }, seconds) {
    return dated ? new Date(NEW_YEAR + 1000 * (episode.start + seconds)).toISOString().slice(0, -1) : seconds;
  }

  function secondsOf({ episode, dated }, time) {
    return dated ? (Date.parse(`${time.replace(" ", "T")}${time.length > 10 ? "Z" : ""}`) - NEW_YEAR) / 1000 - episode.start : time;
  }

  /** The times and values of a packed line, in one controller's episode. */
  function points(source, number) {
    const y = Array.from(unpack(lines[number][1], Float32Array));
    const steps = lines[number][0] ? Array.from(unpack(lines[number][0], Uint32Array)) : y.map((_, step) => step);
    return { x: steps.map((step) => timeOf(source, step * source.group.step)), y };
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
    const shared = having.length > 1 && !having[0].group.signals[name].own && new Set(having.map((source) => chosenLine(source, name))).size === 1;
    const visible = shared ? having.slice(0, 1) : having.filter(({ group }) => shown.has(group.label));
    return visible.flatMap((source) => {
      const { label, signals, colour, level } = source.group;
      const [signal, number] = [source.episode.lines[name], chosenLine(source, name)];
      const color = shared ? SHARED_COLOUR : colour;
      const title = asText(shared ? name : chart.signals.length > 1 ? `${label}: ${name}` : label);
      const dash = DASHES[(chart.signals.indexOf(name) + (shared ? 0 : level * chart.signals.length)) % DASHES.length];
      const line = { color, dash, width: 1.7, shape: signals[name].held ? "hv" : "linear" };
      const trace = { ...points(source, number), name: title, legendgroup: title, mode: "lines", line, meta: shared };
      if (signal.low === undefined || number !== signal.mean) return [trace];
      return [...shading(points(source, signal.low), points(source, signal.high), signals[name].held, `${color}24`, title), trace];
    });
  }

  function drawPanel({ chart, title, note, legend, element }) {
    const traces = chart.signals.flatMap((name) => signalTraces(chart, name, sources));
    const signals = sources.flatMap(({ group }) => chart.signals.filter((name) => Object.hasOwn(group.signals, name)).map((name) => group.signals[name]));
    const size = Math.max(1, ...signals.map((signal) => signal.size));
    const notes = [];
    if (size > 1 && traces.length) notes.push(traces.some((trace) => trace.fill) ? `mean and range of ${size} ${elementNoun.toLowerCase()}s` : `${elementSelect.value} of ${size}`);
    const band = chart.band && traces.length ? bandTraces(chart.band, sources, [traces[0].x[0], traces[0].x.at(-1)]) : [];
    if (band.length) notes.push("grey is within the limits");
    if (band.length && markedHour !== null) notes.push("yellow is the worst hour");
    note.textContent = notes.join("; ");
    const { dated } = sources[0];
    const formats = [{ dtickrange: [null, 86399999], value: "%H:%M\n%a %-d %b" }, { dtickrange: [86400000, null], value: "%a %-d %b" }];
    const xaxis = dated ? { type: "date", tickformatstops: formats, hoverformat: "%a %-d %b %H:%M" } : { type: "linear", ticksuffix: " s", exponentformat: "none" };
    xaxis.range = (zoom ?? [0, sources[0].group.length]).map((seconds) => timeOf(sources[0], seconds));
    const [x0, x1] = [markedHour, markedHour + HOUR].map((seconds) => timeOf(sources[0], seconds));
    const shapes = markedHour === null ? [] : [{ type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, line: { width: 0 }, fillcolor: "#f2c23030" }];
    const units = [...new Set(signals.map((signal) => signal.unit).filter(Boolean))];
    legend.replaceChildren();
    for (const trace of traces.filter(({ name, meta }) => name && (meta || chart.signals.length > 1))) {
      addKey(add(legend, "span"), chart.signals.length > 1 ? fromText(trace.name) : "the same for all controllers", trace.line);
    }
    return draw(element, [...band, ...traces], {
      height: chart.band || chart === charts[0] ? 270 : 160,
      margin: { l: 60, t: 8, b: 36 },
      shapes,
      hovermode: "x unified",
      xaxis,
      yaxis: { title: { text: asText(units.join(", ")) }, hoverformat: ".4~g", fixedrange: true, range: band.length ? rangeOf(traces, band) : undefined },
    }, [title, episodeSelect.value, cases[caseSelect.selectedIndex].name, note.textContent].filter(Boolean).join(" · "));
  }

  function caseGroups() {
    return cases[caseSelect.selectedIndex].groups.map((number) => allGroups[number]);
  }

  function show() {
    const [groups, before] = [caseGroups(), episodeSelect.value];
    offer(episodeSelect, [...new Set(groups.flatMap((group) => group.episodes.map((episode) => episode.name)))]);
    if (episodeSelect.value !== before) zoom = markedHour = null;
    const dated = groups.every((group) => group.dated);
    sources = groups
      .map((group) => ({ group, dated, episode: group.episodes.find((episode) => episode.name === episodeSelect.value) }))
      .filter((source) => source.episode);
    const elements = Math.max(0, ...sources.flatMap(({ episode }) => Object.values(episode.lines).map((signal) => signal.elements?.length ?? 0)));
    offer(elementSelect, ["all", ...Array.from({ length: elements }, (_, n) => `${elementNoun.toLowerCase()} ${n + 1}`)]);
    const labels = sources.map(({ group }) => group.label);
    if (labels.join() !== [...chips.children].map((chip) => chip.textContent).join()) {
      if (!labels.some((label) => shown.has(label))) shown.add(labels[0]);
      chips.replaceChildren();
      for (const { group } of sources) addChip(chips, group.label, { color: group.colour, dash: DASHES[group.level % DASHES.length] }, shown, show);
    }
    for (const [kind, button] of worstButtons) button.hidden = !worstOf(kind);
    return Promise.all(panels.map(drawPanel));
  }

  function zoomTo(range, hour = null) {
    [zoom, markedHour] = [range, hour];
    return show();
  }

  /** Moves each end by a share of the width, and stays within the episode. */
  function moveZoom(...shares) {
    const { length } = sources[0].group;
    const range = zoom ?? [0, length];
    const [first, last] = range.map((end, n) => end + shares[n] * (range[1] - range[0]));
    const back = Math.min(0, first) + Math.max(0, last - length);
    zoomTo([first - back, last - back], markedHour);
  }

  /** Among the controllers that are shown. */
  function worstOf(kind) {
    const having = caseGroups().filter((group) => shown.has(group.label) && group.worst[kind]);
    return having.sort((one, other) => other.worst[kind].amount - one.worst[kind].amount)[0];
  }

  function showWorst(kind) {
    const { worst, episodes, length } = worstOf(kind);
    const { episode, start = null } = worst[kind];
    episodeSelect.value = episodes.find(({ number }) => number === episode).name;
    zoomTo(start === null ? null : [Math.max(0, start - 2 * HOUR), Math.min(length, start + 3 * HOUR)], start);
  }

  function zoomTogether() {
    for (const { element } of panels) {
      element.on("plotly_relayout", (change) => {
        if (change["xaxis.autorange"]) zoomTo(null);
        else if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) zoomTo(element.layout.xaxis.range.map((time) => secondsOf(sources[0], time)), markedHour);
      });
    }
  }

  offer(caseSelect, cases.map(({ name }) => name));
  show().then(zoomTogether);
}

document.querySelectorAll("#episodes").forEach(timeCharts);
