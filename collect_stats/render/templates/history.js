// The charts of a history: one for each metric, those that changed most first.

// How far apart the lines may be before one axis would make them all look flat.
const WIDEST_SPREAD = 2;

const largestStep = (series) => Math.max(0, ...series.changes.map(([, before, after]) => Math.abs(after - before) / (before || 1)));
const drift = (series) => Math.abs(lastValue(series) - series.start) / (series.start || 1);
// A change outranks a drift, which may be noise.
const byMovement = (all, seriesOf = (each) => [each]) => all
  .map((each) => ({ each, step: largest(seriesOf(each).map(largestStep)), drift: largest(seriesOf(each).map(drift)) }))
  .sort((a, b) => b.step - a.step || b.drift - a.drift)
  .map(({ each }) => each);
const isFlat = (series) => series.y.every((y) => y === null || y === firstValue(series));

// The modules that changed most keep their colour in all the charts. The others take what is free.
function withColours(lines, leaders) {
  const own = (line) => PALETTE[leaders.indexOf(line.label)];
  const free = PALETTE.filter((colour) => !lines.some((line) => own(line) === colour));
  return lines.map((line) => ({ ...line, colour: own(line) ?? free.shift() }));
}

function addMetricChart({ key, title, unit, series }, commits, names, leaders, open) {
  const id = `history-${key}`;
  const textsOf = (each) => [each.label, title, key, ...each.changes.map(([x]) => commits[x])];
  const isNamed = (commit) => filterWords().some((word) => word.length > 1 && [commit, ALIASES.get(commit)].some((text) => text?.toLowerCase().startsWith(word)));

  addChart(id, series.every(isFlat) ? `${title}: no change` : title, (width) => {
    const found = byMovement(matching(series, textsOf, commits.filter(isNamed)));
    if (!found.length) return null;
    const lines = withColours(found.slice(0, PALETTE.length), leaders);
    const firsts = lines.map((line) => line.start);
    const canBeRelative = smallest(firsts) > 0;
    const usualScale = largest(firsts) > WIDEST_SPREAD * smallest(firsts) ? "percent" : "absolute";
    const relative = canBeRelative && (address.get(`${id}.scale`) ?? usualScale) === "percent";
    const scale = element("input", {
      type: "checkbox",
      checked: relative ? "" : null,
      "data-key": "scale:",
      onchange: () => go({ [`${id}.scale`]: relative ? "absolute" : "percent" }),
    });

    const notes = [`The metric ${key}.`];
    const changes = lines.flatMap((line) => line.changes);
    if (changes.length) notes.push("Diamonds mark changes.");
    if (changes.some(([, , , confirmed]) => !confirmed)) notes.push("A hollow one is not yet confirmed.");
    if (lines.some((line) => line.y.slice(0, -1).includes(null))) notes.push("A dotted line spans commits that failed or were not measured.");
    if (lines[0].noisy && spacingOf(commits, width) < DENSE_SPACING) notes.push("Rare spikes are cut off.");
    if (found.length > lines.length) notes.push(`These are the ${lines.length} of ${grouped(found.length)} modules that moved most; filter for others.`);
    const named = commits.findIndex(isNamed);
    return [
      element("p", {}, notes.join(" ")),
      canBeRelative ? element("label", {}, scale, " In percent of each module's first level") : null,
      drawLines(lines, commits, unit, { id, title, width, relative, names, named: named < 0 ? null : named }),
    ];
  }, { wide: true, open });
}

// One commit makes no line, so its values are shown side by side.
function addValueChart({ key, title, unit, series }, commit) {
  const rows = series.map((each) => ({
    name: each.label, also: [key, commit], mark: each.bounds.length ? "\u2265 " : "", parts: [[title, BLUE, firstValue(each)]],
  }));
  addBars(`history-${key}`, title, () => rows, unit, { first: PALETTE.length });
}

function historyCharts({ commits, axis, metrics }) {
  if (commits.length === 1) return metrics.forEach((metric) => addValueChart(metric, commits[0]));
  const ranked = byMovement(metrics.flatMap((metric) => metric.series));
  const leaders = [...new Set(ranked.map((each) => each.label))].slice(0, PALETTE.length);
  const moving = metrics.filter((metric) => !metric.series.every(isFlat));
  for (const metric of new Set([...byMovement(moving, ({ series }) => series), ...metrics])) {
    addMetricChart(metric, commits, axis, leaders, moving.includes(metric) || !moving.length);
  }
}
