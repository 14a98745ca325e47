// A build's commands in lanes along its clock, or as bars where the log has no one clock.
// A slice is {name, module, critical, start_ms, duration_ms, weighted_ms, lane}.
// The critical ones have the first lane to themselves.

const COMMAND_KINDS = [["modules", ORANGE], ["everything else", SKY]];
const CRITICAL_PATH = "critical path";
const DEEPEST_ZOOM = 8;
const LANES = { axis: 22, caption: 20, gap: 10, usualTotal: 360, thinnest: 4, labelled: 18, thickest: 30, mostLabelled: 256 };
// In characters. Less of a name tells nothing.
const SHORTEST_CUT_LABEL = 12;
const SCROLL_PAUSE_MS = 100;

const kindOf = (slice) => COMMAND_KINDS[slice.module ? 0 : 1];
const wordsFor = (slice) => [kindOf(slice)[0], slice.critical ? CRITICAL_PATH : null];

// For each path, the fewest of its last parts, up to three, that no other path ends in.
function distinctEnds(paths) {
  const ends = paths.map((path) => [1, 2, 3].map((count) => path.split("/").slice(-count).join("/")));
  const uses = new Map();
  for (const end of ends.flatMap((own) => [...new Set(own)])) uses.set(end, (uses.get(end) ?? 0) + 1);
  return new Map(paths.map((path, index) => [path, ends[index].find((end) => uses.get(end) === 1) ?? path]));
}

// The lanes' numbers from the top: the critical path's, and then by their longest command.
function laneOrder(slices) {
  const ranked = [...slices].sort((a, b) => b.critical - a.critical || b.duration_ms - a.duration_ms);
  return [...new Set(ranked.map((slice) => slice.lane))];
}

// The top and height of each lane, by its number. Where not all can be thick, the `labelled` ones are.
function laneLayout(order, labelled, hasCriticalLane) {
  const usual = Math.floor(clamp(LANES.usualTotal / order.length, LANES.thinnest, LANES.thickest));
  let bottom = LANES.axis + (hasCriticalLane ? LANES.caption : 0);
  return new Map(order.map((lane, rank) => {
    const isCritical = hasCriticalLane && rank === 0;
    const least = labelled.has(lane) && rank < LANES.mostLabelled ? LANES.labelled : 0;
    const [top, height] = [bottom, isCritical ? LANES.thickest : Math.max(usual, least)];
    bottom += height + (isCritical ? LANES.gap + LANES.caption : 0);
    return [lane, { top, height }];
  }));
}

// For each slice with room, as much as fits: its path and time, the end of that path, or a part of the end.
function sliceLabels(slices, roomIn, ends) {
  const stemOf = (slice) => ends.get(slice.name).replace(/(?<=\w)(\.[a-z]+)+$/, "");
  const isRoomy = (slice) => roomIn(slice) >= Math.min(stemOf(slice).length, SHORTEST_CUT_LABEL);
  // A cut label has to differ from the names of the bars that have none, too.
  const cut = fitted(slices.map(stemOf), slices.map((slice) => (isRoomy(slice) ? roomIn(slice) : 0)));
  return new Map(slices.flatMap((slice, index) => {
    if (!isRoomy(slice)) return [];
    const end = ends.get(slice.name);
    const whole = [...[slice.name, end].map((name) => `${name} \u00b7 ${show(slice.duration_ms, "ms")}`), end];
    return [[slice, whole.find((text) => text.length <= roomIn(slice)) ?? cut[index]]];
  }));
}

function drawSlices(slices, lanes, labels, span) {
  const group = element("div", { role: "group", "aria-label": "Commands" }, slices.map((slice) => element("div", {
    class: slice.critical ? "slice critical" : "slice",
    role: "img",
    tabindex: -1,
    "data-key": `slice:${slice.name}`,
    title: `${slice.name}\n${show(slice.duration_ms, "ms")} from ${show(slice.start_ms, "ms")}, weighted ${show(slice.weighted_ms, "ms")}`
      + (slice.critical ? `\non the ${CRITICAL_PATH}` : ""),
    style: {
      left: percent(slice.start_ms / span),
      width: percent(slice.duration_ms / span),
      top: `${lanes.get(slice.lane).top}px`,
      height: `${lanes.get(slice.lane).height - 1}px`,
      background: kindOf(slice)[1],
    },
  }, labels.has(slice) && lanes.get(slice.lane).height >= LANES.labelled ? element("span", {}, labels.get(slice)) : null)));
  const [previous, next] = [(slice) => slice.previousSibling, (slice) => slice.nextSibling];
  moveWithKeys(group, {
    ArrowLeft: previous, ArrowUp: previous, ArrowRight: next, ArrowDown: next,
    Home: () => group.firstChild, End: () => group.lastChild,
  });
  return group;
}

