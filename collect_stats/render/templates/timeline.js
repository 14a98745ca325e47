// A build's commands in lanes along its clock, or as bars where the log has no one clock.
// A slice is {name, module, start_ms, duration_ms, weighted_ms, lane}.

const COMMAND_KINDS = [["modules", ORANGE], ["everything else", SKY]];
const DEEPEST_ZOOM = 8;
const MOST_SLICES_LABELLED = 1000;

const kindOf = (slice) => COMMAND_KINDS[slice.module ? 0 : 1];

function drawSlices(slices, laneHeight, span, width) {
  const isLabelled = laneHeight > 16 && slices.length <= MOST_SLICES_LABELLED;
  const roomIn = (slice) => ((slice.duration_ms / span) * width - 12) / CHARACTER_WIDTH;
  const labels = isLabelled ? fitted(slices.map((slice) => slice.name), slices.map(roomIn)) : [];
  const group = element("div", { role: "group", "aria-label": "Commands" }, slices.map((slice, index) => element("div", {
    class: "slice",
    role: "img",
    tabindex: -1,
    "data-key": `slice:${slice.name}`,
    title: `${slice.name}\n${show(slice.duration_ms, "ms")} from ${show(slice.start_ms, "ms")}, weighted ${show(slice.weighted_ms, "ms")}`,
    style: {
      left: percent(slice.start_ms / span),
      width: percent(slice.duration_ms / span),
      top: `${slice.lane * laneHeight}px`,
      height: `${laneHeight - 1}px`,
      background: kindOf(slice)[1],
    },
  }, labels[index] ?? null)));
  const [previous, next] = [(slice) => slice.previousSibling, (slice) => slice.nextSibling];
  moveWithKeys(group, {
    ArrowLeft: previous, ArrowUp: previous, ArrowRight: next, ArrowDown: next,
    Home: () => group.firstChild, End: () => group.lastChild,
  });
  return group;
}

function addLanes(slices, count) {
  const inOrder = [...slices].sort((a, b) => a.start_ms - b.start_ms);
  const lanes = 1 + largest(slices.map((slice) => slice.lane));
  const laneHeight = clamp(600 / lanes, 4, 30);
  const span = Math.max(1, largest(slices.map((slice) => slice.start_ms + slice.duration_ms)));

  const [rules, blocks] = [element("div"), element("div")];
  const canvas = element("div", { class: "lanes", style: { height: `${lanes * laneHeight + 22}px` } }, rules, blocks);
  const scroller = element("div", { class: "scroll", tabindex: -1 }, canvas);
  const slider = element("input", {
    type: "range", min: 0, max: DEEPEST_ZOOM, step: 0.5, autocomplete: "off", "data-key": "zoom:",
    oninput: () => go({ "timeline.zoom": Number(slider.value) || null }, "zoom"),
    onpointerup: endGesture,
    onblur: endGesture,
  });
  const chart = element("div", {},
    count > slices.length ? element("p", {}, `The ${grouped(slices.length)} slowest of ${grouped(count)} commands.`) : null,
    legend(COMMAND_KINDS),
    element("label", {}, "Zoom ", slider),
    scroller,
    readoutOf(canvas, "Point at a command, or go through them with the arrow keys."));

  let drawnFor = null;
  addChart("timeline", "Timeline", (width) => {
    const found = matching(inOrder, (slice) => [slice.name, kindOf(slice)[0]], ["Timeline"]);
    if (!found.length) return null;
    const zoom = clamp(Number(address.get("timeline.zoom")) || 0, 0, DEEPEST_ZOOM);
    const middle = (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth;
    slider.value = zoom;
    canvas.style.width = percent(2 ** zoom);
    if (middle) scroller.scrollLeft = middle * scroller.scrollWidth - scroller.clientWidth / 2;
    const marks = ticks(0, span, "ms", (2 ** zoom * width) / 110).filter(({ value }) => value < span);
    fill(rules, marks.map(({ value, label }) => element("div", { class: "rule", style: { left: percent(value / span) } }, label)));
    // Only labels depend on the width.
    const inputs = JSON.stringify([filterWords(), address.has("exact"), found.length <= MOST_SLICES_LABELLED && 2 ** zoom * width]);
    if (inputs !== drawnFor) fill(blocks, drawSlices(found, laneHeight, span, 2 ** zoom * width));
    drawnFor = inputs;
    return chart;
  }, { wide: true });
}

function timelineCharts({ sound, slices, count }) {
  if (sound) return addLanes(slices, count);
  const rows = slices.map((slice) => ({ name: slice.name, also: [kindOf(slice)[0]], parts: [["time", kindOf(slice)[1], slice.duration_ms]] }));
  addBars("timeline", "Longest commands", () => rows, "ms", { wide: true, key: COMMAND_KINDS });
}
