// A chart of bars, longest first. Names wrap, so that no two look alike.

const rowWords = ({ name, place, also = [] }) => [name, place, ...also];

// `itemsOf()` gives what is drawn, and `describe(item)` a row {name, place, also, detail, mark, text, parts}.
// All but `name` and `parts`, which are [name, colour, value], are optional. `place` stands beneath the name,
// `also` is more for the filter to match, and `detail` more for the tooltip. `mark` goes before the amount,
// and `text` replaces it. A negative value points left. A lower `rank` of an item comes first whatever its length.
// Where there are thousands of items, `totalOf` and `textsOf` spare describing those that are out of sight.
// `isFiltered` says that `itemsOf` has applied the filter, and `also` is more that finds the whole chart.
function addBars(id, title, itemsOf, unit, options = {}) {
  const { wide = false, isChange = false, key = [], first = 15, describe = (item) => item, isFiltered = false, also = [] } = options;
  const { totalOf = (item) => sum(describe(item).parts.map(([, , value]) => value)) } = options;
  const amount = (value, shown) => (isChange ? signed(value, shown(value, unit)) : shown(value, unit));
  const { textsOf = (item) => rowWords(describe(item)) } = options;
  let [items, ranked] = [null, null];

  addChart(id, title, () => {
    const current = itemsOf();
    if (current !== items) {
      items = current;
      ranked = items
        .map((item) => ({ item, rank: item.rank ?? 0, total: totalOf(item) }))
        .sort((a, b) => a.rank - b.rank || Math.abs(b.total) - Math.abs(a.total));
    }
    const bars = isFiltered ? ranked : matching(ranked, ({ item }) => textsOf(item), [title, ...also]);
    if (!bars.length) return null;
    const totals = bars.map(({ total }) => total);
    const left = Math.max(0, -smallest(totals));
    const span = left + Math.max(0, largest(totals)) || 1;
    const colours = new Set();

    function drawBar({ item, total }) {
      const row = describe(item);
      for (const [, colour] of row.parts) colours.add(colour);
      const tip = (lines) => [...lines, row.detail].filter(Boolean).join("\n");
      const pieces = row.parts.map(([name, background, value]) => element("i", {
        title: tip([`${name}: ${row.text ?? amount(value, showExactly)}`]),
        style: { background, width: percent(Math.abs(value) / span), "min-width": value ? "1px" : "0" },
      }));
      const indent = element("span", { style: { width: percent((left + Math.min(total, 0)) / span) } });
      return element("div", { class: "bar" },
        element("span", { title: tip([ALIASES.get(row.name) ?? row.name]) }, element("span", { class: "name" }, breakable(row.name)), small(row.place && breakable(row.place))),
        element("span", { class: "track" }, indent, pieces),
        element("span", { class: "number" }, row.text ?? (row.mark ?? "") + amount(total, show)));
    }

    const drawFold = (button) => element("div", { class: "bar" }, element("span", {}, button));
    const drawn = foldedList(id, "", bars, first, drawBar, drawFold);
    return [legend(key.filter(([, colour]) => colours.has(colour))), element("div", { class: "bars" }, drawn)];
  }, { wide });
}
