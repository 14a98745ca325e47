// Draws the charts for the data in #data, whose keys name their kinds.
(() => {
  "use strict";
  // Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
  const [BLUE, ORANGE, GREEN, SKY, VERMILION, PURPLE, YELLOW, GREY] = [
    "#0072b2", "#e69f00", "#009e73", "#56b4e9", "#d55e00", "#cc79a7", "#c9bd1f", "#8c8c8c",
  ];
  const LINE_COLOURS = [BLUE, ORANGE, GREEN, SKY, VERMILION, PURPLE, YELLOW, GREY];
  const COMPONENTS = [
    ["dispatch", "total_dispatch_component_bytes", ORANGE],
    ["vm", "vm_component_bytes", BLUE],
    ["const", "const_component_bytes", SKY],
    ["overhead", "overhead_bytes", GREY],
  ];
  const MOST_BARS = 20;
  const data = JSON.parse(document.getElementById("data").textContent);
  const cards = new Map();

  const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const wanted = (name) =>
    name.toLowerCase().includes(document.getElementById("filter").value.trim().toLowerCase());
  // Plotly reads tags and entities in labels, so they are escaped once more here.
  const text = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const short = (name, room = 44) =>
    text(name.length > room ? `${name.slice(0, room / 2)}\u2026${name.slice(1 - room / 2)}` : name);

  function scaleFor(unit, most) {
    if (unit === "ms") return [1000, " s"];
    if (unit === "count") return [1, ""];
    const power = Math.max(0, Math.min(3, Math.floor(Math.log2(most || 1) / 10)));
    return [1024 ** power, [" B", " KiB", " MiB", " GiB"][power]];
  }

  function show(value, unit = "bytes") {
    if (value === null) return "-";
    const [scale, suffix] = scaleFor(unit, Math.abs(value));
    return (value / scale).toFixed(scale === 1 ? 0 : unit === "ms" ? 2 : 1) + suffix;
  }

  function plot(id, title, note, traces, layout, wide = false) {
    if (!cards.has(id)) {
      const card = document.getElementById("charts").appendChild(document.createElement("section"));
      card.className = wide ? "card wide" : "card";
      card.append(...["h2", "p", "div"].map((tag) => document.createElement(tag)));
      card.lastChild.id = id;
      cards.set(id, card);
    }
    const [heading, caption, chart] = cards.get(id).children;
    heading.textContent = title;
    caption.textContent = note;
    const axis = { gridcolor: css("--rule"), zerolinecolor: css("--faint"), automargin: true };
    const full = {
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { color: css("--text"), family: "system-ui, sans-serif", size: 12 },
      margin: { l: 8, r: 8, t: 8, b: 8 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    };
    chart.style.height = `${layout.height}px`;
    // Drawn once every card is in place, since each one added narrows the others.
    queueMicrotask(() => Plotly.react(chart, traces, full, { displayModeBar: false, responsive: true }));
  }

  // `stacks` are [name, colour or colour of a row, value of a row].
  function bars(id, title, rows, stacks, unit, wide = false) {
    const shown = rows.slice(0, MOST_BARS);
    const totals = shown.map((row) => sum(stacks.map((stack) => stack[2](row))));
    const [scale, suffix] = scaleFor(unit, largest(totals));
    const traces = stacks.map(([name, colour, valueOf]) => ({
      type: "bar",
      orientation: "h",
      name,
      y: shown.map((_, index) => index),
      x: shown.map((row) => valueOf(row) / scale),
      marker: { color: typeof colour === "function" ? shown.map(colour) : colour },
      hovertext: shown.map((row) => `${text(row.name)}<br>${name}: ${show(valueOf(row), unit)}${row.detail ?? ""}`),
      hoverinfo: "text",
    }));
    const note = rows.length > shown.length ? `The largest ${shown.length} of ${rows.length}.` : "";
    plot(id, title, rows.length ? note : "Nothing to show.", traces, {
      height: 80 + (shown.length > 6 ? 22 : 40) * shown.length,
      barmode: "stack",
      showlegend: stacks.length > 1,
      xaxis: { ticksuffix: suffix, tickangle: 0, nticks: 6 },
      yaxis: {
        autorange: "reversed",
        fixedrange: true,
        showgrid: false,
        zeroline: false,
        tickvals: shown.map((_, index) => index),
        ticktext: shown.map((row) => `${short(row.name, wide ? 90 : 44)} `),
      },
    }, wide);
  }

  function treemap(modules, components) {
    const trace = { ids: [], parents: [], labels: [], values: [], text: [], hovertext: [] };
    const colours = [];
    function add(part, parent, colour, bounded) {
      const id = String(trace.ids.length);
      const size = (bounded?.has(part.name) ? "\u2264 " : "") + show(part.bytes);
      trace.ids.push(id);
      trace.parents.push(parent);
      trace.labels.push(short(part.name, 70));
      trace.values.push(part.bytes);
      trace.text.push(size);
      trace.hovertext.push(`${text(part.name)}<br>${size}`);
      colours.push(colour);
      return id;
    }
    function addAll(part, parent, colour, bounded) {
      // A level with one child would only cost a click.
      let { children } = part;
      while (children.length === 1 && children[0].children.length) children = children[0].children;
      const id = add(part, parent, colour, bounded);
      for (const child of children) if (child.bytes) addAll(child, id, colour, bounded);
    }
    const partsOf = (module) =>
      components.map(([name, metric, colour]) => [
        module.tree?.children.find((part) => part.name === name) ??
          { name, bytes: module.values[metric] ?? 0, children: [] },
        colour,
      ]);
    const sizeOf = (module) => sum(partsOf(module).map(([part]) => part.bytes));
    const root = modules.length === 1
      ? ""
      : add({ name: "all modules", bytes: sum(modules.map(sizeOf)) }, "", css("--page"));
    for (const module of modules) {
      const id = add({ name: module.name, bytes: sizeOf(module) }, root, css("--rule"));
      const bounded = new Set(module.bounded);
      for (const [part, colour] of partsOf(module)) if (part.bytes) addAll(part, id, colour, bounded);
    }
    plot("treemap", "Where the bytes go", "Click a box to zoom in, and the bar above it to zoom out.", [{
      ...trace,
      type: "treemap",
      branchvalues: "total",
      maxdepth: modules.length === 1 ? 4 : 3,
      hoverinfo: "text",
      textinfo: "label+text",
      marker: { colors: colours, line: { color: css("--card"), width: 1 }, pad: { t: 22, l: 3, r: 3, b: 3 } },
      tiling: { pad: 1 },
    }], { height: 520, margin: { l: 0, r: 0, t: 28, b: 0 } }, true);
  }

  function report(all) {
    document.getElementById("constants-option").hidden = false;
    const hide = document.getElementById("hide-constants").checked;
    const components = COMPONENTS.filter(([name]) => !hide || name !== "const");
    const modules = all.filter((module) => wanted(module.name));
    treemap(modules, components);

    const groups = new Map();
    for (const module of modules) {
      const name = Object.keys(module.targets).sort().join(" + ") || "no known target";
      groups.set(name, [...(groups.get(name) ?? []), module]);
    }
    const stacks = components.map(([name, metric, colour]) =>
      [name, colour, (row) => sum(row.members.map((module) => module.values[metric] ?? 0))]);
    const total = (row) => sum(stacks.map((stack) => stack[2](row)));
    const rows = [...groups].map(([name, members]) => ({ name, members }));
    bars("targets", "Components by target", rows.sort((a, b) => total(b) - total(a)), stacks, "bytes");

    const timeOf = (module) => module.values.compilation_time_ms;
    if (all.some((module) => timeOf(module) !== undefined)) {
      const timed = modules.filter((module) => timeOf(module) !== undefined);
      bars("times", "Compile times", timed.sort((a, b) => timeOf(b) - timeOf(a)), [["time", GREEN, timeOf]], "ms");
    }
  }

  function diff(all) {
    const stack = [["change", (row) => (row.change > 0 ? VERMILION : BLUE), (row) => row.change]];
    const ranked = (rows) => rows.filter((row) => row.change).sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
    const modules = all.filter((module) => wanted(module.name) || module.kernels.some((pair) => wanted(pair.new ?? pair.base)));
    const kernels = modules.flatMap((module) =>
      module.kernels
        .filter((pair) => wanted(module.name) || wanted(pair.new ?? pair.base))
        .map((pair) => ({
          name: pair.new ?? pair.base,
          change: (pair.new_bytes ?? 0) - (pair.base_bytes ?? 0),
          detail: `<br>${show(pair.base_bytes)} to ${show(pair.new_bytes)}, ${pair.match}<br>in ${text(module.name)}`,
        })));
    bars("modules", "Modules that grew (right) and shrank (left)", ranked(modules), stack, "bytes", true);
    bars("kernels", "Kernels that grew (right) and shrank (left)", ranked(kernels), stack, "bytes", true);
  }

  function history({ commits, series }) {
    const movement = (each) => largest(each.changes.map(([, before, after]) => (after - before) / (before || 1)));
    const scores = new Map();
    for (const each of series) scores.set(each.name, Math.max(scores.get(each.name) ?? 0, movement(each)));
    const matching = [...scores.keys()].filter(wanted).sort((a, b) => scores.get(b) - scores.get(a));
    // A module keeps its colour in every chart.
    const names = matching.slice(0, LINE_COLOURS.length);
    const note = "Diamonds mark change points." + (matching.length > names.length
      ? ` These are the ${names.length} of ${matching.length} modules that changed most; filter for others.`
      : "");
    const ticks = commits.map((_, index) => index).filter((index) => index % Math.ceil(commits.length / 8) === 0);
    for (const [metric, unit] of new Map(series.map((each) => [each.metric, each.unit]))) {
      const own = series.filter((each) => each.metric === metric && names.includes(each.name));
      const [scale, suffix] = scaleFor(unit, largest(own.flatMap((each) => each.y)));
      const traces = own.flatMap((each) => {
        const color = LINE_COLOURS[names.indexOf(each.name)];
        const common = { type: "scatter", legendgroup: each.name, hoverinfo: "text" };
        const where = (x) => `${text(each.name)}<br>${text(commits[x])}`;
        return [{
          ...common,
          name: short(each.name, 60),
          mode: each.x.length > 1 ? "lines" : "markers",
          x: each.x,
          y: each.y.map((y) => y / scale),
          line: { color, width: each.noisy ? 1.2 : 2, shape: each.noisy ? "linear" : "hv" },
          marker: { color },
          hovertext: each.x.map((x, index) => `${where(x)}: ${show(each.y[index], unit)}`),
        }, {
          ...common,
          showlegend: false,
          mode: "markers",
          x: each.changes.map(([x]) => x),
          y: each.changes.map(([, , after]) => after / scale),
          marker: { color, symbol: "diamond", size: 11, line: { color: css("--text"), width: 1 } },
          hovertext: each.changes.map(([x, before, after]) => `${where(x)}: ${show(before, unit)} to ${show(after, unit)}`),
        }];
      });
      plot(`history-${metric}`, metric, note, traces, {
        height: 380,
        showlegend: true,
        hovermode: "closest",
        xaxis: { zeroline: false, tickvals: ticks, ticktext: ticks.map((index) => short(commits[index], 14)) },
        yaxis: { ticksuffix: suffix },
      }, true);
    }
  }

  function timeline({ sound, slices, count }) {
    const shown = slices.filter((slice) => slice.duration_ms !== null && wanted(slice.name));
    if (!sound) {
      const stack = ["time", (slice) => (slice.module ? ORANGE : BLUE), (slice) => slice.duration_ms];
      bars("timeline", "Longest commands", shown, [stack], "ms", true);
      return;
    }
    const traces = [["modules", true, ORANGE], ["everything else", false, SKY]].map(([name, module, color]) => {
      const own = shown.filter((slice) => slice.module === module);
      return {
        type: "bar",
        orientation: "h",
        name,
        base: own.map((slice) => slice.start_ms / 1000),
        x: own.map((slice) => slice.duration_ms / 1000),
        y: own.map((slice) => slice.lane + 1),
        width: 0.8,
        marker: { color, line: { color: css("--card"), width: slices.length > 500 ? 0 : 1 } },
        hovertext: own.map((slice) => `${text(slice.name)}<br>${show(slice.duration_ms, "ms")}, weighted ${show(slice.weighted_ms, "ms")}`),
        hoverinfo: "text",
      };
    });
    const lanes = 1 + largest(slices.map((slice) => slice.lane));
    const cut = count > slices.length ? ` The ${slices.length} costliest of ${count} commands are drawn.` : "";
    plot("timeline", "Timeline", `Drag to zoom in, and double-click to zoom out.${cut}`, traces, {
      height: Math.min(110 + 34 * lanes, 800),
      barmode: "overlay",
      showlegend: true,
      xaxis: { ticksuffix: " s" },
      yaxis: { range: [lanes + 0.5, 0.5], fixedrange: true, showgrid: false, tickprefix: "lane ", ticksuffix: " ", dtick: Math.ceil(lanes / 20) },
    }, true);
  }

  const KINDS = { report, diff, history, timeline };
  document.addEventListener("redraw", () => {
    for (const [kind, value] of Object.entries(data)) KINDS[kind](value);
  });
})();
