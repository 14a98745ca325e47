// A zoomable treemap of a size tree. Only boxes that can be seen are made, so its cost does not grow
// with the kernels.

const [HEADING_HEIGHT, LINE_HEIGHT] = [19, 14];
// About how wide a character is in a closed box, whose type is smaller.
const NARROW_CHARACTER = 6.2;
// A box shows what is in it where it has this much room.
const SMALLEST_OPEN = { width: 96, height: 56 };
// An open box shows its size only where that leaves room for this many characters of its label.
const LONG_LABEL = 20;
// A box that fills its parent does not count as a level.
const MOST_LEVELS = 4;
const FILL_OF_A_WRAPPED_LINE = 0.7;
// In square pixels. Smaller boxes have no room for a label, and are joined into one.
const SMALLEST_AREA = 1200;
// In characters. Less of a name tells nothing.
const SHORTEST_BOX_LABEL = 3;
const LIST_WIDTH = 400;
const SIDE_BY_SIDE_FROM = 900;
const TREEMAP_HINT = "Click a box to zoom in. By keyboard: arrows move, Enter zooms in, Escape zooms out.";

function zoomTo(node, folds = null) {
  const isSamePlace = String(keysOf(node)) === String(address.getAll("treemap.at"));
  if (!isSamePlace || folds) go({ "treemap.at": keysOf(node), "treemap.more": folds });
}

// The children of `node` that fit as boxes of their own, and one box for the rest.
function boxesIn(node, area) {
  const sized = byModel(node).filter((child) => child.bytes > 0);
  const fitting = sized.filter((child) => (child.bytes / node.bytes) * area >= SMALLEST_AREA);
  const rest = sized.slice(fitting.length);
  if (rest.length < 2) return sized;
  const listed = new Set(rest.flatMap((child) => (child.kind === "model" ? child.children : child)));
  const label = `[${grouped(rest.length)} more]`;
  const mark = rest.find((child) => child.mark)?.mark ?? "";
  const bytes = sum(rest.map((child) => child.bytes));
  const more = { name: label, label, bytes, mark, colour: node.colour, parent: node, children: [], rest: node.children.filter((child) => listed.has(child)) };
  return [...fitting, more].sort(bySize);
}

// The box for the rest opens the list, at the first of what it stands for.
function openRest({ parent, rest: [firstOfRest] }) {
  const folds = [];
  for (let start = LISTED_AT_TOP; start <= parent.children.indexOf(firstOfRest) || !folds.length; start += ROWS_IN_A_FOLD) folds.push(start);
  zoomTo(parent, folds);
  focusByKey(byId("treemap"), `row:${keysOf(firstOfRest).join("/")}`);
}

function activate(node) {
  if (node.rest) openRest(node);
  else zoomTo(node.children.length ? node : node.parent);
}

// A closed box of modules has no one colour, so it gets a band for each component.
function bandsOf(node) {
  const parts = (node.rest ?? [node]).flatMap((each) => findNodes(each, (part) => part.colour));
  let end = 0;
  const bands = [...COMPONENTS.values()].flatMap((colour) => {
    const start = end;
    end += sum(parts.filter((part) => part.colour === colour).map((part) => part.bytes)) / node.bytes;
    return end > start ? `${colour}80 ${percent(start)} ${percent(end)}` : [];
  });
  return `linear-gradient(to top, ${bands.join(", ")}) white`;
}

// What a box has room for. An open one has a line for its label and size. In any other, the label
// has the lines beneath the size, and the size gives way where they are too few.
function roomIn([node, , , w, h], level) {
  const sizeLength = sizeOf(node).length;
  if (level < MOST_LEVELS && node.children.length > 0 && w >= SMALLEST_OPEN.width && h >= SMALLEST_OPEN.height) {
    const hasSize = (Math.min(node.label.length, LONG_LABEL) + sizeLength + 2) * CHARACTER_WIDTH < w;
    return { opens: true, hasSize, lines: 1, characters: Math.floor((w - 10) / CHARACTER_WIDTH) - (hasSize ? sizeLength + 2 : 0) };
  }
  const perLine = Math.floor((w - 6) / NARROW_CHARACTER);
  const all = perLine < SHORTEST_BOX_LABEL ? 0 : Math.floor((h - 3) / LINE_HEIGHT);
  const hasSize = perLine >= sizeLength && all > (node.label.length > perLine ? 2 : 1);
  const lines = hasSize ? all - 1 : all;
  return { opens: false, hasSize, lines, characters: lines && perLine * (1 + (lines - 1) * FILL_OF_A_WRAPPED_LINE) };
}

