// A zoomable treemap of nodes {name, label, bytes, colour, bounded, children}.
// Only the two levels in view are in the page, so its cost does not grow with the kernels.

const TREEMAP_HEIGHT = 500;
const HEADING_HEIGHT = 20;

// The squarified layout of Bruls, Huizing and van Wijk: fill strips while boxes get squarer.
function squarify(nodes, width, height) {
  const sorted = nodes.filter((node) => node.bytes > 0).sort((a, b) => b.bytes - a.bytes);
  const scale = (width * height) / sum(sorted.map((node) => node.bytes));
  const boxes = [];
  let [x, y, start] = [0, 0, 0];
  while (start < sorted.length) {
    const upright = width - x >= height - y;
    const side = upright ? height - y : width - x;
    let [end, area, best] = [start, 0, Infinity];
    for (; end < sorted.length; end++) {
      const grown = area + sorted[end].bytes * scale;
      const square = (grown / side) ** 2;
      const worst = Math.max((sorted[start].bytes * scale) / square, square / (sorted[end].bytes * scale));
      if (worst > best) break;
      [area, best] = [grown, worst];
    }
    const depth = area / side;
    let along = upright ? y : x;
    for (const node of sorted.slice(start, end)) {
      const length = (node.bytes * scale) / depth;
      boxes.push(upright ? [node, x, along, depth, length] : [node, along, y, length, depth]);
      along += length;
    }
    [x, y, start] = upright ? [x + depth, y, end] : [x, y + depth, end];
  }
  return boxes.filter(([, , , w, h]) => w >= 1 && h >= 1);
}

// The names below the root that lead to the node in view. A redraw keeps as much as still exists.
let zoomedTo = [];

function openTreemap(chart, root) {
  const path = [root];
  for (const name of zoomedTo) {
    const child = path.at(-1).children.find((node) => node.name === name);
    if (!child?.children.length) break;
    path.push(child);
  }
  drawTreemap(chart, path);
}

// `path` runs from the root to the node in view.
function drawTreemap(chart, path) {
  zoomedTo = path.slice(1).map((node) => node.name);
  const width = chart.clientWidth;
  const sizeOf = (node) => (node.bounded ? "\u2264 " : "") + show(node.bytes);

  function box([node, x, y, w, h], parents) {
    const here = [...parents, node];
    const opens = parents === path && node.children.length > 0 && w > 40 && h > 2 * HEADING_HEIGHT;
    const inner = opens ? squarify(node.children, w - 6, h - HEADING_HEIGHT - 4) : [];
    const name = node.label ?? node.name;
    const attributes = {
      class: `box ${opens ? "open" : ""} ${node.colour === BLUE ? "dark" : ""} ${node.colour ? "" : "plain"}`,
      title: `${node.name}\n${sizeOf(node)}`,
      style: { left: `${x}px`, top: `${y}px`, width: `${w}px`, height: `${h}px`, background: node.colour ?? "" },
      onclick(event) {
        event.stopPropagation();
        drawTreemap(chart, node.children.length ? here : parents);
      },
    };
    const label = opens ? [`${name} \u00b7 ${sizeOf(node)}`] : [element("b", {}, sizeOf(node)), name];
    return element(
      "div",
      attributes,
      (opens || w > 62) && h > 18 ? element("span", {}, label) : [],
      inner.map(([child, cx, cy, cw, ch]) => box([child, cx + 2, cy + HEADING_HEIGHT, cw, ch], here)),
    );
  }

  const crumbs = path.map((node, index) =>
    element("button", { type: "button", onclick: () => drawTreemap(chart, path.slice(0, index + 1)) },
      `${node.name} \u00b7 ${sizeOf(node)}`));
  const boxes = squarify(path.at(-1).children, width, TREEMAP_HEIGHT).map((each) => box(each, path));
  chart.replaceChildren(
    element("div", { class: "crumbs" }, crumbs),
    element("div", { class: "boxes", style: { height: `${TREEMAP_HEIGHT}px` } }, boxes),
  );
}
