// The charts of a report. A module is {name, label, targets, time_ms, parts}.

const COMPONENTS = new Map([["dispatch", ORANGE], ["vm", BLUE], ["const", SKY], ["overhead", GREY],
  ["parameters", GREEN], ["unused parameters", PURPLE], ["parameter headers", YELLOW], ["library", VERMILION]]);
const CONSTANTS = ["const", "parameters", "unused parameters", "parameter headers"];

const shownParts = (module) => module.parts.filter((part) => !(address.has("constants") && CONSTANTS.includes(part.name)));
const targetsOf = (module) => [...module.targets].sort().join(" + ") || "no known target";

function sizeTree(modules) {
  const nodes = modules.map((module) => {
    // Of a module with several targets, the name of one finds that target's code.
    const also = module.targets.length === 1 ? module.targets : [];
    return groupNode(module.name, module.label, also, shownParts(module).map((part) => partNode(part, COMPONENTS.get(part.name))));
  });
  if (nodes.length === 1) return nodes[0];
  return groupNode("", `${grouped(nodes.length)} modules`, [], nodes);
}

// Every kernel, or every weight, wherever it is in the tree.
function addLargest(kind, tree, modules) {
  const mixed = new Set(modules.filter((module) => module.targets.length > 1).map((module) => module.label));

  function describe(node) {
    const path = lineage(node);
    const { label } = path[modules.length > 1 ? 1 : 0];
    return {
      name: node.label,
      place: [node.note, modules.length > 1 && label, mixed.has(label) && node.target].filter(Boolean).join(", "),
      also: path.flatMap(nodeTexts),
      mark: node.mark,
      parts: [["size", node.colour, node.bytes]],
    };
  }

  const nodes = () => findNodes(tree(), (node) => node.kind === kind && node.bytes > 0);
  addBars(`largest-${kind}s`, `Largest ${kind}s`, nodes, "bytes", { first: 8, describe, totalOf: (node) => node.bytes });
}

function targetRows(modules) {
  const groups = new Map();
  for (const module of matching(modules, (each) => [each.label, targetsOf(each)], ["Components by target", ...COMPONENTS.keys()])) {
    if (!groups.has(targetsOf(module))) groups.set(targetsOf(module), []);
    groups.get(targetsOf(module)).push(module);
  }
  return [...groups].map(([name, members]) => {
    const parts = members.flatMap(shownParts);
    const sizes = [...COMPONENTS].map(([component, colour]) =>
      [component, colour, sum(parts.filter((part) => part.name === component).map((part) => part.bytes))]);
    return {
      name,
      also: [...members.map((module) => module.label), ...COMPONENTS.keys()],
      mark: parts.some((part) => part.lower_bound) ? "\u2265 " : "",
      parts: sizes.filter(([, , bytes]) => bytes),
    };
  });
}

function reportCharts(modules) {
  byId("constants-option").hidden = false;
  const trees = {};
  const tree = () => (trees[address.has("constants")] ??= sizeTree(modules));
  addTreemap(tree);
  addLargest("weight", tree, modules);
  addLargest("kernel", tree, modules);
  addBars("targets", "Components by target", () => targetRows(modules), "bytes", { key: [...COMPONENTS] });
  const times = modules
    .filter((module) => module.time_ms !== null)
    .map((module) => ({ name: module.label, also: module.targets, parts: [["time", GREEN, module.time_ms]] }));
  addBars("times", "Compile times", () => times, "ms");
}
