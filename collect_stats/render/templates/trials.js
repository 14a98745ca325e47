// The variants of `compare` and `tune`: a scatter plot, and beside it the flags and the diff of one point.

const PANEL = { width: 430, gap: 20, besideFrom: 900 };
const MOST_ALIKE = 6;
const VERDICT_TONES = { regressed: "bad", improved: "good" };

// A list of [name, change]: what is behind a metric's change.
const causeList = (causes, unit) => element("ul", { class: "causes" }, causes.map(([name, change]) =>
  element("li", {}, element("span", { class: "number" }, signed(change, show(change, unit))), element("span", {}, breakable(name)))));

function factsOf(point) {
  return [
    point.is_best && "The best build.",
    point.is_nearest && "The nearest miss.",
    point.is_on_front && "On the front.",
    point.is_over ? `Over budget: ${point.reason}.` : point.has_budgets && "It keeps the budgets.",
    point.same_as && `The same bytes as ${point.same_as}.`,
    point.is_rough && "Its times are from one quick look.",
  ].filter(Boolean).join(" ");
}

// Each flag starts a line, but they are copied as one, ready for a shell.
function flagsOf(point) {
  if (!point.flags.length) return element("p", {}, "It adds no flags.");
  const flags = element("code", { class: "flags" }, point.flags.map((flag, index) => [index ? " " : null, element("span", {}, flag)]));
  return element("div", { class: "flag-box" }, flags, copyButton("the flags", "points:copy", flags));
}

function diffOf(point, first, metrics) {
  const cell = (text, tone = "") => element("span", { class: `number ${tone}` }, text);
  const told = new Set();
  const rows = point.changes.map(({ key, base, new: value, text, verdict, causes }) => {
    const { title, unit } = metrics[key];
    // The kernels that made the file grow are often just those that made its code grow.
    const isNew = causes.length && !told.has(String(causes));
    told.add(String(causes));
    return [
      element("span", { title: key }, title),
      cell(point.is_first ? "" : show(base, unit)),
      cell(show(value, unit)),
      cell(text, VERDICT_TONES[verdict]),
      isNew ? causeList(causes, unit) : null,
    ];
  });
  const heads = ["", first.label, "this", "change"].map((text) => element("b", {}, text));
  return [
    element("div", { class: "changes" }, point.is_first ? null : heads, rows),
    point.changes.some(({ text }) => text === "~") ? small("~ marks a change that may be noise.") : null,
  ];
}

function addTrialsPlot(id, title, plot, metrics) {
  const pin = (point) => go({ [`${id}.point`]: point?.name ?? null });
  const link = (key, text, point) => element("button", { type: "button", class: "link", "data-key": `points:${key}`, onclick: () => pin(point) }, text);
  const metricOn = (axis) => {
    const key = plot.axes.find((each) => each === address.get(`${id}.${axis}`)) ?? plot[axis];
    return { key, ...metrics[key] };
  };

  // To choose the other axis's metric swaps the two.
  function axisChoice(axis, other, name) {
    const own = metricOn(axis).key;
    const onchange = ({ target: { value } }) => go({ [`${id}.${axis}`]: value, ...(value === metricOn(other).key && { [`${id}.${other}`]: own }) });
    const options = plot.axes.map((key) => element("option", { value: key, selected: key === own ? "" : null }, metrics[key].title));
    return element("label", {}, `${name} `, element("select", { "data-key": `axis:${axis}`, onchange }, options));
  }

  addChart(id, title, (width) => {
    const found = matching(plot.points, (point) => [point.name, point.label, ...point.flags, factsOf(point)], [title, plot.title]);
    if (!found.length) return null;
    const [across, up, first] = [metricOn("x"), metricOn("y"), plot.points[0]];
    // The first variant stays under any filter, since the others are measured against it.
    const wanted = [...new Set([first, ...found])];
    const points = wanted.filter(({ values }) => values[across.key] !== null && values[up.key] !== null);
    const pinned = points.find((point) => point.name === address.get(`${id}.point`));
    const isBeside = width >= PANEL.besideFrom;
    const height = isBeside ? 480 : 340;
    // While the panel follows the pointer, it must not move the rest of the page.
    const panel = element("div", { class: "variant", "aria-live": "polite", style: isBeside && !pinned ? { "max-height": `${height}px` } : {} });

    const onRead = (point, alike) => fill(panel,
      element("h3", {}, markerIcon(pointKind(point), point.is_rough), point.label === point.name ? point.name : `${point.label} (${point.name})`,
        point === pinned ? link("unpin", "Unpin", null) : null),
      element("p", {}, factsOf(point)),
      flagsOf(point),
      alike.length ? element("p", { class: "alike" }, "At the same spot: ",
        alike.slice(0, MOST_ALIKE).map((each, index) => [index ? ", " : null, link(`at:${each.name}`, each.label, each)]),
        alike.length > MOST_ALIKE ? ` and ${grouped(alike.length - MOST_ALIKE)} more` : null) : null,
      diffOf(point, first, metrics));

    const hint = "Click a point to pin it. Or use the keys: arrows to move, Enter for the next on the front, Space to pin.";
    const picture = points.length ? drawScatter(points, across, up, {
      width: isBeside ? width - PANEL.width - PANEL.gap : width, height, label: `${title}. ${hint}`,
      pinned, resting: points.find((point) => point.is_best || point.is_nearest), onRead, onPin: pin,
    }) : null;
    const absent = [
      plot.broken && `${grouped(plot.broken)} that failed`,
      wanted.length > points.length && `${grouped(wanted.length - points.length)} without both figures`,
    ].filter(Boolean);
    return [
      element("div", { class: "axes" }, axisChoice("y", "x", "Plot"), axisChoice("x", "y", "against"), pointLegend(points)),
      element("div", { class: "panes", style: isBeside ? { "grid-template-columns": `1fr ${PANEL.width}px`, "column-gap": `${PANEL.gap}px` } : {} }, picture, panel),
      element("p", { class: "hint" }, "Lower left is better. ", absent.length ? `Not drawn: ${absent.join(", and ")}. ` : null, hint),
    ];
  }, { wide: true });
}

function trialsCharts({ metrics, plots }) {
  for (const plot of plots) {
    const id = plots.length > 1 ? `variants-${plots.indexOf(plot) + 1}` : "variants";
    addTrialsPlot(id, `Trade-offs of ${plot.title}`, plot, metrics);
  }
}
