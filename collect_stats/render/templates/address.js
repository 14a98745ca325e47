// The view is what the address holds after `#`. A control changes the address, and the page follows.
// `filter`, `constants`, `exact`, `tables` and `theme` are the page's; a card's own keys start with its id and a dot.

let address = new URLSearchParams(location.hash.slice(1));
let gestureUnderWay = null;

// A change is a value, a list, or null. One `gesture`, such as typing, is one step for Back.
function go(changes, gesture = null) {
  const next = new URLSearchParams(address);
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    for (const each of [value ?? []].flat()) next.append(key, each);
  }
  next.sort();
  address.sort();
  if (String(next) === String(address)) return;
  if (gesture && gesture === gestureUnderWay) history.replaceState(null, "", `#${next}`);
  else history.pushState(null, "", `#${next}`);
  [address, gestureUnderWay] = [next, gesture];
  refresh();
}

function endGesture() {
  gestureUnderWay = null;
}

function followAddress() {
  address = new URLSearchParams(location.hash.slice(1));
  endGesture();
  refresh();
}

const isUnfolded = (id, fold) => address.getAll(`${id}.more`).includes(fold);

function toggleFold(id, fold) {
  const others = address.getAll(`${id}.more`).filter((each) => each !== fold);
  go({ [`${id}.more`]: isUnfolded(id, fold) ? others : [...others, fold] });
}
