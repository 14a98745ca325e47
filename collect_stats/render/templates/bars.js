// A chart of bars, longest first. Names wrap, so that no two look alike.

// `rowsOf()` gives rows {name, place, also, detail, mark, text, rank, parts: [[name, colour, value]]}.
// All but `name` and `parts` are optional. `place` stands beneath the name, `also` is more for the filter
// to match, and `detail()` more for the tooltip. `mark` goes before the amount, and `text` replaces it.
// A lower `rank` comes first whatever its length. A negative value points left.
function addBars(id, title, rowsOf, unit, { wide = false, isChange = false, key = [], first = 15 } = {}) {
  const amount = (value, shown) => (isChange ? signed(value, shown(value, unit)) : shown(value, unit));

  addChart(id, title, () => {
    const rows = matching(rowsOf(), (row) => [row.name, row.place, ...(row.also ?? [])], [title])
      .map((row) => ({ row, total: sum(row.parts.map(([, , value]) => value)) }))
      .sort((a, b) => (a.row.rank ?? 0) - (b.row.rank ?? 0) || Math.abs(b.total) - Math.abs(a.total));
    if (!rows.length) return null;
    const left = Math.max(0, -smallest(rows.map(({ total }) => total)));
    const span = left + Math.max(0, largest(rows.map(({ total }) => total))) || 1;

    function drawBar({ row, total }) {
      const tip = (lines) => [...lines, row.detail?.()].filter(Boolean).join("\n");
      const pieces = row.parts.map(([name, background, value]) => element("i", {
        title: tip([`${name}: ${row.text ?? amount(value, showExactly)}`]),
        style: { background, width: percent(Math.abs(value) / span), "min-width": value ? "1px" : "0" },
      }));
      const indent = element("span", { style: { width: percent((left + Math.min(total, 0)) / span) } });
      return element("div", { class: "bar" },
        element("span", { title: tip([ALIASES.get(row.name) ?? row.name]) }, element("span", { class: "name" }, breakable(row.name)), small(row.place)),
        element("span", { class: "track" }, indent, pieces),
        element("span", { class: "number" }, row.text ?? (row.mark ?? "") + amount(total, show)));
    }

    const drawFold = (button) => element("div", { class: "bar" }, element("span", {}, button));
    const colours = new Set(rows.flatMap(({ row }) => row.parts.map(([, colour]) => colour)));
    return [
      legend(key.filter(([, colour]) => colours.has(colour))),
      element("div", { class: "bars" }, foldedList(id, "", rows, first, drawBar, drawFold)),
    ];
  }, { wide });
}
