// The list beside the treemap: what is in view, with exact bytes and names that can be copied.

// Rows before `[22 more]`: at the top level, and beneath a row.
const [LISTED_AT_TOP, LISTED_BELOW] = [20, 4];
// With more rows than this at the top level, the list has only that level.
const MOST_WITH_CHILDREN = 8;

// Where a script may not write to the clipboard, the name is at least selected.
function copyButton(label, key, name) {
  const copy = ({ currentTarget }) => {
    getSelection().selectAllChildren(name);
    if (document.execCommand("copy")) currentTarget.textContent = "copied";
  };
  return element("button", {
    type: "button", class: "copy", "aria-label": `Copy ${label}`, "data-key": key,
    onclick: copy, onblur: ({ currentTarget }) => (currentTarget.textContent = "copy"),
  }, "copy");
}

function listRow(node, depth, note) {
  let name = element("span", { class: "name" }, breakable(node.label));
  if (node.children.length) {
    name = element("button", { type: "button", class: "name", "data-key": `row:${keysOf(node).join("/")}`, onclick: () => zoomTo(node) }, breakable(node.label));
  }
  return element("li", { title: node.name, style: { "--depth": depth } },
    swatch(node.colour ?? "var(--rule)"),
    element("span", {}, name, node.children.length ? null : copyButton(node.label, `row:${keysOf(node).join("/")}`, name), small(note && breakable(note))),
    element("span", { class: "number" }, sizeOf(node, showExactly)));
}

function listRows(nodes, name, depth, drawNode) {
  const drawFold = (button, rest) => element("li", { style: { "--depth": depth } },
    swatch("none"),
    element("span", {}, button),
    element("span", { class: "number" }, (rest.find((node) => node.mark)?.mark ?? "") + showExactly(sum(rest.map((node) => node.bytes)))));
  return foldedList("treemap", name, nodes, depth ? LISTED_BELOW : LISTED_AT_TOP, drawNode, drawFold);
}

// Under a filter it lists the matches themselves, however deep they lie.
function drawSizeList(view) {
  if (view.whole) {
    const depth = lineage(view).length;
    const placeOf = (node) => lineage(node).slice(depth, -1).map((each) => each.label).join(" \u203a ");
    const drawMatch = (node) => listRow(node, 0, [node.note, placeOf(node)].filter(Boolean).join(", in "));
    return listRows(findNodes(view, (node) => !node.whole).sort(bySize), "", 0, drawMatch);
  }
  const drawChild = (node) => listRow(node, 1, node.note);
  return listRows(view.children, "", 0, (node) => [
    listRow(node, 0, node.note),
    view.children.length > MOST_WITH_CHILDREN ? null : listRows(node.children, `${keysOf(node).at(-1)}/`, 1, drawChild),
  ]);
}
