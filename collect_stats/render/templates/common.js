// Helpers for the other scripts. Names only ever enter the page as text nodes and attributes.

// Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#56b4e9", "#d55e00", "#cc79a7", "#c9bd1f", "#9a9a9a"];
const [BLUE, ORANGE, GREEN, SKY, VERMILION, , , GREY] = PALETTE;
const SVG_TAGS = new Set(["svg", "g", "path", "line", "text", "title"]);

const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const percent = (share) => `${100 * share}%`;
const filterText = () => byId("filter").value.trim().toLowerCase();
const wanted = (name) => name.toLowerCase().includes(filterText());

function element(tag, { style = {}, onclick, ...attributes } = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  Object.assign(node.style, style);
  if (onclick) node.addEventListener("click", onclick);
  for (const child of children.flat()) node.append(child);
  return node;
}

function scaleFor(unit, value) {
  if (unit !== "bytes") return unit === "ms" ? [1000, " s"] : [1, ""];
  const power = Math.max(0, Math.min(3, Math.floor(Math.log2(Math.abs(value) || 1) / 10)));
  return [1024 ** power, [" B", " KiB", " MiB", " GiB"][power]];
}

function show(value, unit = "bytes") {
  if (value === null) return "-";
  const [scale, suffix] = scaleFor(unit, value);
  return (value / scale).toFixed(scale === 1 ? 0 : unit === "ms" ? 2 : 1) + suffix;
}

// Round values that cover `low` to `high`, each with its label.
function ticks(low, high, unit) {
  const [scale, suffix] = scaleFor(unit, high);
  const rough = Math.max((high - low) / 5, 1) / scale;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rough);
  const first = Math.floor(low / scale / step);
  const count = Math.max(Math.ceil(high / scale / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, index) => {
    const value = (first + index) * step;
    return { value: value * scale, label: Number(value.toPrecision(12)) + suffix };
  });
}

function legend(entries) {
  const item = ([name, background]) => element("span", {}, element("i", { style: { background } }), name);
  return element("div", { class: "legend" }, entries.map(item));
}

// Appends a card to the page, and returns the element to draw in.
function card(id, title, note, wide) {
  const chart = element("div", { id });
  const parts = [element("h2", {}, title), element("p", {}, note), chart];
  byId("charts").append(element("section", { class: wide ? "card wide" : "card" }, parts));
  return chart;
}
