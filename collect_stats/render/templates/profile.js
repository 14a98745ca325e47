// The charts of profiles, and of the change between two.

function profileCharts(modules) {
  const kernels = modules.flatMap((module) => module.kernels.map((kernel) => ({
    name: kernel.name,
    place: [kernel.source, modules.length > 1 && module.label].filter(Boolean).join(", "),
    also: [module.label, kernel.target],
    mark: kernel.estimated ? "~" : "",
    detail: kernel.bytes === null ? "" : `${showExactly(kernel.bytes)} of code`,
    parts: [[kernel.estimated ? "estimated time" : "time", kernel.estimated ? SKY : BLUE, kernel.cpu_ms]],
  })));
  const key = kernels.some((kernel) => kernel.mark) ? [["measured", BLUE], ["estimated", SKY]] : [];
  addBars("slowest-kernels", "Compile time by kernel", () => kernels, "ms", { key, first: 10 });

  const phases = modules.flatMap((module) => module.phases.map((phase) => ({ ...phase, module: module.label })));
  addBars("phases", "Time by phase", () => {
    const rows = new Map();
    for (const { name, module, cpu_ms, estimated } of matching(phases, (each) => [each.name, each.module], ["Time by phase"])) {
      if (!rows.has(name)) rows.set(name, { name, parts: [] });
      rows.get(name).parts.push([module, GREEN, cpu_ms]);
      if (estimated) rows.get(name).mark = "~";
    }
    return [...rows.values()];
  }, "ms", { isFiltered: true });
}

function timeChangeCharts(modules) {
  const key = [["faster", BLUE], ["slower", VERMILION], ["within noise", GREY]];
  for (const [kind, title] of [["phases", "Time change by phase"], ["kernels", "Time change by kernel"]]) {
    const rows = modules.flatMap((module) => (module.change[kind] ?? []).map((delta) => {
      const colour = delta.change_ms > 0 ? VERMILION : BLUE;
      return {
        name: delta.name,
        place: modules.length > 1 ? module.label : "",
        also: [module.label, delta.target],
        mark: delta.estimated ? "~" : "",
        rank: delta.finding ? 0 : 1,
        detail: `${showExactly(delta.base_ms, "ms")} to ${showExactly(delta.new_ms, "ms")}`,
        parts: [["change", delta.finding ? colour : GREY, delta.change_ms]],
      };
    }));
    addBars(`time-${kind}`, title, () => rows, "ms", { isChange: true, key, first: 10 });
  }
}