function drawBoxes(parent, [left, top, width, height], level) {
  const placed = squarify(boxesIn(parent, width * height), width, height);
  const rooms = placed.map((box) => roomIn(box, level));
  // Inside `encoder`, `encoder.layer.3` is `layer.3`.
  const ownPart = ({ label }) => (label.startsWith(`${parent.label}.`) ? label.slice(parent.label.length + 1) : label);
  // Inside `mlp`, `mlp [cuda]` is `cuda`.
  const labels = parent.kind === "model"
    ? placed.map(([node]) => (node.rest ? node.label : node.label.slice(parent.label.length + 2, -1)))
    : fitted(placed.map(([node]) => ownPart(node)), rooms.map((room) => room.characters));
  return placed.map(([node, x, y, w, h], index) => {
    const { opens, hasSize, lines } = rooms[index];
    const label = element("span", { style: { "--lines": lines } }, opens ? labels[index] : breakable(labels[index]));
    const caption = lines > 0 ? element("span", {}, label, hasSize ? element("b", {}, sizeOf(node)) : null) : null;
    const paint = node.colour ? { "--colour": node.colour } : opens ? {} : { background: bandsOf(node) };
    const inside = [2, HEADING_HEIGHT, w - 6, h - HEADING_HEIGHT - 4];
    return element("div", {
      class: `box${opens ? " open" : ""}${node.colour || !opens ? "" : " plain"}`,
      role: "treeitem",
      tabindex: -1,
      title: [node.label, node.note, sizeOf(node, showExactly)].filter(Boolean).join("\n"),
      "data-key": `box:${keysOf(node).join("/")}`,
      style: { left: `${left + x}px`, top: `${top + y}px`, width: `${w}px`, height: `${h}px`, ...paint },
      onclick(event) {
        event.stopPropagation();
        const isSelecting = !getSelection().isCollapsed && caption?.contains(getSelection().anchorNode);
        if (!isSelecting) activate(node);
      },
    }, caption, opens ? element("div", { role: "group" }, drawBoxes(node, inside, node.children.length > 1 ? level + 1 : level)) : null);
  });
}

function drawPicture(view, width, height) {
  const attributes = { class: "boxes", role: "tree", "aria-label": TREEMAP_HINT, style: { height: `${height}px` } };
  const picture = element("div", attributes, drawBoxes(view, [0, 0, width, height], 1));
  const asBox = (node) => (node?.matches(".box") ? node : null);
  const press = (box) => box.click();
  moveWithKeys(picture, {
    ArrowRight: (box) => asBox(box.nextSibling),
    ArrowLeft: (box) => asBox(box.previousSibling),
    ArrowDown: (box) => box.querySelector(".box") ?? asBox(box.nextSibling),
    ArrowUp: (box) => box.parentElement.closest(".box") ?? asBox(box.previousSibling),
    Enter: press,
    " ": press,
  });
  const colours = new Set(findNodes(view, (node) => node.colour && node.bytes).map((node) => node.colour));
  return [picture, view.colour ? null : legend([...COMPONENTS].filter(([, colour]) => colours.has(colour))), readoutOf(picture, TREEMAP_HINT)];
}

function drawCrumbs(place, view) {
  const crumbs = lineage(place).map((node) => element("button", {
    type: "button", title: node.name, "data-key": `crumb:${keysOf(node).join("/")}`, onclick: () => zoomTo(node),
  }, `${node.label} \u00b7 ${sizeOf(node)}`));
  return element("div", { class: "crumbs" }, crumbs, view?.whole ? element("span", {}, `of which ${sizeOf(view)} match the filter`) : null);
}

// The place in view is one of the whole tree, so the filter never moves it.
function addTreemap(treeOf) {
  let place = null;
  addChart("treemap", "Where the bytes go", (width) => {
    const [root, before] = [treeOf(), place];
    place = nodeAt(root, address.getAll("treemap.at"));
    const view = filtered(place, wordsLeft(filterWords(), lineage(place).flatMap(nodeTexts)));
    if (!view) {
      if (!filtered(root, filterWords())) return null;
      const zoomOut = element("button", { type: "button", class: "link", "data-key": "row:", onclick: () => zoomTo(root) }, "Show the matches elsewhere");
      return [drawCrumbs(place, view), element("p", {}, `Nothing in ${place.label} matches the filter. `, zoomOut)];
    }
    const isBeside = width >= SIDE_BY_SIDE_FROM;
    const height = (isBeside ? 520 : 380) + (view.children.length > MANY_BOXES ? 200 : 0);
    const list = element("ul", { class: "sizes", "aria-label": "What is in view", style: { "max-height": isBeside ? `${height + 36}px` : "none" } }, drawSizeList(view));
    const scrolled = before === place ? byId("treemap").querySelector(".sizes")?.scrollTop : 0;
    const panes = element("div", { class: "panes", style: { "grid-template-columns": isBeside ? `1fr ${LIST_WIDTH}px` : "1fr" } },
      element("div", {}, drawPicture(view, isBeside ? width - LIST_WIDTH - 16 : width, height)), list);
    const chart = fill(byId("treemap"), element("div", {}, drawCrumbs(place, view), panes)).firstChild;
    if (scrolled) list.scrollTop = scrolled;
    return chart;
  }, { wide: true });

  byId("treemap").addEventListener("keydown", (event) => {
    if (!["Escape", "Backspace"].includes(event.key) || !place.parent) return;
    const key = `${event.target.matches(".box") ? "box" : "row"}:${keysOf(place).join("/")}`;
    zoomTo(place.parent);
    focusByKey(byId("treemap"), key);
  });
}
