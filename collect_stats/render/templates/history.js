// The charts of a history: one for each metric, those that changed most first.

// How far apart the lines may be before one axis would make them all look flat.
const WIDEST_SPREAD = 2;

const largestStep = (series) => Math.max(0, ...series.changes.map(([, before, after]) => Math.abs(after - before) / (before || 1)));
const byLargestStep = (all) => [...all].sort((a, b) => largestStep(b) - largestStep(a));
const isFlat = (series) => series.y.every((y) => y === null || y === firstValue(series));

// The modules that changed most keep their colour in all the charts. The others take what is free.
function withColours(lines, leaders) {
  const own = (line) => PALETTE[leaders.indexOf(line.label)];
  const free = PALETTE.filter((colour) => !lines.some((line) => own(line) === colour));
  return lines.map((line) => ({ ...line, colour: own(line) ?? free.shift() }));
}

function addMetricChart({ key, title, unit, series }, commits, leaders, open) {
  const id = `history-${key}`;
  const textsOf = (each) => [each.label, title, key, ...each.changes.map(([x]) => commits[x])];
  const isNamed = (commit) => filterWords().some((word) => word.length > 1 && searchable([commit]).split("\n").some((text) => text.startsWith(word)));

  addChart(id, series.every(isFlat) ? `${title}: no change` : title, (width) => {
    const found = byLargestStep(matching(series, textsOf, commits.filter(isNamed)));
    if (!found.length) return null;
    const lines = withColours(found.slice(0, PALETTE.length), leaders);
    const firsts = lines.map(firstValue);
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
    if (lines.some((line) => line.changes.length)) notes.push("Diamonds mark changes.");
    if (lines.some((line) => line.y.slice(0, -1).includes(null))) notes.push("A dotted line spans commits that failed or were not measured.");
    if (found.length > lines.length) notes.push(`These are the ${lines.length} of ${grouped(found.length)} modules that changed most; filter for others.`);
    const named = commits.findIndex(isNamed);
    return [
      element("p", {}, notes.join(" ")),
      canBeRelative ? element("label", {}, scale, " In percent of each module's first value") : null,
      drawLines(lines, commits, unit, { title, width, relative, start: named < 0 ? null : named }),
    ];
  }, { wide: true, open });
}

function historyCharts({ commits, metrics }) {
  const ranked = byLargestStep(metrics.flatMap((metric) => metric.series));
  const leaders = [...new Set(ranked.map((each) => each.label))].slice(0, PALETTE.length);
  const moves = (metric) => !metric.series.every(isFlat);
  const step = (metric) => largest(metric.series.map(largestStep));
  for (const metric of [...metrics].sort((a, b) => step(b) - step(a) || moves(b) - moves(a))) {
    addMetricChart(metric, commits, leaders, moves(metric) || !metrics.some(moves));
  }
}
