// What the filter matches: each of its words must occur somewhere, in any order and any case.

// A short label also answers to its full name, a metric to its key, and a commit to its whole hash.
const ALIASES = new Map(Object.entries(DATA.aliases));
// These components are not found inside other words, such as `llvm` and `vmfb`.
const WHOLE_WORDS = ["vm", "const"];

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function remembered(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}

const wordsOf = remembered((text) => text.toLowerCase().split(/\s+/).filter(Boolean));
const filterWords = () => wordsOf(address.get("filter") ?? "");
const patternOf = remembered((word) => new RegExp(WHOLE_WORDS.includes(word) ? `(?<![a-z])${word}(?![a-z])` : literal(word), "i"));
const aliasedBy = remembered((word) => new Set([...ALIASES.keys()].filter((text) => patternOf(word).test(ALIASES.get(text)))));
const finderOf = remembered((word) => {
  const [pattern, aliased] = [patternOf(word), aliasedBy(word)];
  return (text) => text && (pattern.test(text) || aliased.has(text));
});
const traceOf = remembered((word) => new RegExp([word, ...aliasedBy(word)].map(literal).join("|"), "i"));

// The `words` that none of `texts` has.
const wordsLeft = (words, texts) => words.filter((word) => !texts.some(finderOf(word)));

// False only if none of the texts that were run together in `text` has the word. It spares a closer look.
const mayHave = (text, word) => traceOf(word).test(text);

// The `headings` over all the items count only if no item matches by itself. So `time` finds the
// module `timenet` where there is one, and otherwise the whole chart of compile times.
function matching(items, textsOf, headings = []) {
  const having = (words) => (words.length ? items.filter((item) => !wordsLeft(words, textsOf(item)).length) : items);
  const words = filterWords();
  const [found, rest] = [having(words), wordsLeft(words, headings)];
  return found.length || rest.length === words.length ? found : having(rest);
}
