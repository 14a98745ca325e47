// Bars, lines over commits, and lanes of commands.

const MOST_BARS = 20;

// A row is {name, label, detail, parts: [[name, colour, value]]}. A negative value points left.
function drawBars(id, title, rows, unit, { wide = false, signed = false, key = [] } = {}) {
  const total = (row) => sum(row.parts.map(([, , value]) => value));
  const shown = [...rows].sort((a, b) => Math.abs(total(b)) - Math.abs(total(a))).slice(0, MOST_BARS);
  const left = largest([0, ...shown.map((row) => -total(row))]);
  const span = left + largest([0, ...shown.map(total)]) || 1;
  const cells = shown.flatMap((row) => [
    element("span", { class: "name", title: row.name + (row.detail ?? "") }, row.label ?? row.name),
    element(
      "span",
      { class: "track" },
      element("span", { style: { width: percent((left + Math.min(total(row), 0)) / span) } }),
      row.parts.map(([name, background, value]) => element("i", {
        title: `${name}: ${show(value, unit)}${row.detail ?? ""}`,
        style: { background, width: percent(Math.abs(value) / span) },
      })),
    ),
    element("span", { class: "number" }, (signed && total(row) > 0 ? "+" : "") + show(total(row), unit)),
  ]);
  const cut = rows.length > shown.length ? `The largest ${shown.length} of ${rows.length}.` : "";
  const chart = card(id, title, rows.length ? cut : "Nothing to show.", wide);
  chart.append(legend(key), element("div", { class: "bars" }, cells));
}

// A line is {name, colour, noisy, x, y, changes: [[x, before, after]]}.
function drawLines(chart, lines, commits, unit) {
  if (!lines.length) return;
  const [width, height, left, top, bottom] = [chart.clientWidth, 280, 84, 10, 28];
  const values = lines.flatMap((line) => line.y);
  const marks = ticks(-largest(values.map((value) => -value)), largest(values), unit);
  const [low, high] = [marks[0].value, marks.at(-1).value];
  const toX = (x) => left + 8 + (x * (width - left - 58)) / Math.max(commits.length - 1, 1);
  const toY = (y) => top + ((high - y) * (height - top - bottom)) / (high - low);
  const every = Math.ceil(commits.length / Math.max(Math.floor(width / 150), 1));

  const axes = [
    ...marks.flatMap(({ value, label }) => [
      element("line", { x1: left, x2: width, y1: toY(value), y2: toY(value) }),
      element("text", { x: left - 8, y: toY(value) + 4, "text-anchor": "end" }, label),
    ]),
    ...commits.flatMap((commit, x) =>
      x % every ? [] : element("text", { x: toX(x), y: height - 8, "text-anchor": "middle" }, commit.slice(0, 14))),
  ];
  const paths = lines.map((line) => {
    const steps = line.x.map((x, i) => `${line.noisy ? `L${toX(x)} ` : `H${toX(x)}V`}${toY(line.y[i])}`);
    const d = `M${toX(line.x[0])} ${toY(line.y[0])}${steps.join("")}`;
    const thickness = line.x.length === 1 ? 7 : line.noisy ? 1.2 : 2;
    return element("path", { class: "series", d, stroke: line.colour, "stroke-width": thickness });
  });
  const diamonds = lines.flatMap((line) => line.changes.map(([x, before, after]) =>
    element("path", { class: "change", d: `M${toX(x)} ${toY(after) - 7}l7 7-7 7-7-7z`, fill: line.colour },
      element("title", {}, `${line.name}\n${commits[x]}: ${show(before, unit)} to ${show(after, unit)}`))));

  const picture = element("svg", { width, height, role: "img" }, axes, paths, diamonds);
  const readout = element("p", {}, "Point at a line for its value.");
  picture.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const at = Math.max(0, Math.min(commits.length - 1, Math.round((offsetX - toX(0)) / (toX(1) - toX(0)))));
    const here = lines
      .filter((line) => line.x[0] <= at && at <= line.x.at(-1))
      .map((line) => [line.name, line.y[line.x.findLastIndex((x) => x <= at)]])
      .sort((a, b) => Math.abs(toY(a[1]) - offsetY) - Math.abs(toY(b[1]) - offsetY));
    if (here.length) readout.textContent = `${commits[at]}: ${show(here[0][1], unit)}, ${here[0][0]}`;
  });
  chart.append(legend(lines.map((line) => [line.name, line.colour])), picture, readout);
}

// A slice is {name, label, colour, start_ms, duration_ms, weighted_ms, lane}.
function drawLanes(chart, slices, lanes, end) {
  const marks = ticks(0, end, "ms");
  const span = marks.at(-1).value;
  const laneHeight = Math.max(4, Math.min(30, 600 / lanes));
  const blocks = slices.map((slice) => element("div", {
    class: "slice",
    title: `${slice.name}\n${show(slice.duration_ms, "ms")}, weighted ${show(slice.weighted_ms, "ms")}`,
    style: {
      left: percent(slice.start_ms / span),
      width: percent(slice.duration_ms / span),
      top: `${slice.lane * laneHeight}px`,
      height: `${laneHeight - 1}px`,
      background: slice.colour,
    },
  }, laneHeight > 16 && slices.length <= 1000 ? slice.label : []));
  const rules = marks.slice(0, -1).map(({ value, label }) =>
    element("div", { class: "rule", style: { left: percent(value / span) } }, label));
  const canvas = element("div", { class: "lanes", style: { height: `${lanes * laneHeight + 22}px` } }, rules, blocks);
  const zoom = element("input", { type: "range", min: 0, max: 8, step: 0.25, value: 0 });
  zoom.addEventListener("input", () => (canvas.style.width = percent(2 ** zoom.value)));
  chart.append(element("label", {}, "Zoom ", zoom), element("div", { class: "scroll" }, canvas));
}
