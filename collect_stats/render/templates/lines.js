// Lines over commits, with a readout that follows the pointer or the arrow keys until it is pinned.
// A line is {label, colour, noisy, start, x, y, bounds, changes: [[x, before, after, confirmed]]}. Each `y`
// holds from its `x` up to the next one, and is null where the module was not measured.
// `start` is the level at which it began. It may have `gaps`, the reason for each place without a value.

const LINES = { height: 260, left: 76, right: 14, top: 12, bottom: 28 };
const LINES_HINT = "Point at a line, and click to pin it. Or use the keys: left and right for commits, up and down for modules, Enter for the next change, Space to pin.";
const DIAMOND_REACH = 10;
// In pixels between commits. From here on each has a dot.
const DOTTED_SPACING = 16;
// Below this, noise is a blur.
const DENSE_SPACING = 3;
const SHARE_OF_SPIKES = 0.02;

const valueAt = (line, at) => line.y[line.x.findLastIndex((x) => x <= at)] ?? null;
const firstValue = (line) => line.y[0];
const spacingOf = (commits, width) => (width - LINES.left - LINES.right - 8) / Math.max(commits.length - 1, 1);
const lastValue = (line) => line.y.at(-2);

// What a line says at a commit.
function reading(line, at, commits, unit) {
  const value = valueAt(line, at);
  const change = line.changes.find(([x]) => x === at);
  const start = `${line.label} at ${commits[at]}: `;
  if (value === null) return start + (line.gaps?.[at] ?? "not measured");
  const text = `${line.bounds.includes(at) ? "\u2265 " : ""}${show(value, unit)}`;
  if (!change) return start + text;
  const [, before, after, confirmed] = change;
  const step = `${show(before, unit)} to ${show(after, unit)} (${signed(after - before, show(after - before, unit))})`;
  return line.noisy ? `${start}${text}; the level went from ${step}${confirmed ? "" : ", not yet confirmed"}` : start + step;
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

// The values that the axis must cover. Among hundreds of commits, spikes would flatten every change.
function valuesInSight(line, isDense) {
  const values = line.y.filter((y) => y !== null);
  if (!isDense) return [line.start, ...values];
  const rare = Math.floor(values.length * SHARE_OF_SPIKES);
  const usual = values.sort((a, b) => a - b).slice(rare, values.length - rare);
  return [line.start, lastValue(line), ...usual, ...line.changes.flatMap(([, before, after]) => [before, after])];
}

// The lowest and highest value of an axis. Flat lines get one that shows their size.
function axisRange(values, relative) {
  const [low, high] = [smallest(values), largest(values)];
  if (low < high) return [low, high];
  return relative ? [-10, 10] : [0, 1.2 * high || 1];
}

// With `relative`, each line is drawn in percent of its start. `named` is a commit to read out at once.
// `names` are those of the commits on the axis. The address holds the pinned point, under the card's `id`.
// The axis of the values is `covering` those too.
function drawLines(lines, commits, unit, { id, title, width, relative, named, names, height = LINES.height, hint = LINES_HINT, covering = [] }) {
  const { left, top, bottom } = LINES;
  const plotted = (line, value) => (relative ? (100 * (value - line.start)) / line.start : value);
  const spacing = spacingOf(commits, width);
  const isDense = (line) => line.noisy && spacing < DENSE_SPACING;
  const values = lines.flatMap((line) => valuesInSight(line, isDense(line)).map((y) => plotted(line, y)));
  const marks = ticks(...axisRange([...values, ...covering], relative), relative ? "percent" : unit);
  const [low, high] = [marks[0].value, marks.at(-1).value];
  const toX = (x) => left + 8 + x * spacing;
  const toHeight = (value) => top + ((high - value) * (height - top - bottom)) / (high - low);
  const toY = (line, value) => toHeight(clamp(plotted(line, value), low, high));

  const nameWidth = (CHARACTER_WIDTH + 1) * largest(names.map((name) => name.length)) + 8;
  // The names at the edges are pushed inwards, by up to half their width.
  const every = Math.ceil((1.5 * nameWidth - LINES.right + 4) / spacing);
  const axes = [
    marks.map(({ value, label }) => [
      element("line", { x1: left, x2: width, y1: toHeight(value), y2: toHeight(value) }),
      element("text", { x: left - 6, y: toHeight(value) + 4, "text-anchor": "end" }, label),
    ]),
    names.map((name, x) => {
      if ((names.length - 1 - x) % every) return null;
      return element("text", { x: clamp(toX(x), nameWidth / 2, width - nameWidth / 2), y: height - 8, "text-anchor": "middle" }, name);
    }),
  ];

  const hasChanges = lines.some((line) => line.changes.length);
  const paths = lines.map((line) => {
    const pathOf = (corners) => `M${corners.map(([x, y]) => `${toX(x)} ${toY(line, y)}`).join("L")}`;
    const stretches = stretchesOf(line);
    const lone = stretches.filter((corners) => corners[0][0] === corners.at(-1)[0]);
    const gaps = stretches.slice(1).map((corners, i) => [stretches[i].at(-1), corners[0]]);
    const measured = spacing < DOTTED_SPACING ? [] : commits.map((_, x) => [x, valueAt(line, x)]).filter(([, y]) => y !== null);
    const stroke = (kind, parts, thickness) =>
      element("path", { class: kind, d: parts.map(pathOf).join(""), stroke: line.colour, "stroke-width": thickness });
    // Noise stands back behind what changed. So does a dense line behind its own levels.
    const opacity = (line.noisy && hasChanges && !line.changes.length ? 0.35 : 1) * (isDense(line) ? 0.4 : 1);
    const levels = line.changes.flatMap(([x, before, after]) => [[x, before], [x, after]]);
    return [
      element("g", { opacity },
        stroke("gap", gaps, 1),
        stroke("series", stretches, line.noisy && (isDense(line) || !line.changes.length) ? 1.2 : 2),
        stroke("lone", [...lone, ...measured.map((corner) => [corner, corner])], clamp(spacing, 2, 6))),
      isDense(line) && levels.length ? stroke("series", [[[line.x[0], levels[0][1]], ...levels, [line.x.at(-1) - 1, levels.at(-1)[1]]]], 3) : null,
    ];
  }).reverse();

  const diamonds = new Map();
  for (const line of lines) {
    for (const [at, , after, confirmed] of line.changes) {
      const height = toY(line, isDense(line) ? after : valueAt(line, at) ?? after);
      const d = `M${toX(at)} ${height - 7}l7 7-7 7-7-7z`;
      const label = reading(line, at, commits, unit);
      const paint = confirmed ? { class: "change", fill: line.colour } : { class: "change unconfirmed", style: { stroke: line.colour } };
      diamonds.set(element("path", { ...paint, d, role: "img", "aria-label": label }), { line, at, height });
    }
  }

  const crosses = lines.flatMap((line) => Object.keys(line.gaps ?? {}).map(Number).map((at) =>
    element("path", { class: "series failed", d: `M${toX(at) - 4} ${heightAt(line, at) - 4}l8 8m0-8-8 8`, stroke: line.colour, "stroke-width": 2 })));

  const rule = element("line", { class: "cursor", y1: top, y2: height - bottom, visibility: "hidden" });
  const dot = element("path", { class: "cursor" });
  const readout = element("p", { class: "readout", "aria-live": "polite" }, hint);
  const pin = { line: lines.find((line) => line.label === address.get(`${id}.module`)), at: commits.indexOf(address.get(`${id}.commit`)) };
  const isPinned = pin.line !== undefined && pin.at >= 0;
  const isAtPin = ({ line, at }) => line === pin.line && at === pin.at;
  const release = () => go({ [`${id}.module`]: null, [`${id}.commit`]: null });
  const togglePin = (point) => (isAtPin(point) ? release() : go({ [`${id}.module`]: point.line.label, [`${id}.commit`]: commits[point.at] }));
  let cursor = isPinned ? pin : { line: lines[0], at: named ?? commits.length - 1 };

  function read({ line, at }) {
    cursor = { line, at };
    const value = valueAt(line, at);
    for (const [name, setting] of Object.entries({ x1: toX(at), x2: toX(at), visibility: "visible" })) rule.setAttribute(name, setting);
    dot.setAttribute("d", value === null ? "" : `M${toX(at) - 4} ${toY(line, value)}a4 4 0 1 0 8 0a4 4 0 1 0-8 0`);
    fill(readout, swatch(line.colour), reading(line, at, commits, unit), isAtPin(cursor) ? [
      element("br"),
      "Pinned at ",
      element("code", { class: "commit" }, ALIASES.get(commits[at]) ?? commits[at]),
      " ",
      element("button", { type: "button", class: "link", "data-key": "lines:unpin", onclick: release }, "Unpin"),
    ] : null);
  }

  // In a gap, a line counts as being where its dotted link is.
  function heightAt(line, at) {
    if (valueAt(line, at) !== null) return toY(line, valueAt(line, at));
    const next = line.x.findIndex((x) => x > at);
    if (next < 0) return toY(line, lastValue(line));
    if (next === 0) return toY(line, firstValue(line));
    const [from, to] = [toY(line, line.y[next - 2]), toY(line, line.y[next])];
    return from + ((to - from) * (at - line.x[next - 1] + 1)) / (line.x[next] - line.x[next - 1] + 1);
  }

  function pointedAt(event) {
    const frame = event.currentTarget.getBoundingClientRect();
    const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
    const isNear = ({ at, height }) => Math.hypot(toX(at) - x, height - y) <= DIAMOND_REACH;
    const diamond = diamonds.get(event.target) ?? [...diamonds.values()].findLast(isNear);
    if (diamond) return diamond;
    const at = clamp(Math.round((x - toX(0)) / spacing), 0, commits.length - 1);
    const distance = (line) => Math.abs(heightAt(line, at) - y) + (valueAt(line, at) === null ? 2 : 0);
    return { line: [...lines].sort((a, b) => distance(a) - distance(b))[0], at };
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
    const action = next ? () => read(next) : { " ": () => togglePin(cursor), Escape: release }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  const picture = element("svg", {
    width, height, tabindex: 0, role: "application", "aria-label": `${title}. ${hint}`, "data-key": "lines:",
    onpointermove: (event) => isPinned || read(pointedAt(event)),
    onclick: (event) => togglePin(pointedAt(event)),
    onkeydown: press,
  }, axes, rule, paths, crosses, [...diamonds.keys()], dot);
  if (isPinned || named !== null) read(cursor);
  return [legend(lines.map((line) => [line.label, line.colour])), picture, readout];
}
