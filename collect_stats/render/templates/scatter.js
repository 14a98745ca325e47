// Variants as points on two axes. Shape and fill tell their kinds apart; colour only repeats that.

const SCATTER = { left: 76, right: 18, top: 26, bottom: 46, inset: 14 };
const POINT_REACH = 24;
// From this ratio of the highest value to the lowest, an axis is logarithmic.
const LOGARITHMIC_SPREAD = 8;
const MOST_NAMED_POINTS = 12;

const circle = (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;
// A point is of the first kind that fits it. The first kinds are drawn on top.
const POINT_KINDS = [
  { kind: "best", name: "best", fits: (point) => point.is_best, colour: GREEN, shape: "m0-11 3.1 6.9 7.4.7-5.6 5 1.6 7.3-6.5-3.8-6.5 3.8 1.6-7.3-5.6-5 7.4-.7z" },
  { kind: "first", name: "default", fits: (point) => point.is_first, colour: "var(--text)", shape: "m-6-6h12v12h-12z" },
  { kind: "over", name: "over budget", fits: (point) => point.is_over, colour: VERMILION, shape: "m0-5.5 5.5 10h-11z" },
  { kind: "front", name: "on the front", fits: (point) => point.is_on_front, colour: "var(--good)", shape: "m0-7 7 7-7 7-7-7z" },
  { kind: "other", name: "other variants", fits: () => true, colour: "var(--faint)", shape: circle(4) },
];
const pointKind = (point) => POINT_KINDS.find(({ fits }) => fits(point));

const marker = ({ kind, colour, shape }, isHollow, x, y) =>
  element("path", { class: `point is-${kind}${isHollow ? " hollow" : ""}`, d: `M${x} ${y}${shape}`, style: { "--colour": colour } });
const markerIcon = (kind, isHollow = false) => element("svg", { class: "icon", viewBox: "-11 -11 22 22", "aria-hidden": true }, marker(kind, isHollow, 0, 0));

// The kinds that occur, and what a hollow point means.
function pointLegend(points) {
  const nameOf = ({ kind, name }) => (kind === "first" ? points.find((point) => point.is_first).label : name);
  const kinds = POINT_KINDS.filter((kind) => points.some((point) => pointKind(point) === kind));
  return element("div", { class: "legend" },
    kinds.map((kind) => element("span", {}, markerIcon(kind), nameOf(kind))),
    points.some((point) => point.is_rough) ? element("span", {}, markerIcon(POINT_KINDS.at(-1), true), "hollow: times from one quick look") : null);
}

// Powers of two for bytes, and else 1, 2 and 5 times the powers of ten.
function logarithmicTicks(low, high, unit, count) {
  const round = Array.from({ length: 64 }, (_, i) => (unit === "bytes" ? 2 ** i : [1, 2, 5][i % 3] * 10 ** Math.floor(i / 3)));
  const within = round.slice(round.findLastIndex((value) => value <= low), round.findLastIndex((value) => value <= high) + 1);
  return within.filter((_, i) => i % Math.ceil(within.length / (count + 2)) === 0).map((value) => {
    const [scale, suffix] = scaleFor(unit, value);
    return { value, label: value / scale + suffix };
  });
}

// An axis for `values` between the pixels `from` and `to`. A lone value stands in its middle.
function scatterAxis(values, { title, unit }, from, to, count) {
  const [least, most] = [smallest(values), largest(values)];
  const isLogarithmic = least >= 1 && most > LOGARITHMIC_SPREAD * least;
  let marks = [{ value: least, label: show(least, unit) }];
  if (least < most) marks = (isLogarithmic ? logarithmicTicks : ticks)(least, most, unit, count);
  // Round ends can waste half of the picture.
  const within = marks.filter(({ value }) => least <= value && value <= most);
  if (within.length > 2) marks = within;
  const warp = isLogarithmic ? Math.log : (value) => value;
  const [low, high] = [warp(Math.min(least, marks[0].value)), warp(Math.max(most, marks.at(-1).value))];
  const place = (value) => from + (to - from) * (low < high ? (warp(value) - low) / (high - low) : 0.5);
  return { marks, place, title: isLogarithmic ? `${title} (logarithmic)` : title };
}

// Names beside the points that matter, each where it covers least. One that would cover another is left out.
function pointNames(spots, width) {
  const taken = [];
  const isNamed = ({ point }) => spots.length <= MOST_NAMED_POINTS || point.is_best || point.is_first || point.is_nearest;
  return spots.filter(isNamed).map(({ point, x, y }) => {
    // The first point keeps its square when it is over budget.
    const whole = point.is_nearest ? "nearest miss" : point.is_first && point.is_over ? `${point.label}, over budget` : point.label;
    const text = whole.length > 24 ? `${whole.slice(0, 11)}\u2026${whole.slice(-12)}` : whole;
    const length = CHARACTER_WIDTH * text.length;
    const isFree = ([left, middle]) => left > SCATTER.left && left + length < width
      && !taken.some(([start, level, end]) => Math.abs(level - middle) < 13 && start < left + length && left < end);
    const covered = ([left, middle]) => spots.filter((spot) => Math.abs(spot.y - middle) < 11 && spot.x > left - 6 && spot.x < left + length + 6).length;
    const [place] = [[x + 15, y], [x - 15 - length, y], [x - length / 2, y - 20], [x - length / 2, y + 20], [x, y + 22]].filter(isFree).sort((a, b) => covered(a) - covered(b));
    if (!place) return null;
    taken.push([...place, place[0] + length]);
    return element("text", { class: "point-name", x: place[0] + length / 2, y: place[1] + 4, "text-anchor": "middle" }, text);
  });
}

// `across` and `up` are metrics {key, title, unit}. `onRead(point, alike)` follows the pointer and the keys;
// `alike` are the others at its spot. `resting` is read while neither is in use. `onPin` takes a point or null.
function drawScatter(points, across, up, { width, height, label, pinned, resting, onRead, onPin }) {
  const { left, right, top, bottom, inset } = SCATTER;
  const valuesOf = ({ key }) => points.map((point) => point.values[key]);
  const xAxis = scatterAxis(valuesOf(across), across, left + inset, width - right - inset, clamp(Math.floor((width - left) / 90), 2, 8));
  const yAxis = scatterAxis(valuesOf(up), up, height - bottom - inset, top + inset, 8);
  const rank = (point) => POINT_KINDS.indexOf(pointKind(point));
  const spots = points
    .map((point) => ({ point, x: xAxis.place(point.values[across.key]), y: yAxis.place(point.values[up.key]) }))
    .sort((a, b) => rank(a.point) - rank(b.point) || a.point.is_rough - b.point.is_rough);
  const spotOf = (point) => spots.find((spot) => spot.point === point);
  const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

  const axes = [
    yAxis.marks.map(({ value, label }) => [
      element("line", { x1: left, x2: width - right, y1: yAxis.place(value), y2: yAxis.place(value) }),
      element("text", { x: left - 6, y: yAxis.place(value) + 4, "text-anchor": "end" }, label),
    ]),
    xAxis.marks.map(({ value, label }) => [
      element("line", { x1: xAxis.place(value), x2: xAxis.place(value), y1: top, y2: height - bottom }),
      element("text", { x: xAxis.place(value), y: height - bottom + 16, "text-anchor": "middle" }, label),
    ]),
    element("text", { class: "axis-title", x: 0, y: 14 }, `\u2191 ${yAxis.title}`),
    element("text", { class: "axis-title", x: width - right, y: height - 6, "text-anchor": "end" }, `${xAxis.title} \u2192`),
  ];
  // These split the picture into what is better than the first variant, and what is worse.
  const first = spots.find(({ point }) => point.is_first);
  const guides = first ? element("path", { class: "guide", d: `M${left} ${first.y}H${width - right}M${first.x} ${top}V${height - bottom}` }) : null;
  const markers = spots.map(({ point, x, y }) => {
    const node = marker(pointKind(point), point.is_rough, x, y);
    node.dataset.name = point.name;
    return node;
  });

  const ring = element("path", { class: "ring" });
  const home = spotOf(pinned) ?? spotOf(resting) ?? spots[0];
  let cursor = null;
  function read(spot) {
    if (spot === cursor) return;
    cursor = spot;
    ring.setAttribute("d", `M${spot.x} ${spot.y}${circle(12)}`);
    onRead(spot.point, spots.filter((each) => each !== spot && distance(each, spot) < 3).map(({ point }) => point));
  }

  function pointedAt(event) {
    const frame = event.currentTarget.getBoundingClientRect();
    const pointer = { x: event.clientX - frame.left, y: event.clientY - frame.top };
    // What is drawn on top wins over what lies just beneath it.
    const nearest = spots.reduce((best, spot) => (distance(spot, pointer) < distance(best, pointer) - 1.5 ? spot : best));
    return distance(nearest, pointer) <= POINT_REACH ? nearest : null;
  }

  const togglePin = (spot) => onPin(spot && spot.point !== pinned ? spot.point : null);
  const rightwards = spots.toSorted((a, b) => a.x - b.x || b.y - a.y);
  const upwards = spots.toSorted((a, b) => b.y - a.y || a.x - b.x);
  function press(event) {
    const step = (order, by) => order[order.indexOf(cursor) + by] ?? cursor;
    const notable = rightwards.filter(({ point }) => point.is_best || point.is_first || point.is_on_front);
    const next = {
      ArrowLeft: step(rightwards, -1),
      ArrowRight: step(rightwards, 1),
      ArrowDown: step(upwards, -1),
      ArrowUp: step(upwards, 1),
      Home: rightwards[0],
      End: rightwards.at(-1),
      Enter: notable[(notable.indexOf(cursor) + 1) % notable.length],
    }[event.key];
    const action = next ? () => read(next) : { " ": () => togglePin(cursor), Escape: () => togglePin(null) }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  read(home);
  return element("svg", {
    class: "scatter", width, height, tabindex: 0, role: "application", "aria-label": label, "data-key": "points:",
    onpointermove: (event) => spotOf(pinned) || read(pointedAt(event) ?? home),
    onpointerleave: () => read(home),
    onclick: (event) => togglePin(pointedAt(event)),
    onkeydown: press,
  }, axes, guides, markers.reverse(), ring, pointNames(spots, width));
}
