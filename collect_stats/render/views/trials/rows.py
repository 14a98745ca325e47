"""The table of trials, and the words for a change, which `compare` and `tune` share."""

import shlex
from collections.abc import Iterator, Sequence

from collect_stats.model.diff import MetricChange
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import followed, show, show_change
from collect_stats.model.trials import Cause, Trial, Trials
from collect_stats.render.document import Code, Column, Table, TableRow, Tone

_HEADINGS = {
    "shipped_bytes": "shipped",
    "total_dispatch_component_bytes": "code",
    "loaded_peak_bytes": "RAM",
    "cpu_ms": "compile",
}
_VERBS = {
    "over budget": ("is over budget", "are over budget"),
    "wrong": ("is wrong", "are wrong"),
    "does not run": ("does not run", "do not run"),
    "does not compile": ("does not compile", "do not compile"),
}
_TIMES = {"us": ("quicker", "slower"), "ms": ("quicker to compile", "slower to compile")}


def groups_of(found: Trials) -> list[list[Trial]]:
    return [*grouped((each.group, each) for each in found.trials).values()]


def is_sweep(found: Trials) -> bool:
    return len({each.compiler for each in found.trials}) > 1


def title_of(trials: Sequence[Trial]) -> str:
    models = dict.fromkeys(each.model for each in trials)
    return f"{', '.join(models)} for {trials[0].target}"


def metric_title(key: str) -> str:
    """Beside a latency, which is CPU time too, the compiler's must say whose it is."""
    return f"compile {METRICS[key].title}" if key in ("cpu_ms", "wall_ms") else METRICS[key].title


def label_of(trial: Trial, best: Trial | None) -> str:
    return "best" if trial == best and trial.flags else trial.name


def trials_table(
    title: str, trials: Sequence[Trial], metrics: Sequence[str], best: Trial | None = None
) -> Table:
    size, ram, latency, compile_time = metrics
    keys = [size, ram, latency, "max_error", compile_time]
    keys = [key for key in keys if any(t.metrics.get(key) is not None for t in trials)]
    titles = {"max_error": "error"} | _HEADINGS
    columns = [Column(titles.get(key, METRICS[key].title)) for key in keys]
    cells = [_cells(trials, key) for key in keys]
    # A sweep has the same flags under each compiler. They are spelled out once.
    first_with = {each.flags: each for each in reversed(trials)}
    rows = [
        TableRow(
            label_of(each, best),
            [column[at] for column in cells],
            tone=_tone(each, best),
            details=[*_details(each, with_flags=each is first_with[each.flags])],
            further_details=[*_further_details(each, keys)],
        )
        for at, each in enumerate(trials)
    ]
    marks = [cell for row in rows for cell in row.cells]
    footnote = "~ marks a change that may be noise." if any("~" in m for m in marks) else ""
    return Table(title, "variant", columns, rows, footnote=footnote)


def _cells(trials: Sequence[Trial], key: str) -> list[str]:
    """A column: each value, and after it its change."""
    metric, values = METRICS[key], [each.metrics.get(key) for each in trials]
    if metric.unit == "ratio":
        return [f"{v:.0e}".replace("e-0", "e-") if v else show(v, metric.unit) for v in values]
    changes = [short_change(each.changes.get(key), metric.noisy) for each in trials]
    width = max(map(len, changes))
    return [
        followed(show(value, metric.unit), f" {change:>{width}}" if width else "")
        for value, change in zip(values, changes, strict=True)
    ]


def short_change(change: MetricChange | None, is_noisy: bool) -> str:
    if change is None or (percent := change.percent) is None:
        return ""
    if not change.change:
        return "="
    if is_noisy and not is_sure(change):
        return "~"
    if percent >= 99.5:
        return f"{percent / 100 + 1:.1f}x" if percent < 895 else f"{percent / 100 + 1:.0f}x"
    if abs(percent) < 0.05:
        return "+<0.1%" if percent > 0 else "-<0.1%"
    return f"{percent:+.{0 if abs(percent) >= 0.95 else 1}f}%"


def is_sure(change: MetricChange) -> bool:
    """Whether a noisy metric's change is past its noise."""
    if change.interval_percent:
        low, high = change.interval_percent
        return low > 0 or high < 0
    return change.verdict in ("regressed", "improved")


def _tone(trial: Trial, best: Trial | None) -> Tone | None:
    if trial.status != "ok":
        return "unsure" if trial.works else "bad"
    return "good" if trial == best else None


def _details(trial: Trial, *, with_flags: bool) -> Iterator[str]:
    if trial.flags and with_flags:
        yield Code(shlex.join(trial.flags))
    facts = [f"the same bytes as {trial.same_as}"] if trial.same_as else []
    if trial.status != "ok":
        facts.insert(0, f"{trial.status}: {trial.reason}")
    elif trial.has_budgets:
        facts.insert(0, "keeps the budgets")
    if facts:
        yield "; ".join(facts)


def changes_worth_showing(trial: Trial, shown: Sequence[str]) -> list[str]:
    """The metrics beyond those `shown` that surely moved, and do not just repeat one of them."""
    told = {(c.base, c.new) for key in shown if (c := trial.changes.get(key))}
    return [
        key
        for key, metric in METRICS.items()
        if (change := trial.changes.get(key)) and change.verdict in ("regressed", "improved")
        if key not in shown and not metric.redundant and (change.base, change.new) not in told
    ]


def _further_details(trial: Trial, shown: Sequence[str]) -> Iterator[str]:
    for key in changes_worth_showing(trial, shown):
        metric, change = METRICS[key], trial.changes[key]
        yield f"{metric.title}: {show(change.base, metric.unit)} to {show(change.new, metric.unit)}"
    yield from (cause_text(cause, with_metric=True) for cause in trial.causes)


def status_verb(status: str, count: int) -> str:
    return _VERBS[status][count > 1]


def cause_text(cause: Cause, *, with_metric: bool = False) -> str:
    metric = METRICS[cause.metric]
    text = f"{show_change(cause.change, metric.unit)} {cause.name}"
    return f"{metric_title(cause.metric)}: {text}" if with_metric else text


def in_words(key: str, change: MetricChange) -> str:
    """A change such as `6.8 times quicker` or `12% smaller`."""
    less, more = _TIMES.get(METRICS[key].unit, ("smaller", "larger"))
    base, new = change.base or 0, change.new or 0
    word = less if new < base else more
    if min(base, new) > 0 and (ratio := max(base, new) / min(base, new)) >= 2:
        return f"{ratio:.1f} times {word}"
    percent = abs(change.percent or 0)
    if percent < 0.1:
        return f"{show(abs(new - base), METRICS[key].unit)} {word}"
    return f"{percent:.{0 if percent >= 10 else 1}f}% {word}"


def costs_of(trial: Trial, metrics: Sequence[str]) -> str:
    """What a variant makes worse than the first, as the end of a sentence."""
    size, ram, latency, _ = metrics
    costs = []
    for key in (latency, size, ram):
        if (change := trial.changes.get(key)) and change.verdict == "regressed":
            costs.append(f"{in_words(key, change)}{' in RAM' if key == ram else ''}")
    return f", but is {' and '.join(costs)}" if costs else ""
