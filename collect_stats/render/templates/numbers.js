// Amounts as text, in the same words as the tables.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const percent = (share) => `${100 * share}%`;
const grouped = (value) => String(value).replace(/\B(?=(\d{3})+(?!\d))/g, ",");
const signed = (value, text) => (value > 0 ? `+${text}` : text);

function scaleFor(unit, value) {
  if (unit === "ms") return [1000, " s"];
  if (unit === "us") return Math.abs(value) < 1e3 ? [1, " \u00b5s"] : Math.abs(value) < 1e6 ? [1e3, " ms"] : [1e6, " s"];
  if (unit === "percent") return [1, "%"];
  if (unit === "count" || unit === "ratio") return [1, ""];
  const power = clamp(Math.floor(Math.log2(Math.abs(value) || 1) / 10), 0, 3);
  return [1024 ** power, [" B", " KiB", " MiB", " GiB"][power]];
}

function showExactly(value, unit = "bytes") {
  if (value !== null && unit === "ratio") return String(Number(value.toPrecision(3)));
  return value === null ? "-" : grouped(value) + { bytes: " B", ms: " ms", us: " \u00b5s", count: "" }[unit];
}

function show(value, unit = "bytes") {
  if (value === null || unit === "count" || unit === "ratio" || address.has("exact")) return showExactly(value, unit);
  const [scale, suffix] = scaleFor(unit, value);
  if (unit === "ms") return grouped((value / scale).toFixed(value && Math.abs(value) < 10 ? 3 : 2)) + suffix;
  return (value / scale).toFixed(scale === 1 ? 0 : unit === "us" ? 2 : 1) + suffix;
}

// Round values that cover `low` to `high`, each with its label.
function ticks(low, high, unit, count = 5) {
  const [scale, suffix] = scaleFor(unit, high);
  const rough = Math.max((high - low) / count, { percent: 0.001, ratio: high / 100 || 1e-9 }[unit] ?? 1) / scale;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rough);
  const first = Math.floor(low / scale / step);
  const length = Math.max(Math.ceil(high / scale / step) - first, 1) + 1;
  return Array.from({ length }, (_, index) => {
    const value = (first + index) * step;
    const label = Number(value.toPrecision(12)) + suffix;
    return { value: value * scale, label: unit === "percent" ? signed(value, label) : label };
  });
}