// Keeps the moment in the middle of `scroller` in the address. Returns what scrolls to that moment.
function scrollWithAddress(scroller, span) {
  let [placedAt, pause] = [0, null];
  function place() {
    const moment = Number(address.get("timeline.at") ?? NaN);
    scroller.scrollLeft = (Number.isFinite(moment) ? moment / span : 0.5) * scroller.scrollWidth - scroller.clientWidth / 2;
    placedAt = scroller.scrollLeft;
  }
  function note() {
    if (!scroller.clientWidth || scroller.scrollLeft === placedAt) return;
    const moment = (span * (scroller.scrollLeft + scroller.clientWidth / 2)) / scroller.scrollWidth;
    go({ "timeline.at": Number(moment.toPrecision(7)) }, "scrolling");
  }
  // Browsers limit how often the address may change.
  scroller.addEventListener("scroll", () => {
    clearTimeout(pause);
    pause = setTimeout(note, SCROLL_PAUSE_MS);
  });
  // It cannot scroll until it is in the page and its card is open.
  new ResizeObserver(place).observe(scroller);
  return place;
}

function addLanes(slices, count) {
  const inOrder = [...slices].sort((a, b) => a.start_ms - b.start_ms);
  const order = laneOrder(slices);
  const hasCriticalLane = slices.some((slice) => slice.critical);
  const span = Math.max(1, largest(slices.map((slice) => slice.start_ms + slice.duration_ms)));
  const ends = distinctEnds(slices.map((slice) => slice.name));

  const canvas = element("div", { class: "lanes" });
  const scroller = element("div", { class: "scroll timeline", tabindex: -1 }, canvas);
  const scrollToAddress = scrollWithAddress(scroller, span);
  const slider = element("input", {
    type: "range", min: 0, max: DEEPEST_ZOOM, step: 0.5, autocomplete: "off", "data-key": "zoom:",
    oninput: () => go(Number(slider.value) ? { "timeline.zoom": slider.value } : { "timeline.zoom": null, "timeline.at": null }, "zoom"),
    onpointerup: endGesture,
    onblur: endGesture,
  });
  const chart = element("div", {},
    count > slices.length ? element("p", {}, `The ${grouped(slices.length)} slowest of ${grouped(count)} commands.`) : null,
    legend(COMMAND_KINDS),
    element("label", {}, "Zoom ", slider),
    scroller,
    readoutOf(canvas, "Point at a command, or go through them with the arrow keys."));

  function draw(found, width) {
    const roomIn = (slice) => ((slice.duration_ms / span) * width - 8) / CHARACTER_WIDTH;
    const labels = sliceLabels(found, roomIn, ends);
    const lanes = laneLayout(order, new Set([...labels.keys()].map((slice) => slice.lane)), hasCriticalLane);
    const places = [...lanes.values()];
    const marks = ticks(0, span, "ms", width / 110).filter(({ value }) => value < span);
    const captions = hasCriticalLane ? ["Critical path", "Other commands"].slice(0, order.length) : [];
    canvas.style.height = `${places.at(-1).top + places.at(-1).height + 4}px`;
    fill(canvas,
      marks.map(({ value, label }) => element("div", { class: "rule", style: { left: percent(value / span) } }, element("span", {}, label))),
      captions.map((text, rank) => element("div", { class: "caption", style: { top: `${places[rank].top - LANES.caption}px` } }, element("span", {}, text))),
      drawSlices(found, lanes, labels, span));
  }

  let drawnFor = null;
  addChart("timeline", "Timeline", (width) => {
    const found = matching(inOrder, (slice) => [slice.name, ...wordsFor(slice)], ["Timeline"]);
    if (!found.length) return null;
    const zoom = clamp(Number(address.get("timeline.zoom")) || 0, 0, DEEPEST_ZOOM);
    slider.value = zoom;
    canvas.style.width = percent(2 ** zoom);
    const inputs = JSON.stringify([filterWords(), address.has("exact"), zoom, width]);
    if (inputs !== drawnFor) draw(found, 2 ** zoom * width);
    drawnFor = inputs;
    scrollToAddress();
    return chart;
  }, { wide: true });
}

function timelineCharts({ sound, slices, count }) {
  if (sound) return addLanes(slices, count);
  const rows = slices.map((slice) => ({
    name: slice.name,
    place: slice.critical ? `on the ${CRITICAL_PATH}` : null,
    also: wordsFor(slice),
    parts: [["time", kindOf(slice)[1], slice.duration_ms]],
  }));
  addBars("timeline", "Longest commands", () => rows, "ms", { wide: true, key: COMMAND_KINDS });
}
