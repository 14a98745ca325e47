"""The data for the charts of `compare` and `tune`, which `trials.js` and `sweep.js` draw."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import DISPATCH_BYTES, METRICS
from collect_stats.model.trials import Step, Trial, Trials
from collect_stats.render.views.trials.rows import (
    changes_worth_showing,
    groups_of,
    is_sweep,
    label_of,
    metric_title,
    short_change,
    title_of,
)

# A compiler, and how many of that name came before it: two builds may be of one release.
_Place = tuple[str, int]
_LONGEST_ON_AXIS = 16


def charts_of(found: Trials) -> dict[str, object]:
    charts: dict[str, object] = {}
    if is_sweep(found):
        charts["sweep"] = _sweep(found)
    # Variants that differ only in their compiler say more as a line than as points.
    groups = [own for own in groups_of(found) if len(_series_of(own)) > 1]
    plots = [_plot(own, found) for own in groups if len(_known(own, _plotted(found))) > 1]
    if plots:
        metrics = {key: _described(key) for key in METRICS}
        charts["trials"] = {"metrics": metrics, "plots": plots}
    return charts


def _described(key: str) -> dict[str, str]:
    return {"title": metric_title(key), "unit": METRICS[key].unit}


def _plotted(found: Trials) -> list[str]:
    size, ram, latency, compile_time = found.weighed_by
    return [*dict.fromkeys([size, DISPATCH_BYTES.key, ram, latency, compile_time])]


def _known(trials: Sequence[Trial], keys: Sequence[str]) -> list[str]:
    return [k for k in keys if any(t.works and t.metrics.get(k) is not None for t in trials)]


def _plot(trials: Sequence[Trial], found: Trials) -> dict[str, object]:
    size, ram, latency, _ = found.weighed_by
    axes = _known(trials, _plotted(found))
    minimized = [found.tuning.minimize] if found.tuning else []
    wanted = [key for key in dict.fromkeys([*minimized, latency, size, ram, *axes]) if key in axes]
    working = [each for each in trials if each.works]
    front = {(each.group, each.name) for each in found.front}
    points = [
        {
            "name": each.name,
            "label": label_of(each, found.best),
            "flags": [shlex.quote(flag) for flag in each.flags],
            "reason": each.reason,
            "same_as": each.same_as,
            "is_first": each is working[0],
            "is_best": each == found.best,
            "is_nearest": each == (found.tuning and found.tuning.nearest),
            "is_on_front": (each.group, each.name) in front,
            "is_over": each.status == "over budget",
            "has_budgets": each.has_budgets,
            "is_rough": each.is_rough,
            "values": {key: each.metrics.get(key) for key in axes},
            "changes": [*_changes(each, working[0], axes)],
        }
        for each in working
    ]
    return {
        "title": title_of(trials),
        "axes": axes,
        "x": wanted[1],
        "y": wanted[0],
        "points": points,
        "broken": len(trials) - len(working),
    }


def _changes(trial: Trial, first: Trial, axes: Sequence[str]) -> Iterator[dict[str, object]]:
    """Its diff against the first trial: what can be plotted, and whatever else moved."""
    for key in [*axes, *changes_worth_showing(trial, axes)]:
        change = trial.changes.get(key)
        text = short_change(change, METRICS[key].noisy)
        yield {
            "key": key,
            "base": change.base if change else first.metrics.get(key),
            "new": change.new if change else trial.metrics.get(key),
            "text": text,
            "verdict": change and text != "~" and change.verdict,
            "causes": [(each.name, each.change) for each in trial.causes if each.metric == key],
        }


def _series_of(trials: Sequence[Trial]) -> list[list[Trial]]:
    return [*grouped(((t.group, t.model, t.flags), t) for t in trials).values()]


def _by_place(series: Sequence[Trial]) -> dict[_Place, Trial]:
    seen: Counter[str] = Counter()
    placed = {}
    for trial in series:
        compiler = trial.compiler or "-"
        placed[compiler, seen[compiler]] = trial
        seen[compiler] += 1
    return placed


def _sweep(found: Trials) -> dict[str, object]:
    series = [_by_place(own) for own in _series_of(found.trials)]
    places = [*dict.fromkeys(place for own in series for place in own)]
    names = [f"{compiler} ({count + 1})" if count else compiler for compiler, count in places]
    steps = grouped(((s.model, s.target, s.flags, s.metric), s) for s in found.steps)
    keys = [*dict.fromkeys([*_plotted(found), *(step.metric for step in found.steps)])]
    labels = [*_line_labels([next(iter(own.values())) for own in series])]
    metrics = []
    for key in _known(found.trials, keys):
        lines = []
        for own, label in zip(series, labels, strict=True):
            first, in_order = next(iter(own.values())), [own.get(place) for place in places]
            own_steps = steps.get((first.model, first.target, first.flags, key), [])
            flags = shlex.join(first.flags)
            lines.append({"label": label, "flags": flags, **_line(in_order, key, own_steps)})
        metrics.append({"key": key, **_described(key), "lines": lines})
    return {"compilers": names, "axis": _on_axis(names), "metrics": metrics}


def _on_axis(names: Sequence[str]) -> list[str]:
    """Releases without their last number where that leaves them distinct, and the ends of paths."""
    short = [re.sub(r"^(\d+\.\d+)\.\d+$|(?:/bin|/tools)?/iree-compile$", r"\1", n) for n in names]
    distinct = short if len(set(short)) == len(short) else names
    cut = "\N{HORIZONTAL ELLIPSIS}"
    return [n if len(n) <= _LONGEST_ON_AXIS else cut + n[-_LONGEST_ON_AXIS:] for n in distinct]


def _line_labels(firsts: Sequence[Trial]) -> Iterator[str]:
    """What tells each line from the others."""
    has_models = len({each.model for each in firsts}) > 1
    has_targets = len({each.target for each in firsts}) > 1
    tries = [*dict.fromkeys(each.flags for each in firsts if each.flags)]
    for each in firsts:
        words = [each.model] if has_models or not tries else []
        words += [f"[{each.target}]"] if has_targets else []
        words += [f"try {tries.index(each.flags) + 1}"] if each.flags else []
        yield " ".join(words) or "default"


def _line(trials: Sequence[Trial | None], key: str, steps: Sequence[Step]) -> dict[str, object]:
    """A line as `lines.js` takes it, with the `causes` of its steps and the reasons for `gaps`."""
    values = [each.metrics.get(key) if each and each.works else None for each in trials]
    changes, causes = [], {}
    for step in steps:
        places = [at for at, t in enumerate(trials) if t and t.compiler == step.compiler]
        if places:
            at = next((at for at in places if values[at] == step.after), places[-1])
            changes.append((at, step.before, step.after, True))
            causes[at] = [(each.name, each.change) for each in step.causes]
    gaps = {at: f"{t.status}: {t.reason}" for at, t in enumerate(trials) if t and not t.works}
    known = [at for at, value in enumerate(values) if value is not None]
    x = range(known[0], known[-1] + 1) if known else range(0)
    return {
        "noisy": METRICS[key].noisy,
        "start": values[known[0]] if known else None,
        "x": [*x, x.stop],
        "y": [*(values[at] for at in x), None],
        "bounds": [],
        "changes": changes,
        "causes": causes,
        "gaps": gaps,
    }
