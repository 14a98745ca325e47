// How much of each limit is used. A use is {module, metric, share, is_over, text}.

function budgetCharts(uses) {
  const key = [["over budget", VERMILION], ["within budget", BLUE]];
  const rows = uses.map(({ module, metric, share, is_over, text }) => {
    const [verdict, colour] = key[is_over ? 0 : 1];
    return { name: module, place: metric, also: [verdict], text, parts: [[verdict, colour, share]] };
  });
  addBars("budgets", "Closest to their limits, or furthest over", () => rows, "count", { wide: true, key, first: 10 });
}
