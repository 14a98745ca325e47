// Sorts, filters and unfolds the tables. They are whole in the HTML, and can be read without scripts.

// Rows {node, children, fold}. A `[22 more]` row's `fold` is a template with the rows that it stands for.
function rowTree(nodes) {
  const top = [];
  const path = [];
  for (const node of nodes) {
    const row = { node, depth: Number(node.dataset.depth), children: [], fold: node.querySelector("template") };
    while (path.length && path.at(-1).depth >= row.depth) path.pop();
    (path.at(-1)?.children ?? top).push(row);
    path.push(row);
  }
  return top;
}

// The template's comment is rows as `table.html` wrote them, with their names escaped.
function foldedRows(row) {
  if (!row.folded) {
    row.fold.innerHTML = row.fold.content.firstChild.data;
    row.folded = rowTree([...row.fold.content.children]);
  }
  return row.folded;
}

const unfolded = (rows) => rows.flatMap((row) => (row.fold ? unfolded(foldedRows(row)) : row));

// Amounts are left out, so that `layer 3` does not find every size with a 3 in it.
function rowTexts(row) {
  const cells = [...row.node.cells].filter((cell) => !cell.dataset.value);
  return (row.texts ??= cells.flatMap((cell) => [...cell.childNodes].map((part) => part.textContent)));
}

function sortKey(cell) {
  if (cell.dataset.value) return Number(cell.dataset.value);
  const text = cell.textContent;
  if (!cell.classList.contains("number")) return text || null;
  const number = parseFloat(text.replaceAll(",", ""));
  return Number.isNaN(number) ? null : number;
}

// Unknown values come last in either direction, and totals after them.
function sortedRows(rows, { column, descending }) {
  const byName = new Intl.Collator("en", { numeric: true });
  const isTotal = (row) => row.node.classList.contains("total");
  const keyed = rows.filter((row) => !isTotal(row)).map((row) => ({ row, key: sortKey(row.node.cells[column]) }));
  keyed.sort((a, b) => {
    if (a.key === null || b.key === null) return (a.key === null) - (b.key === null);
    const order = typeof a.key === "number" ? a.key - b.key : byName.compare(a.key, b.key);
    return descending ? -order : order;
  });
  return [...keyed.map(({ row }) => row), ...rows.filter(isTotal)];
}

// A row is shown if it and the rows above it in the tree have all the `words`, or for the sake of one below it.
function shownRows(id, rows, words, sort) {
  let listed = sort || words.length ? unfolded(rows) : rows;
  if (sort) listed = sortedRows(listed, sort);
  return listed.flatMap((row) => {
    if (row.fold) {
      const button = row.node.querySelector(".more");
      const isOpen = isUnfolded(id, button.value);
      button.setAttribute("aria-expanded", isOpen);
      return [row.node, ...(isOpen ? shownRows(id, foldedRows(row), words, sort) : [])];
    }
    const left = words.length ? wordsLeft(words, rowTexts(row)) : words;
    const below = shownRows(id, row.children, left, sort);
    return left.length && !below.length ? [] : [row.node, ...below];
  });
}

function showAmounts(body) {
  for (const cell of body.querySelectorAll("td[title]")) {
    cell.dataset.rounded ??= cell.textContent;
    cell.textContent = address.has("exact") ? cell.title : cell.dataset.rounded;
  }
}

// A row's further details open when the filter's words are among them.
function openMatchingDetails(body) {
  const words = filterWords();
  for (const details of body.querySelectorAll("details")) {
    details.open = wordsLeft(words, [details.textContent]).length < words.length;
  }
}

function addTable(card) {
  const { id, constants } = card.dataset;
  const [title, note] = card.querySelector("summary").children;
  const headers = [...card.querySelectorAll("th")];
  const body = card.querySelector("tbody");
  let rows = null;

  function chosenSort() {
    const column = headers.findIndex((header) => header.textContent === address.get(`${id}.sort`));
    return column < 0 ? null : { column, descending: address.get(`${id}.order`) === "descending" };
  }

  // Largest first or A to Z, then the reverse, then the table's own order again.
  function sortBy(header) {
    const [first, second] = header.classList.contains("number") ? ["descending", "ascending"] : ["ascending", "descending"];
    const now = header.getAttribute("aria-sort");
    if (now === second) go({ [`${id}.sort`]: null, [`${id}.order`]: null });
    else go({ [`${id}.sort`]: header.textContent, [`${id}.order`]: now ? second : first });
  }

  card.addEventListener("click", ({ target }) => {
    if (target.closest("th")) sortBy(target.closest("th"));
    else if (target.matches(".more")) toggleFold(id, target.value);
  });

  // Sticky cells slow the opening of a page, so they wait until they are needed.
  card.querySelector(".scroll").addEventListener("scroll", ({ target }) => target.classList.add("scrolled"));

  addCard(card, () => {
    if (constants && constants !== (address.has("constants") ? "hidden" : "shown")) return false;
    const sort = chosenSort();
    const isAsWritten = !sort && !filterWords().length && !address.has("exact") && !address.has(`${id}.more`);
    if (isAsWritten && !rows) return true;
    rows ??= rowTree([...body.rows]);
    for (const header of headers) header.removeAttribute("aria-sort");
    if (sort) headers[sort.column].setAttribute("aria-sort", sort.descending ? "descending" : "ascending");

    let words = wordsLeft(filterWords(), [title.textContent, title.title]);
    let shown = shownRows(id, rows, words, sort);
    if (!shown.length) {
      words = wordsLeft(words, headers.map((header) => header.textContent));
      shown = shownRows(id, rows, words, sort);
    }
    showAmounts(fill(body, shown));
    openMatchingDetails(body);
    note.textContent = words.length ? `filtered to ${grouped(shown.length)} ${shown.length === 1 ? "row" : "rows"}` : "";
    return shown.length > 0;
  });
}
