// Colours and elements. Names from the data or the address only ever become text nodes and attributes.

// Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#56b4e9", "#d55e00", "#cc79a7", "#c9bd1f", "#9a9a9a"];
const [BLUE, ORANGE, GREEN, SKY, VERMILION, PURPLE, YELLOW, GREY] = PALETTE;
const SVG_TAGS = new Set(["svg", "g", "path", "line", "text"]);

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

// An attribute that starts with `on` is a listener. A null attribute or child is left out.
function element(tag, { style = {}, ...attributes } = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const name in attributes) {
    if (attributes[name] === null) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), attributes[name]);
    else node.setAttribute(name, attributes[name]);
  }
  for (const name in style) node.style.setProperty(name, style[name]);
  return append(node, children);
}

function append(node, children) {
  for (const child of children) {
    if (Array.isArray(child)) append(node, child);
    else if (child !== null) node.append(child);
  }
  return node;
}

function fill(node, ...children) {
  node.replaceChildren();
  return append(node, children);
}

const swatch = (background) => element("i", { class: "swatch", style: { background } });
const small = (text) => (text ? element("small", {}, text) : null);

function legend(entries) {
  if (!entries.length) return null;
  return element("div", { class: "legend" }, entries.map(([name, colour]) => element("span", {}, swatch(colour), name)));
}

// A line that spells out the title of whatever in `picture` is pointed at or has the focus.
function readoutOf(picture, hint) {
  const readout = element("p", { class: "readout" }, hint);
  const read = ({ target }) => (readout.textContent = target.closest("[title]")?.title.replaceAll("\n", " \u00b7 ") ?? hint);
  picture.addEventListener("pointerover", read);
  picture.addEventListener("focusin", read);
  return readout;
}

// A picture is one stop for Tab. `moves` has, for each key, the way from one part of it to the next.
function moveWithKeys(picture, moves) {
  picture.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    moves[event.key](event.target)?.focus();
  });
  picture.addEventListener("focusin", ({ target }) => {
    picture.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    target.setAttribute("tabindex", 0);
  });
  picture.querySelector("[tabindex]")?.setAttribute("tabindex", 0);
}
