// What the filter matches: each of its words must occur somewhere, in any order and any case.

const ALIASES = new Map(Object.entries(DATA.aliases));

const filterWords = () => (address.get("filter") ?? "").toLowerCase().split(/\s+/).filter(Boolean);

// A short label also answers to its full name, a metric to its key, and a commit to its whole hash.
const searchable = (texts) => texts.map((text) => `${text ?? ""}\n${ALIASES.get(text) ?? ""}`).join("\n").toLowerCase();

// The `words` that none of `texts` has.
function wordsLeft(words, texts) {
  if (!words.length) return words;
  const text = searchable(texts);
  return words.filter((word) => !text.includes(word));
}

// The `headings` over all the items count only if no item matches by itself. So `time` finds the
// module `timenet` where there is one, and otherwise the whole chart of compile times.
function matching(items, textsOf, headings = []) {
  const having = (words) => items.filter((item) => !wordsLeft(words, textsOf(item)).length);
  const words = filterWords();
  if (!words.length) return items;
  const found = having(words);
  return found.length ? found : having(wordsLeft(words, headings));
}
