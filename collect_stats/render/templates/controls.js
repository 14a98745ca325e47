// Starts the page, and keeps the controls at its top in step with the address.

const CHARTS = {
  report: reportCharts,
  verdicts: verdictCharts,
  diff: diffCharts,
  history: historyCharts,
  timeline: timelineCharts,
  profile: profileCharts,
  budgets: budgetCharts,
  time_change: timeChangeCharts,
  trials: trialsCharts,
  sweep: sweepCharts,
};
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (address.has("theme") ? address.get("theme") === "dark" : systemIsDark.matches);

function refresh() {
  const text = address.get("filter") ?? "";
  if (byId("filter").value !== text) byId("filter").value = text;
  byId("hide-constants").checked = address.has("constants");
  byId("exact").checked = address.has("exact");
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  keepingFocus(() => {
    const isEmpty = drawCards() === 0 && filterWords().length > 0;
    const hint = address.has("constants") ? " Constants are hidden." : "";
    byId("status").textContent = isEmpty ? `Nothing matches \u201c${text.trim()}\u201d.${hint}` : "";
  });
}

function start() {
  byId("filter").addEventListener("input", ({ target }) => go({ filter: target.value || null }, "typing"));
  byId("filter").addEventListener("change", endGesture);
  byId("hide-constants").addEventListener("change", ({ target }) => go({ constants: target.checked ? "hidden" : null }));
  byId("exact").addEventListener("change", ({ target }) => go({ exact: target.checked ? "yes" : null }));
  byId("theme").addEventListener("click", () => go({ theme: isDark() ? "light" : "dark" }));
  byId("all-tables").addEventListener("click", () => {
    const last = [...cards.keys()].findLast((node) => !node.hidden);
    go({ tables: "all" });
    last.querySelector("summary").focus();
  });
  systemIsDark.addEventListener("change", refresh);
  addEventListener("resize", refresh);
  addEventListener("popstate", followAddress);
  addEventListener("pageshow", followAddress);

  for (const node of document.querySelectorAll("main > :is(.card, #charts)")) {
    if (node.id !== "charts") addTable(node);
    else for (const [kind, data] of Object.entries(DATA.charts)) CHARTS[kind](data);
  }
  document.querySelector("nav").hidden = false;
  refresh();
}

// The cards stay out of sight until they are drawn, so that the page is laid out once.
document.documentElement.classList.add("starting");
addEventListener("DOMContentLoaded", start);
addEventListener("DOMContentLoaded", () => document.documentElement.classList.remove("starting"));
