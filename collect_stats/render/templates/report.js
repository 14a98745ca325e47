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
    const parts = shownParts(module).map((part) => partNode(part, COMPONENTS.get(part.name)));
    return Object.assign(groupNode(module.name, module.label, also, parts), { kind: "module", target: targetsOf(module) });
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

// Each target's modules by component. Under a filter only the matches count, as in the treemap.
function targetRows(tree) {
  const modules = findNodes(tree, (node) => node.kind === "module");
  const having = (words) => modules.map((module) => filtered(module, words)).filter(Boolean);
  const found = having(filterWords());
  const shown = found.length ? found : having(wordsLeft(filterWords(), ["Components by target", "file size"]));
  const bytesOf = (nodes) => sum(nodes.map((node) => node.bytes));
  return [...new Set(shown.map((module) => module.target))].map((name) => {
    const [members, all] = [shown, modules].map((list) => list.filter((module) => module.target === name));
    const parts = members.flatMap((module) => module.children);
    const sizes = [...COMPONENTS].map(([component, colour]) => [component, colour, bytesOf(parts.filter((part) => part.name === component))]);
    return {
      name,
      place: bytesOf(members) < bytesOf(all) ? `the matches, of ${show(bytesOf(all))}` : "",
      mark: members.find((module) => module.mark)?.mark ?? "",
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
  addBars("targets", "Components by target", () => targetRows(tree()), "bytes", { key: [...COMPONENTS], isFiltered: true });
  const times = modules
    .filter((module) => module.time_ms !== null)
    .map((module) => ({ name: module.label, also: module.targets, parts: [["time", GREEN, module.time_ms]] }));
  if (modules.length > 1) addBars("times", "Compile times", () => times, "ms", { also: ["compile time"] });
}
