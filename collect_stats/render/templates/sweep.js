// A sweep of compilers: a key to its lines and their gaps, and a small chart for each metric with its steps.

const SWEEP = { height: 190, sideBySideFrom: 900, firstSteps: 4 };
const SWEEP_HINT = "Point at a line, and click to pin it. Keys: arrows, Enter for the next step, Space to pin.";

const lineName = (line) => element("span", {}, swatch(line.colour), line.label);

// Why a line has gaps. Compilers in a row that fail for one reason share a note.
function gapNotes({ gaps }, compilers) {
  const reasonAt = (at) => gaps[at]?.replace(`${compilers[at]} has no `, "there is no ");
  return Object.keys(gaps).map(Number).filter((at) => reasonAt(at) !== reasonAt(at - 1)).map((from) => {
    let to = from;
    while (reasonAt(to + 1) === reasonAt(from)) to += 1;
    const span = from === to ? compilers[from] : `${compilers[from]} to ${compilers[to]}`;
    return element("div", { class: "gap-note bad" }, element("b", {}, `\u00d7 ${span}`), ` ${reasonAt(from)}`);
  });
}

function stepNotes(lines, compilers, unit, hasNames) {
  const steps = lines.flatMap((line) => line.changes.map((change) => [line, ...change])).sort((a, b) => a[1] - b[1]);
  return steps.map(([line, at, before, after]) => element("li", {},
    element("b", {}, compilers[at]), " ",
    before ? element("span", { class: after > before ? "bad" : "good" }, signed(after - before, `${((100 * (after - before)) / before).toFixed(1)}%`)) : null,
    ` ${show(before, unit)} to ${show(after, unit)} `,
    hasNames ? lineName(line) : null,
    causeList(line.causes[at], unit)));
}

const hasSteps = ({ lines }) => lines.some((line) => line.changes.length);
const sweepTexts = (line) => [line.label, line.flags, ...Object.values(line.gaps)];

function addSweepKey(all, compilers, coloured) {
  addChart("sweep", all.length > 1 ? "The lines" : "Gaps", () => {
    const lines = coloured(matching(all, sweepTexts, compilers));
    if (!lines.length) return null;
    return element("ul", { class: "steps" }, lines.map((line) =>
      element("li", {}, element("b", {}, lineName(line)), " ", line.flags ? element("code", { class: "flags" }, line.flags) : null, gapNotes(line, compilers))));
  }, { wide: true });
}

function addSweepChart(metric, compilers, names, coloured) {
  const { key, title, unit, lines: all } = metric;
  const id = `sweep-${key}`;
  const textsOf = (line) => [...sweepTexts(line), title, key, ...Object.values(line.causes).flat().map(([name]) => name)];

  addChart(id, hasSteps(metric) ? title : `${title}: no step`, (whole) => {
    // A card's padding and border take 34 pixels, and the gap between two 16.
    const width = whole >= SWEEP.sideBySideFrom ? Math.floor((whole - 50) / 2) : whole;
    byId(id).parentNode.style.flex = width < whole ? "0 0 calc(50% - 8px)" : "0 0 100%";
    const found = matching(all, textsOf, compilers).filter((line) => line.start !== null);
    if (!found.length) return null;
    const lines = coloured(found);
    const starts = lines.map((line) => line.start);
    const relative = smallest(starts) > 0 && largest(starts) > WIDEST_SPREAD * smallest(starts);
    // An axis that fitted the line would make what is no step look like one.
    const covering = hasSteps(metric) ? [] : relative ? [-50, 50] : [0];
    const [lineKey, picture, readout] = drawLines(lines, compilers, unit, { id, title, width, relative, names, named: null, height: SWEEP.height, hint: SWEEP_HINT, covering });
    const steps = stepNotes(lines, compilers, unit, all.length > 1);
    return [
      relative ? element("p", {}, "In percent of each line's first value.") : null,
      found.length > lines.length ? element("p", {}, `These are ${lines.length} of ${grouped(found.length)} lines; filter for others.`) : null,
      all.length > 1 ? lineKey : null, picture, readout,
      element("ul", { class: "steps" }, foldedList(id, "", steps, SWEEP.firstSteps, (step) => step, (button) => element("li", {}, button))),
    ];
  });
}

function sweepCharts({ compilers, axis, metrics }) {
  if (!metrics.length) return;
  const [{ lines }] = metrics;
  const coloured = (some) => withColours(some.slice(0, PALETTE.length), lines.map((line) => line.label));
  if (lines.length > 1 || Object.keys(lines[0].gaps).length) addSweepKey(lines, compilers, coloured);
  for (const metric of metrics.toSorted((a, b) => hasSteps(b) - hasSteps(a))) addSweepChart(metric, compilers, axis, coloured);
}
