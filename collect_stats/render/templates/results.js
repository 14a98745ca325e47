// The charts for each kind of result. The keys of the JSON in #data name the kinds.

const COMPONENTS = [["dispatch", ORANGE], ["vm", BLUE], ["const", SKY], ["overhead", GREY],
  ["parameters", GREEN], ["library", VERMILION]];

const componentOf = (module, name) =>
  module.parts.find((each) => each.name === name) ?? { name, bytes: 0, children: [] };

function partNode(part, colour) {
  // A level with one child would only cost a click.
  let { children } = part;
  while (children.length === 1 && children[0].children.length) children = children[0].children;
  const nodes = children.map((child) => partNode(child, colour));
  const label = part.description ? `${part.node ?? part.name} (${part.description})` : part.name;
  return { name: part.name, label, bytes: part.bytes, colour, bounded: part.exact === false, children: nodes };
}

function groupNode(name, label, children) {
  return { name, label, children, bytes: sum(children.map((child) => child.bytes)) };
}

function reportCharts(all) {
  byId("constants-option").hidden = false;
  const hidden = byId("hide-constants").checked ? ["const", "parameters"] : [];
  const components = COMPONENTS.filter(([name]) =>
    !hidden.includes(name) && all.some((module) => module.parts.some((part) => part.name === name)));
  const modules = all.filter((module) => wanted(module.name));
  const nodes = modules.map((module) =>
    groupNode(module.name, module.label, components.map(([name, colour]) => partNode(componentOf(module, name), colour))));
  const chart = card("treemap", "Where the bytes go", "Click a box to zoom in, and a name above the boxes to zoom out.", true);
  openTreemap(chart, nodes.length === 1 ? nodes[0] : groupNode(`${nodes.length} modules`, null, nodes));

  const groups = new Map();
  for (const module of modules) {
    const name = Object.keys(module.targets).sort().join(" + ") || "no known target";
    groups.set(name, [...(groups.get(name) ?? []), module]);
  }
  const rows = [...groups].map(([name, members]) => ({
    name,
    parts: components.map(([part, colour]) => [part, colour, sum(members.map((m) => componentOf(m, part).bytes))]),
  }));
  drawBars("targets", "Components by target", rows, "bytes", { key: components });

  const isTimed = (module) => "compilation_time_ms" in module.values;
  const times = modules.filter(isTimed).map((m) => ({ ...m, parts: [["time", GREEN, m.values.compilation_time_ms]] }));
  if (all.some(isTimed)) drawBars("times", "Compile times", times, "ms");
}

function diffCharts(all) {
  const row = (name, change, detail) => ({ name, detail, parts: [["change", change > 0 ? VERMILION : BLUE, change]] });
  const modules = all.filter((module) => module.change && wanted(module.name));
  const kernels = all.flatMap((module) => module.kernels
    .filter((pair) => wanted(module.name) || wanted(pair.new ?? pair.base))
    .map((pair) => row(
      pair.new ?? pair.base,
      (pair.new_bytes ?? 0) - (pair.base_bytes ?? 0),
      `\n${show(pair.base_bytes)} to ${show(pair.new_bytes)}, ${pair.match}\nin ${module.name}`
        + `\nfor ${pair.target} ${pair.variant ?? ""}`,
    )));
  const options = { wide: true, signed: true, key: [["shrank", BLUE], ["grew", VERMILION]] };
  drawBars("modules", "Modules", modules.map((module) => row(module.name, module.change)), "bytes", options);
  drawBars("kernels", "Kernels", kernels, "bytes", options);
}

function historyCharts({ commits, series }) {
  const moved = new Map();
  for (const { name, changes } of series) {
    const steps = changes.map(([, before, after]) => Math.abs(after - before) / (before || 1));
    moved.set(name, largest([moved.get(name) ?? 0, ...steps]));
  }
  const matching = [...moved.keys()].filter(wanted).sort((a, b) => moved.get(b) - moved.get(a));
  // One choice for all the charts, so that a module keeps its colour.
  const names = matching.slice(0, PALETTE.length);
  const cut = ` These are the ${names.length} of ${matching.length} modules that changed most; filter for others.`;
  const note = `Diamonds mark change points.${matching.length > names.length ? cut : ""}`;
  for (const [metric, unit] of new Map(series.map((each) => [each.metric, each.unit]))) {
    const lines = series
      .filter((each) => each.metric === metric && names.includes(each.name))
      .map((each) => ({ ...each, colour: PALETTE[names.indexOf(each.name)] }));
    drawLines(card(`history-${metric}`, metric, note, true), lines, commits, unit);
  }
}

function timelineCharts({ sound, slices, labels, count }) {
  const key = [["modules", ORANGE], ["everything else", SKY]];
  const shown = slices.filter((slice) => slice.duration_ms !== null && wanted(slice.name)).map((slice) => ({
    ...slice,
    label: slice.module ? labels[slice.name] : slice.name,
    colour: slice.module ? ORANGE : SKY,
  }));
  if (!sound) {
    const rows = shown.map((slice) => ({ ...slice, parts: [["time", slice.colour, slice.duration_ms]] }));
    drawBars("timeline", "Longest commands", rows, "ms", { wide: true, key });
    return;
  }
  const cut = count > slices.length ? `The ${slices.length} costliest of ${count} commands.` : "";
  const chart = card("timeline", "Timeline", cut, true);
  const end = largest(slices.map((slice) => slice.start_ms + slice.duration_ms));
  chart.append(legend(key));
  drawLanes(chart, shown, 1 + largest(slices.map((slice) => slice.lane)), end);
}

const KINDS = { report: reportCharts, diff: diffCharts, history: historyCharts, timeline: timelineCharts,
  profile: profileCharts, time_change: timeChangeCharts };
const DATA = JSON.parse(byId("data").textContent);

function drawCharts() {
  byId("charts").replaceChildren();
  for (const [kind, value] of Object.entries(DATA)) KINDS[kind](value);
}
