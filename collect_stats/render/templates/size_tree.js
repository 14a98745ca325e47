// The tree of bytes behind the treemap and its list, and what the filter leaves of it.
// A node is {name, label, note, also, kind, target, bytes, mark, colour, parent, children}, with its
// children largest first. `mark` goes before a size that is only a bound.

// With more boxes than this at the top level, the picture is taller, and shows models.
const MANY_BOXES = 40;

const bySize = (a, b) => b.bytes - a.bytes;
const sizeOf = (node, shown = show) => node.mark + shown(node.bytes);

function adopt(node, children) {
  for (const child of children) child.parent = node;
  node.children = children.sort(bySize);
  return node;
}

function partNode(part, colour) {
  // A GPU's executable often has one kernel, which then stands for its section.
  if (part.kind === "section" && part.children.length === 1 && part.children[0].kind === "kernel") {
    return Object.assign(partNode(part.children[0], colour), { also: [part.name] });
  }
  // A level with one child would only cost a click. The filter still knows its name.
  const also = [];
  let { children } = part;
  while (children.length === 1 && children[0].children.length) {
    also.push(children[0].name);
    children = children[0].children;
  }
  let mark = part.exact === false ? "\u2264 " : "";
  if (part.lower_bound) mark = "\u2265 ";
  const { name, kind, bytes, target } = part;
  let note = part.description ?? "";
  if (part.node) note = note ? `${note}, ${name}` : name;
  const node = { name, label: part.node ?? name, note, also, kind, target, bytes, mark, colour, parent: null, children };
  return children.length ? adopt(node, children.map((child) => partNode(child, colour))) : node;
}

function groupNode(name, label, also, children) {
  const mark = children.some((child) => child.mark.startsWith("\u2265")) ? "\u2265 " : "";
  return adopt({ name, label, note: "", also, mark, bytes: sum(children.map((child) => child.bytes)) }, children);
}

// The nodes from the root down to `node`.
const lineage = (node) => (node.parent ? [...lineage(node.parent), node] : [node]);
const nodeTexts = (node) => [node.name, node.label, node.note, ...node.also];

// What the address calls each child: its label, with a number where that recurs.
function childKeys(parent) {
  if (!parent.keys) {
    const uses = new Map();
    parent.keys = new Map(parent.children.map((child) => {
      uses.set(child.label, (uses.get(child.label) ?? 0) + 1);
      return [child, uses.get(child.label) > 1 ? `${child.label} #${uses.get(child.label)}` : child.label];
    }));
  }
  return parent.keys;
}

const keysOf = (node) => lineage(node).slice(1).map((each) => childKeys(each.parent).get(each.whole ?? each) ?? each.label);

// Many modules are too small to name, so the picture joins those of one model. A module's parent,
// and so its address, stays the root.
function byModel(root) {
  if (root.parent || root.kind || root.children.length <= MANY_BOXES) return root.children;
  const models = Map.groupBy(root.children, (module) => module.label.replace(/ \[[^[]*\]$/, ""));
  return [...models].map(([label, children]) => (children.length === 1 || models.size === 1 ? children : {
    name: label, label, note: "", also: [], kind: "model", parent: root.whole ?? root, children,
    mark: children.find((child) => child.mark)?.mark ?? "", bytes: sum(children.map((child) => child.bytes)),
  })).flat().sort(bySize);
}

// As far down `keys` as the tree goes.
function nodeAt(root, keys) {
  let node = root;
  for (const key of keys) {
    const child = node.children.find((each) => childKeys(node).get(each) === key) ?? byModel(node).find((each) => each.label === key);
    if (!child?.children.length) break;
    node = child;
  }
  return node;
}

// What of `node` has all the `words`, in itself or above it, or null. A part of a node knows its `whole`.
function filtered(node, words) {
  const left = wordsLeft(words, nodeTexts(node));
  if (!left.length) return node;
  const children = node.children.map((child) => filtered(child, left)).filter(Boolean).sort(bySize);
  if (!children.length) return null;
  const mark = children.find((child) => child.mark)?.mark ?? "";
  return { ...node, children, mark, bytes: sum(children.map((child) => child.bytes)), whole: node };
}

// The outermost nodes that pass `test`.
function findNodes(node, test, found = []) {
  if (test(node)) found.push(node);
  else for (const child of node.children) findNodes(child, test, found);
  return found;
}
