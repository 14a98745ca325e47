// The cards that hold the charts and tables: when they are drawn, and how the focus outlives that.

const MOST_OPENED_BY_FILTER = 12;
// A large diff has thousands of cards. Those after these wait behind a button, or for a filter to find them.
const CARDS_SHOWN = 200;
const ROWS_IN_A_FOLD = 250;
const cards = new Map();

// `draw(width, isOpen)` brings the card up to date, and returns whether it has anything to show.
function addCard(node, draw) {
  const card = { node, draw, id: node.dataset.id, startsOpen: node.open, isOpen: node.open, drawnFor: null, isFilled: true };
  node.querySelector("summary").addEventListener("click", (event) => {
    event.preventDefault();
    if (!getSelection().isCollapsed && event.currentTarget.contains(getSelection().anchorNode)) return;
    go({ [`${card.id}.card`]: node.open ? "closed" : "open" });
  });
  // A browser's own search opens a card without a click.
  node.addEventListener("toggle", () => node.open && !card.isOpen && go({ [`${card.id}.card`]: "open" }));
  cards.set(node, card);
}

// `draw(width)` returns the chart's elements, or null if there is nothing to show.
function addChart(id, title, draw, { wide = false, open = true } = {}) {
  const body = element("div", { id });
  const attributes = { class: wide ? "card wide" : "card", "data-id": id, open: open ? "" : null };
  const node = element("details", attributes, element("summary", {}, element("h2", {}, title)), body);
  byId("charts").append(node);
  addCard(node, (width) => {
    const content = draw(width);
    // What is the same as before stays in place, so that a slider can be dragged.
    if (content !== body.firstChild) fill(body, content);
    return content !== null;
  });
}

// A card is drawn again only if its part of the address changed, so that selected text stays selected.
function drawCards() {
  const width = byId("charts").clientWidth - (innerWidth > 640 ? 34 : 22);
  const isFiltered = filterWords().length > 0;
  const shared = JSON.stringify([width, filterWords(), address.has("constants"), address.has("exact")]);
  const entries = [...address];
  let [filled, isCut] = [0, false];
  for (const card of cards.values()) {
    if (isCut) {
      card.node.toggleAttribute("hidden", true);
      continue;
    }
    const chosen = address.get(`${card.id}.card`);
    const isOpen = chosen ? chosen === "open" : card.startsOpen || (isFiltered && filled < MOST_OPENED_BY_FILTER);
    const inputs = shared + isOpen + JSON.stringify(entries.filter(([key]) => key.startsWith(`${card.id}.`)));
    if (inputs !== card.drawnFor) [card.drawnFor, card.isFilled] = [inputs, card.draw(width, isOpen)];
    if (card.isFilled) filled += 1;
    isCut = filled > CARDS_SHOWN && !address.has("tables");
    card.isOpen = isOpen && card.isFilled;
    card.node.toggleAttribute("hidden", !card.isFilled || isCut);
    card.node.toggleAttribute("open", card.isOpen);
  }
  byId("all-tables").hidden = !isCut;
  return filled;
}

// What can be focused in a card has a `data-key` of the form `kind:which`.
function focusByKey(card, key, options) {
  const keyed = [...card.querySelectorAll("[data-key]")];
  const kind = key.slice(0, key.indexOf(":") + 1);
  const next = keyed.find((each) => each.dataset.key === key) ?? keyed.find((each) => each.dataset.key.startsWith(kind));
  (next ?? keyed.at(-1) ?? card.querySelector("summary")).focus(options);
}

// If `redraw` takes the focused element away, its successor gets the focus, or else the nearest thing.
function keepingFocus(redraw) {
  const focused = document.activeElement;
  const card = focused?.closest(".card");
  const options = { preventScroll: !focused?.matches(":focus-visible") };
  redraw();
  if (!card) return;
  if (card.hidden) byId("filter").focus(options);
  else if (!card.open) card.querySelector("summary").focus(options);
  else if (document.activeElement !== focused) focusByKey(card, focused.dataset.key ?? "", options);
}

function moreButton(id, fold, count) {
  return element("button", {
    type: "button",
    class: "more",
    "data-key": `more:${fold}`,
    "aria-expanded": isUnfolded(id, fold),
    onclick: () => toggleFold(id, fold),
  }, `[${grouped(count)} more]`);
}

// The first few `items`, then a button such as `[22 more]` that opens the next ones beneath it.
function foldedList(id, name, items, first, drawItem, drawFold) {
  const drawn = items.slice(0, items.length === first + 1 ? undefined : first).map(drawItem);
  for (let start = drawn.length; start < items.length; start += ROWS_IN_A_FOLD) {
    const fold = `${name}${start}`;
    drawn.push(drawFold(moreButton(id, fold, items.length - start), items.slice(start)));
    if (!isUnfolded(id, fold)) break;
    drawn.push(items.slice(start, start + ROWS_IN_A_FOLD).map(drawItem));
  }
  return drawn;
}
