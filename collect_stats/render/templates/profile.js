// The charts of profiles, and of the change between two.

function profileCharts(all) {
  const where = (module) => (all.length > 1 ? `\nin ${module.name}` : "");
  const kernels = all.flatMap((module) => module.kernels
    .filter((kernel) => wanted(module.name) || wanted(kernel.name))
    .map((kernel) => ({
      name: kernel.name,
      label: all.length > 1 ? `${module.label}: ${kernel.name}` : kernel.name,
      detail: `\n${show(kernel.bytes)} ${kernel.source}${where(module)}`,
      parts: [[kernel.estimated ? "estimated time" : "time", kernel.estimated ? SKY : BLUE, kernel.cpu_ms]],
    })));
  if (all.some((module) => module.kernels.length)) {
    const estimates = all.some((module) => module.kernels.some((kernel) => kernel.estimated));
    const key = estimates ? [["measured", BLUE], ["estimated", SKY]] : [];
    drawBars("slowest-kernels", "Slowest kernels", kernels, "ms", { wide: true, key });
  }

  const phases = new Map();
  for (const module of all) {
    for (const { name, cpu_ms } of module.phases) {
      if (wanted(module.name) || wanted(name)) phases.set(name, (phases.get(name) ?? 0) + cpu_ms);
    }
  }
  const rows = [...phases].map(([name, time]) => ({ name, parts: [["time", GREEN, time]] }));
  if (all.some((module) => module.phases.length)) drawBars("phases", "Phases", rows, "ms", { wide: true });
}

function timeChangeCharts(all) {
  const key = [["faster", BLUE], ["slower", VERMILION], ["within noise", GREY]];
  for (const [kind, title] of [["phases", "Time by phase"], ["kernels", "Time by kernel"]]) {
    const rows = all.flatMap((module) => (module.change[kind] ?? [])
      .filter((delta) => wanted(module.name) || wanted(delta.name))
      .map((delta) => {
        const colour = delta.change_ms > 0 ? VERMILION : BLUE;
        return {
          name: delta.name,
          label: all.length > 1 ? `${module.label}: ${delta.name}` : delta.name,
          detail: `\n${show(delta.base_ms, "ms")} to ${show(delta.new_ms, "ms")}\nin ${module.name}`,
          parts: [[delta.estimated ? "estimated change" : "change", delta.finding ? colour : GREY, delta.change_ms]],
        };
      }));
    const options = { wide: true, signed: true, key };
    if (all.some((module) => module.change[kind])) drawBars(`time-${kind}`, title, rows, "ms", options);
  }
}
