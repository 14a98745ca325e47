// Names in little room.

// About how wide a character of a label is, in pixels.
const CHARACTER_WIDTH = 7;

// A name may wrap after a separator. A plain number stays with the word before it, as in `x86_64`
// and `layer.3`, but a shape such as `64x32` does not.
const BREAKS = /(?<=[_/$.,=](?![\d\s])|[_/$](?=\d+x)|[)\]](?=\[))/;

// The text, with a chance to wrap at each of those. Words with hyphens stay whole where they can.
function breakable(text) {
  const kept = (piece) => piece.split(/(\S*-\S+)/).map((part, index) => (index % 2 ? element("span", { class: "whole" }, part) : part || null));
  return text.split(BREAKS).map((piece, index) => [index ? element("wbr") : null, piece.includes("-") ? kept(piece) : piece]);
}

// Where its words start. A last number belongs to the word before it, as in `layer.3`.
const wordStarts = (label) => [...label.slice(0, 300).matchAll(/[_./\\ [$]+(?![_./\\ [$]|\d*$)/g)].map((match) => match.index + match[0].length);

// Drops the words that most of the labels start with.
function withoutSharedStart(labels) {
  const starts = labels.map((label) => wordStarts(label).map((place) => label.slice(0, place)));
  const uses = new Map();
  for (const start of starts.flat()) uses.set(start, (uses.get(start) ?? 0) + 1);
  const isShared = (start) => start.length > 6 && uses.get(start) > Math.max(1, labels.length / 2);
  return labels.map((label, index) => {
    const start = starts[index].findLast(isShared);
    return start ? `\u2026${label.slice(start.length)}` : label;
  });
}

function sharedLength(a, b = "") {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length += 1;
  return length;
}

// For labels that are cut off after `rooms` characters: brings forward the word that tells each from
// the one most like it, so that `attention [cuda]` and `attention [rocm]` read `att…cuda]` and `att…rocm]`.
function fitted(labels, rooms) {
  if (labels.every((label, index) => rooms[index] < 1 || label.length <= rooms[index])) return labels;
  const short = withoutSharedStart(labels);
  const sorted = [...new Set(short)].sort();
  const shared = new Map(sorted.map((label, i) => [label, Math.max(sharedLength(label, sorted[i - 1]), sharedLength(label, sorted[i + 1]))]));
  return short.map((label, index) => {
    const room = Math.floor(rooms[index]);
    if (labels[index].length <= room) return labels[index];
    const starts = wordStarts(label);
    const start = starts.findLast((place) => place <= shared.get(label)) ?? 0;
    const end = starts.find((place) => place > shared.get(label)) ?? label.length;
    if (end <= room || start <= 1) return label;
    return `${label.slice(0, Math.max(0, room - (end - start) - 1))}\u2026${label.slice(start)}`.replace("\u2026\u2026", "\u2026");
  });
}
