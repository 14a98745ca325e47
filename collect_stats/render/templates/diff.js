// The charts of a diff: the metrics that went past a limit, then the bytes behind them.

const VERDICTS = [["regressed", VERMILION], ["too noisy to judge", GREY], ["improved", BLUE]];

// A change is {module, metric, unit, verdict, amount, percent, percent_text}. Regressions come first, however small.
function verdictCharts({ changes, is_alone }) {
  const longest = Math.max(1, largest(changes.map((change) => Math.abs(change.percent ?? 0))));

  function describe(change) {
    const amount = signed(change.amount, show(change.amount, change.unit));
    return {
      name: change.metric,
      place: is_alone ? "" : change.module,
      text: change.percent === null ? amount : `${change.percent_text} (${amount})`,
      parts: [[change.verdict, VERDICTS[change.rank][1], totalOf(change)]],
    };
  }

  const rankOf = (change) => VERDICTS.findIndex(([verdict]) => verdict === change.verdict);
  const ranked = changes.map((change) => ({ ...change, rank: rankOf(change) }));
  // Growth from nothing has no percentage, and gets the longest bar.
  const totalOf = (change) => change.percent ?? longest;
  const textsOf = (change) => [change.metric, change.module, change.verdict];
  addBars("verdicts", "Metrics that regressed or improved", () => ranked, "count", { wide: true, key: VERDICTS, describe, totalOf, textsOf });
}

// A change is [name, place, base bytes, new bytes, remark, whether both are exact, more for the filter].
function diffCharts(changesByNoun) {
  const totalOf = ([, , before, after]) => (after ?? 0) - (before ?? 0);
  const textsOf = (change) => [change[0], change[1], change[4], ...change[6]];

  function describe(change) {
    const [name, place, before, after, remark, exact, also] = change;
    return {
      name,
      place: [place, remark].filter(Boolean).join(", "),
      also,
      mark: exact ? "" : "about ",
      detail: `${showExactly(before)} to ${showExactly(after)}`,
      parts: [["change", totalOf(change) > 0 ? VERMILION : BLUE, totalOf(change)]],
    };
  }

  const options = { wide: true, isChange: true, key: [["shrank", BLUE], ["grew", VERMILION]], describe, totalOf, textsOf };
  for (const [noun, changes] of Object.entries(changesByNoun)) {
    addBars(`${noun}s`, `Size change by ${noun}`, () => changes, "bytes", options);
  }
}
