// The tree of bytes behind the treemap and its list, and what the filter leaves of it.
// A node is {key, name, label, note, also, kind, bytes, mark, colour, parent, children}, with its children
// largest first. `key` stands for it in the address. `mark` goes before a size that is only a bound.

const bySize = (a, b) => b.bytes - a.bytes;
const sizeOf = (node, shown = show) => node.mark + shown(node.bytes);

function adopt(node, children) {
  const seen = new Map();
  for (const child of children) {
    seen.set(child.key, (seen.get(child.key) ?? 0) + 1);
    if (seen.get(child.key) > 1) child.key += ` #${seen.get(child.key)}`;
    child.parent = node;
  }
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
  const note = [part.description, part.node && name].filter(Boolean).join(", ");
  const node = { key: name, name, label: part.node ?? name, note, also, kind, target, bytes, mark, colour, parent: null, children };
  return adopt(node, children.map((child) => partNode(child, colour)));
}

function groupNode(name, label, also, children) {
  const mark = children.some((child) => child.mark.startsWith("\u2265")) ? "\u2265 " : "";
  return adopt({ key: label, name, label, note: "", also, mark, bytes: sum(children.map((child) => child.bytes)) }, children);
}

// The nodes from the root down to `node`.
const lineage = (node) => (node.parent ? [...lineage(node.parent), node] : [node]);
const keysOf = (node) => lineage(node).slice(1).map((each) => each.key);
const nodeTexts = (node) => [node.name, node.label, node.note, ...node.also];

// As far down `keys` as the tree goes.
function nodeAt(root, keys) {
  let node = root;
  for (const key of keys) {
    const child = node.children.find((each) => each.key === key);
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
