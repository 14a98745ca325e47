// Lines over commits, with a readout that follows the pointer or the arrow keys.
// A line is {label, colour, noisy, x, y, bounds, changes: [[x, before, after]]}. Each `y` holds from
// its `x` up to the next one, and is null where the module was not measured.

const LINES = { height: 260, left: 76, right: 14, top: 12, bottom: 28 };
const DIAMOND_REACH = 10;

const valueAt = (line, at) => line.y[line.x.findLastIndex((x) => x <= at)] ?? null;
const firstValue = (line) => line.y[0];

// What a line says at a commit.
function reading(line, at, commits, unit) {
  const value = valueAt(line, at);
  const change = line.changes.find(([x]) => x === at);
  const start = `${line.label} at ${commits[at]}: `;
  if (value === null) return `${start}not measured`;
  const text = `${line.bounds.includes(at) ? "\u2265 " : ""}${show(value, unit)}`;
  if (!change) return start + text;
  const [, before, after] = change;
  const step = `${show(before, unit)} to ${show(after, unit)} (${signed(after - before, show(after - before, unit))})`;
  return line.noisy ? `${start}${text}; the level went from ${step}` : start + step;
}

// The stretches of commits in a row at which it was measured, each a list of corners [x, y].
function stretchesOf(line) {
  const stretches = [[]];
  line.x.forEach((x, i) => {
    const [before, value] = [line.y[i - 1] ?? null, line.y[i]];
    if (before !== null && value === null) stretches.at(-1).push([x - 1, before]);
    else if (before !== null) stretches.at(-1).push([line.noisy ? x - 1 : x, before]);
    if (value === null) stretches.push([]);
    else stretches.at(-1).push([x, value]);
  });
  return stretches.filter((stretch) => stretch.length);
}

