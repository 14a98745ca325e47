// Sorting, filtering and the theme, and the first drawing of the charts.

const SCALES = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

function amountOf(cell) {
  const match = /([-+]?\d[\d,]*\.?\d*) ?(\w*)/.exec(cell?.textContent ?? "");
  return match ? Number(match[1].replaceAll(",", "")) * (SCALES[match[2]] ?? 1) : null;
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const numeric = header.classList.contains("number");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, key: numeric ? amountOf(cell) : (cell?.textContent ?? "") };
  });
  keyed.sort((a, b) => {
    if (a.key === null || b.key === null) return (a.key === null) - (b.key === null);
    const order = numeric ? a.key - b.key : a.key.localeCompare(b.key, "en", { numeric: true });
    return descending ? -order : order;
  });
  for (const { row } of keyed) body.append(row);
}

// A row stays if it, a row above it in the tree, its table's title, or a row below it matches.
function filterTable(section) {
  const rows = [...section.querySelector("tbody").rows];
  const has = (node) => wanted(node.textContent);
  const whole = has(section.querySelector("summary"));
  const path = [];
  for (const row of rows) {
    path.length = Number(row.dataset.depth);
    const matches = whole || path.at(-1)?.matches || has(row.cells[0]);
    path.push({ row, matches });
    row.hidden = true;
    if (matches) path.forEach((step) => (step.row.hidden = false));
  }
  section.hidden = rows.every((row) => row.hidden);
}

for (const table of document.querySelectorAll("table")) {
  if ([...table.tBodies[0].rows].some((row) => row.dataset.depth !== "0")) continue;
  for (const header of table.tHead.rows[0].cells) {
    header.tabIndex = 0;
    header.addEventListener("click", () => sortBy(header));
    header.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(header));
  }
}

byId("filter").addEventListener("input", () => {
  document.querySelectorAll("details.card").forEach(filterTable);
  drawCharts();
});
byId("hide-constants").addEventListener("change", drawCharts);

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (drawnWidth !== innerWidth) drawCharts();
  drawnWidth = innerWidth;
});

const system = matchMedia("(prefers-color-scheme: dark)");
const setTheme = (dark) => (document.documentElement.dataset.theme = dark ? "dark" : "light");
system.addEventListener("change", () => setTheme(system.matches));
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
setTheme(system.matches);
drawCharts();
