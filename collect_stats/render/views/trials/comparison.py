"""What `compare` shows: its answer, the variants, and the steps between compilers."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import METRICS, percent_change
from collect_stats.model.quantities import plural, show, show_percent
from collect_stats.model.trials import Step, Trial, Trials
from collect_stats.render.document import Column, Document, Table, TableRow, Tone
from collect_stats.render.views.trials.rows import (
    cause_text,
    costs_of,
    in_words,
    is_sure,
    trials_table,
)

_STEP_COLUMNS = (Column("before"), Column("after"), Column("change"), Column("metric", "text"))
_PLURALS = {
    "wrong": "are wrong",
    "does not run": "do not run",
    "does not compile": "do not compile",
}
_MOST_ANSWERS = 3


def comparison_document(found: Trials) -> Document:
    groups = list(grouped((each.group, each) for each in found.trials).values())
    answers = [_answer(own, found) for own in groups]
    if len(groups) > 1:
        answers = [f"{_title(own)}: {text}" for own, text in zip(groups, answers, strict=True)]
    if len({each.compiler for each in found.trials}) > 1:
        answers.insert(0, _steps_sentence(found))
    tables = [trials_table(_title(own), own, found.weighed_by) for own in groups]
    return Document(
        ". ".join(answers[:_MOST_ANSWERS]) or "Nothing was compared",
        [*(f"{each}." for each in answers[_MOST_ANSWERS:]), *found.notes],
        [*tables, _steps_table(found.steps, has_groups=len(groups) > 1)],
        "bad" if found.misses_budgets or found.problems else "strong",
    )


def _title(trials: Sequence[Trial]) -> str:
    models = dict.fromkeys(each.model for each in trials)
    return f"{', '.join(models)} for {trials[0].target}"


def _answer(trials: Sequence[Trial], found: Trials) -> str:
    working = [each for each in trials if each.works]
    if not working:
        return "No variant works"
    fit = [each for each in working if each.status == "ok"]
    if not any(each.has_budgets for each in trials):
        clauses = [_leaders(working, working[0], found.weighed_by)]
    elif not fit:
        clauses = ["No variant keeps the budgets"]
    elif len(fit) == 1:
        clauses = [f"Only {fit[0].name} keeps the budgets{costs_of(fit[0], found.weighed_by)}"]
    else:
        kept = f"{len(fit)} of {len(trials)} variants keep the budgets"
        clauses = [kept, _leaders(fit, working[0], found.weighed_by)]
    for status, count in Counter(each.status for each in trials if not each.works).items():
        alone = next(each.name for each in trials if each.status == status)
        verb = "is wrong" if status == "wrong" else status
        clauses.append(f"{alone} {verb}" if count == 1 else f"{count} {_PLURALS[status]}")
    if all(each.outputs == "not checked" for each in working):
        clauses.append("nothing was run")
    text = "; ".join(clauses)
    return text[0].upper() + text[1:] if text.startswith(("try ", "default", "no ")) else text


def _leaders(trials: Sequence[Trial], first: Trial, metrics: Sequence[str]) -> str:
    """Which variants beat the first by most, and at what cost."""
    gains: dict[str, list[str]] = {}
    for key, gain in _gains(trials, metrics):
        gains.setdefault(key, []).append(gain)
    by_name = {each.name: each for each in trials}
    clauses = [
        f"{name} is {' and '.join(own)}{costs_of(by_name[name], metrics)}"
        for name, own in gains.items()
    ]
    return "; ".join(clauses) or f"no variant is smaller or quicker than {first.name}"


def _gains(trials: Sequence[Trial], metrics: Sequence[str]) -> Iterator[tuple[str, str]]:
    size, ram, latency, _ = metrics
    for key in (latency, size, ram):
        changes = [(each, each.changes[key]) for each in trials if key in each.changes]
        lower = [(t, c) for t, c in changes if (c.change or 0) < 0]
        lower = [(t, c) for t, c in lower if is_sure(c) or not METRICS[key].noisy]
        if lower:
            trial, change = min(lower, key=lambda pair: pair[1].change or 0)
            if key != ram or change.verdict == "improved":
                yield trial.name, in_words(key, change) + (" in RAM" if key == ram else "")


def _steps_sentence(found: Trials) -> str:
    compilers = plural(len({each.compiler for each in found.trials}), "compiler")
    if not found.steps:
        return f"No metric has a step in {compilers}"
    step = max(found.steps, key=lambda s: max(s.before, s.after) / (min(s.before, s.after) or 1))
    change = show_percent(percent_change(step.before, step.after))
    largest = f"{METRICS[step.metric].title} {change} with {step.compiler}"
    return f"{plural(len(found.steps), 'step')} in {compilers}; the largest is {largest}"


def _steps_table(steps: Sequence[Step], *, has_groups: bool) -> Table:
    rows = []
    for step in steps:
        metric = METRICS[step.metric]
        cells = [
            *(show(each, metric.unit) for each in (step.before, step.after)),
            show_percent(percent_change(step.before, step.after)),
            metric.title,
        ]
        whose = [f"{step.model} for {step.target}"] if has_groups else []
        whose += [f"with {shlex.join(step.flags)}"] if step.flags else []
        details = [*filter(None, [" ".join(whose)]), *map(cause_text, step.causes)]
        tone: Tone = "bad" if step.after > step.before else "good"
        rows.append(TableRow(step.compiler or "-", cells, tone=tone, details=details))
    return Table("Steps, and what is behind them", "with", _STEP_COLUMNS, rows)
