// Sorting, filtering and the theme. Charts redraw on the "redraw" event.
(() => {
  "use strict";
  const SCALES = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };
  const filter = document.getElementById("filter");
  const redraw = () => document.dispatchEvent(new Event("redraw"));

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
  function filterTable(card, wanted) {
    const rows = [...card.querySelector("tbody").rows];
    const has = (node) => node.textContent.toLowerCase().includes(wanted);
    const whole = has(card.querySelector("summary"));
    const path = [];
    for (const row of rows) {
      path.length = Number(row.dataset.depth);
      const matches = whole || path.at(-1)?.matches || has(row.cells[0]);
      path.push({ row, matches });
      row.hidden = true;
      if (matches) path.forEach((step) => (step.row.hidden = false));
    }
    card.hidden = rows.every((row) => row.hidden);
  }

  for (const table of document.querySelectorAll("table")) {
    if ([...table.tBodies[0].rows].some((row) => row.dataset.depth !== "0")) continue;
    for (const header of table.tHead.rows[0].cells) {
      header.tabIndex = 0;
      header.addEventListener("click", () => sortBy(header));
      header.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(header));
    }
  }

  let pending;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const card of document.querySelectorAll("details.card")) filterTable(card, wanted);
    clearTimeout(pending);
    pending = setTimeout(redraw, 200);
  });
  document.getElementById("hide-constants").addEventListener("change", redraw);

  const system = matchMedia("(prefers-color-scheme: dark)");
  function setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    redraw();
  }
  system.addEventListener("change", () => setTheme(system.matches));
  document.getElementById("theme").addEventListener("click", () => {
    setTheme(document.documentElement.dataset.theme !== "dark");
  });
  setTheme(system.matches);
})();