// With `relative`, each line is drawn in percent of its first value. `start` is a commit to read out at once.
function drawLines(lines, commits, unit, { title, width, relative, start }) {
  const { height, left, right, top, bottom } = LINES;
  const plotted = (line, value) => (relative ? (100 * (value - firstValue(line))) / firstValue(line) : value);
  const values = lines.flatMap((line) => line.y.filter((y) => y !== null).map((y) => plotted(line, y)));
  const marks = ticks(smallest(values), largest(values), relative ? "percent" : unit);
  const [low, high] = [marks[0].value, marks.at(-1).value];
  const spacing = (width - left - right - 8) / Math.max(commits.length - 1, 1);
  const toX = (x) => left + 8 + x * spacing;
  const toHeight = (value) => top + ((high - value) * (height - top - bottom)) / (high - low);
  const toY = (line, value) => toHeight(plotted(line, value));

  const names = withoutSharedStart(commits).map((commit) => commit.slice(0, 14));
  const every = Math.ceil(120 / spacing);
  const axes = [
    marks.map(({ value, label }) => [
      element("line", { x1: left, x2: width, y1: toHeight(value), y2: toHeight(value) }),
      element("text", { x: left - 6, y: toHeight(value) + 4, "text-anchor": "end" }, label),
    ]),
    names.map((name, x) => {
      if (x % every) return null;
      return element("text", { x: Math.min(toX(x), width - 4 * name.length), y: height - 8, "text-anchor": "middle" }, name);
    }),
  ];

  const paths = lines.map((line) => {
    const pathOf = (corners) => `M${corners.map(([x, y]) => `${toX(x)} ${toY(line, y)}`).join("L")}`;
    const stretches = stretchesOf(line);
    const lone = stretches.filter((corners) => corners[0][0] === corners.at(-1)[0]);
    const gaps = stretches.slice(1).map((corners, i) => [stretches[i].at(-1), corners[0]]);
    const stroke = (kind, parts, thickness) =>
      element("path", { class: kind, d: parts.map(pathOf).join(""), stroke: line.colour, "stroke-width": thickness });
    return [stroke("gap", gaps, 1), stroke("series", stretches, line.noisy ? 1.2 : 2), stroke("lone", lone, clamp(spacing, 2, 7))];
  });

  const diamonds = new Map();
  for (const line of lines) {
    for (const [at, , after] of line.changes) {
      const d = `M${toX(at)} ${toY(line, after) - 7}l7 7-7 7-7-7z`;
      const label = reading(line, at, commits, unit);
      diamonds.set(element("path", { class: "change", d, fill: line.colour, "aria-label": label }), { line, at, height: toY(line, after) });
    }
  }

  const rule = element("line", { class: "cursor", y1: top, y2: height - bottom, visibility: "hidden" });
  const dot = element("path", { class: "cursor" });
  const hint = "Point at a line, or use the arrow keys: left and right for commits, up and down for modules, Enter for the next change.";
  const readout = element("p", { class: "readout", "aria-live": "polite" }, hint);
  let cursor = { line: lines[0], at: start ?? commits.length - 1 };

  function read({ line, at }) {
    cursor = { line, at };
    const value = valueAt(line, at);
    for (const [name, setting] of Object.entries({ x1: toX(at), x2: toX(at), visibility: "visible" })) rule.setAttribute(name, setting);
    dot.setAttribute("d", value === null ? "" : `M${toX(at) - 4} ${toY(line, value)}a4 4 0 1 0 8 0a4 4 0 1 0-8 0`);
    fill(readout, swatch(line.colour), reading(line, at, commits, unit));
  }

  // In a gap, a line counts as being where its dotted link is.
  function heightAt(line, at) {
    if (valueAt(line, at) !== null) return toY(line, valueAt(line, at));
    const next = line.x.findIndex((x) => x > at);
    if (next < 0) return toY(line, line.y.at(-2));
    if (next === 0) return toY(line, firstValue(line));
    const [from, to] = [toY(line, line.y[next - 2]), toY(line, line.y[next])];
    return from + ((to - from) * (at - line.x[next - 1] + 1)) / (line.x[next] - line.x[next - 1] + 1);
  }

  function point(event) {
    const frame = event.currentTarget.getBoundingClientRect();
    const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
    const isNear = ({ at, height }) => Math.hypot(toX(at) - x, height - y) <= DIAMOND_REACH;
    const diamond = diamonds.get(event.target) ?? [...diamonds.values()].findLast(isNear);
    if (diamond) return read(diamond);
    const at = clamp(Math.round((x - toX(0)) / spacing), 0, commits.length - 1);
    const distance = (line) => Math.abs(heightAt(line, at) - y) + (valueAt(line, at) === null ? 2 : 0);
    read({ line: [...lines].sort((a, b) => distance(a) - distance(b))[0], at });
  }

  function press(event) {
    const { line, at } = cursor;
    const changes = [...diamonds.values()].sort((a, b) => a.at - b.at);
    const isLater = (each) => each.at > at || (each.at === at && lines.indexOf(each.line) > lines.indexOf(line));
    const next = {
      ArrowLeft: { line, at: Math.max(at - 1, 0) },
      ArrowRight: { line, at: Math.min(at + 1, commits.length - 1) },
      ArrowUp: { line: lines.at(lines.indexOf(line) - 1), at },
      ArrowDown: { line: lines[(lines.indexOf(line) + 1) % lines.length], at },
      Home: { line, at: 0 },
      End: { line, at: commits.length - 1 },
      Enter: changes.find(isLater) ?? changes[0],
    }[event.key];
    if (!next || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    read(next);
  }

  const picture = element("svg", {
    width, height, tabindex: 0, role: "application", "aria-label": `${title}. ${hint}`, "data-key": "lines:",
    onpointermove: point, onpointerdown: point, onkeydown: press,
  }, axes, rule, paths, [...diamonds.keys()], dot);
  if (start !== null) read(cursor);
  return [legend(lines.map((line) => [line.label, line.colour])), picture, readout];
}
