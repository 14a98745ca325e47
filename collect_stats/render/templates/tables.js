// Sorts, filters and unfolds the tables. They are whole in the HTML, and can be read without scripts.

// A filter's first matches. Laying out thousands of rows would hold up the typing.
const MATCHES_SHOWN = 100;
// A shorter name always has room.
const SHORTEST_WRAPPED = 16;

const ESCAPES = { "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&amp;": "&" };

// A row is {node, texts, depth, children, fold}. A `[22 more]` row's `fold` is a template with the rows
// that it stands for. Amounts are not among the `texts`, so that `layer 3` does not find every size with a 3 in it.
function rowTree(rows) {
  const top = [];
  const path = [];
  for (const row of rows) {
    while (path.length && path.at(-1).depth >= row.depth) path.pop();
    (path.at(-1)?.children ?? top).push(row);
    path.push(row);
  }
  return top;
}

function writtenRow(node) {
  const texts = [];
  const fold = node.querySelector("template");
  for (let cell = fold ? null : node.firstChild; cell; cell = cell.nextSibling) {
    if (cell.hasAttribute("data-value")) continue;
    for (let part = cell.firstChild; part; part = part.nextSibling) texts.push(part.textContent);
  }
  return { node, texts, depth: Number(node.getAttribute("data-depth")), children: [], fold };
}

// A row as `table.html` wrote it, with its names escaped. It becomes elements only once it is shown or sorted.
function foldedRow(html) {
  const texts = html.replace(/ data-value=[^>]*>[^<]*/g, ">").split(/(?:<[^>]*>)+/);
  let node = null;
  return {
    get node() {
      return (node ??= Object.assign(element("template"), { innerHTML: html }).content.firstElementChild);
    },
    texts: html.includes("&") ? texts.map((text) => text.replace(/&[#\w]+;/g, (escape) => ESCAPES[escape])) : texts,
    depth: parseInt(html.match(/data-depth="(\d+)/)[1]),
    children: [],
  };
}

const foldedRows = (row) => (row.folded ??= rowTree(row.fold.content.firstChild.data.split("</tr>").slice(0, -1).map(foldedRow)));
const unfolded = (rows) => rows.flatMap((row) => (row.fold ? unfolded(foldedRows(row)) : row));

function hasMatch(rows, words) {
  return rows.some((row) => {
    if (row.fold) return hasMatch(foldedRows(row), words);
    const left = wordsLeft(words, row.texts);
    return !left.length || hasMatch(row.children, left);
  });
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
      const isOpen = isUnfolded(id, row.fold.parentElement.dataset.fold);
      row.fold.parentElement.open = isOpen;
      return [row, ...(isOpen ? shownRows(id, foldedRows(row), words, sort) : [])];
    }
    const left = words.length ? wordsLeft(words, row.texts) : words;
    const below = shownRows(id, row.children, left, sort);
    return left.length && !below.length ? [] : [row, ...below];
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
  for (const details of body.querySelectorAll("details:not(.fold)")) {
    details.open = wordsLeft(words, [details.textContent]).length < words.length;
  }
}

function wrapNames(body) {
  for (const name of body.querySelectorAll("td > span, td > div > small")) {
    if (!name.firstElementChild && name.textContent.length >= SHORTEST_WRAPPED) fill(name, breakable(name.textContent));
  }
}

const headersOf = (card) => [...card.querySelectorAll("th")];

function addTable(card) {
  const { id, constants } = card.dataset;
  const [title, note] = card.querySelector("summary").children;
  const headers = headersOf(card);
  const body = card.querySelector("tbody");
  let [rows, text, titles] = [null, null, null];
  const allRows = () => (rows ??= rowTree([...body.rows].map(writtenRow)));

  // Hide constants swaps a table for its twin. If that lacks the column, its overall size stands in.
  function chosenSort() {
    const wanted = address.get(`${id}.sort`);
    if (wanted === null) return null;
    const isWanted = (header) => header.textContent === wanted;
    const twins = [...cards.values()].filter((each) => each.id === id).flatMap((each) => headersOf(each.node));
    if (!twins.some(isWanted)) return null;
    const header = headers.find(isWanted) ?? headers.find((each) => each.matches(".number"));
    return { column: headers.indexOf(header), descending: address.get(`${id}.order`) === "descending" };
  }

  // Largest first or A to Z, then the reverse, then the table's own order again.
  function sortBy(header) {
    const [first, second] = header.classList.contains("number") ? ["descending", "ascending"] : ["ascending", "descending"];
    const now = header.getAttribute("aria-sort");
    if (now === second) go({ [`${id}.sort`]: null, [`${id}.order`]: null });
    else go({ [`${id}.sort`]: header.textContent, [`${id}.order`]: now ? second : first });
  }

  card.addEventListener("click", (event) => {
    if (event.target.closest("th")) sortBy(event.target.closest("th"));
    else if (event.target.matches(".fold > summary")) {
      event.preventDefault();
      toggleFold(id, event.target.parentElement.dataset.fold);
    }
  });

  // Sticky cells slow the opening of a page, so they wait until they are needed.
  card.querySelector(".scroll").addEventListener("scroll", ({ target }) => target.classList.add("scrolled"));

  // Whether the filter leaves anything. A large diff asks this of thousands of closed tables.
  function isFound() {
    if (!filterWords().length) return true;
    titles ??= [title.textContent, title.title, ...headers.map((header) => header.textContent)];
    const words = wordsLeft(filterWords(), titles);
    if (!words.length) return true;
    text ??= body.textContent;
    if (!words.every((word) => mayHave(text, word))) return false;
    for (const name of body.getElementsByTagName("span")) {
      if (!wordsLeft(words, [name.textContent]).length) return true;
    }
    return hasMatch(allRows(), words);
  }

  function drawRows(sort) {
    text ??= body.textContent;
    let words = wordsLeft(filterWords(), [title.textContent, title.title]);
    const byColumn = hasMatch(allRows(), words) ? [] : words;
    const lacking = headers.map((header) => wordsLeft(byColumn, [header.textContent]).length);
    for (const [column, header] of headers.entries()) {
      header.classList.toggle("found", lacking[column] === smallest(lacking) && lacking[column] < byColumn.length);
      if (column === sort?.column) header.setAttribute("aria-sort", sort.descending ? "descending" : "ascending");
      else header.removeAttribute("aria-sort");
    }
    if (byColumn.length) words = wordsLeft(words, headers.map((header) => header.textContent));
    const shown = shownRows(id, rows, words, sort);
    const nodeOf = (row) => row.node;
    const drawFold = (button) => element("tr", {}, element("td", { colspan: headers.length }, button));
    fill(body, filterWords().length ? foldedList(id, "found", shown, MATCHES_SHOWN, nodeOf, drawFold) : shown.map(nodeOf));
    showAmounts(body);
    openMatchingDetails(body);
    if (words.length) note.textContent = `filtered to ${grouped(shown.length)} ${shown.length === 1 ? "row" : "rows"}`;
  }

  addCard(card, (width, isOpen) => {
    if (constants && constants !== (address.has("constants") ? "hidden" : "shown")) return false;
    if (note.firstChild) fill(note);
    if (!isFound()) return false;
    if (!isOpen) return true;
    const sort = chosenSort();
    if (rows || sort || filterWords().length || address.has("exact") || address.has(`${id}.more`)) drawRows(sort);
    wrapNames(body);
    return true;
  });
}
