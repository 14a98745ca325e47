"""What `compare` shows: its answer, the variants, and the steps between compilers."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from collect_stats.model.diff import MetricChange
from collect_stats.model.metrics import METRICS, percent_change
from collect_stats.model.quantities import plural, show, show_percent
from collect_stats.model.trials import Step, Trial, Trials
from collect_stats.render.document import Code, Column, Document, Table, TableRow, Tone
from collect_stats.render.views.trials.rows import (
    cause_text,
    costs_of,
    groups_of,
    in_words,
    is_sure,
    is_sweep,
    metric_title,
    status_verb,
    title_of,
    trials_table,
)

_STEP_COLUMNS = (Column("before"), Column("after"), Column("change"), Column("metric", "text"))
_MOST_ANSWERS = 3


def comparison_document(found: Trials) -> Document:
    groups = groups_of(found)
    answers = [_answer(own, found) for own in groups]
    if len(groups) > 1:
        answers = [f"{title_of(own)}: {text}" for own, text in zip(groups, answers, strict=True)]
    in_headline = _MOST_ANSWERS
    if is_sweep(found):
        # The steps are the answer, unless there are budgets to keep.
        answers.insert(0, _steps_sentence(found))
        in_headline = _MOST_ANSWERS if any(each.has_budgets for each in found.trials) else 1
    tables = [trials_table(title_of(own), own, found.weighed_by) for own in groups]
    return Document(
        ". ".join(answers[:in_headline]) or "Nothing was compared",
        [*(f"{each}." for each in answers[in_headline:]), *found.notes],
        [*tables, _steps_table(found.steps, has_groups=len(groups) > 1)],
        "bad" if found.misses_budgets or found.problems else "strong",
    )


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
        clauses.append(f"{alone if count == 1 else count} {status_verb(status, count)}")
    if all(each.outputs == "not checked" for each in working):
        clauses.append("nothing was run")
    text = "; ".join(clauses)
    return text[0].upper() + text[1:] if text.startswith(("try ", "default", "no ")) else text


def _leaders(trials: Sequence[Trial], first: Trial, metrics: Sequence[str]) -> str:
    """Which variants beat the first by most, and at what cost."""
    gains: dict[str, list[str]] = {}
    for name, gain in _gains(trials, metrics):
        than = "" if gains or first.name == "default" else f" than {first.name}"
        gains.setdefault(name, []).append(gain + than)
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
            least = min((c for _, c in lower), key=lambda each: each.change or 0)
            trial, change = next((t, c) for t, c in lower if c is least or _ties(c, least))
            if key != ram or change.verdict == "improved":
                yield trial.name, in_words(key, change) + (" in RAM" if key == ram else "")


def _ties(change: MetricChange, least: MetricChange) -> bool:
    """Whether the two lie within each other's noise, so that the earlier deserves to be named."""
    pairs = ((change.percent, least.interval_percent), (least.percent, change.interval_percent))
    return all(span and span[0] <= (percent or 0) <= span[1] for percent, span in pairs)


def _steps_sentence(found: Trials) -> str:
    compilers = plural(len({each.compiler for each in found.trials}), "compiler")
    if failed := sum(not each.works for each in found.trials):
        compilers += f" ({failed} of {plural(len(found.trials), 'variant')} failed)"
    if not found.steps:
        return f"No metric has a step in {compilers}"
    step = max(found.steps, key=lambda s: max(s.before, s.after) / (min(s.before, s.after) or 1))
    change = show_percent(percent_change(step.before, step.after))
    largest = f"{metric_title(step.metric)} {change} with {step.compiler}"
    which = "; the largest is" if len(found.steps) > 1 else ":"
    return f"{plural(len(found.steps), 'step')} in {compilers}{which} {largest}"


def _steps_table(steps: Sequence[Step], *, has_groups: bool) -> Table:
    rows = []
    for step in steps:
        metric = METRICS[step.metric]
        cells = [
            *(show(each, metric.unit) for each in (step.before, step.after)),
            show_percent(percent_change(step.before, step.after)),
            metric_title(step.metric),
        ]
        whose = [f"{step.model} for {step.target}"] if has_groups else []
        whose += [Code(shlex.join(step.flags))] if step.flags else []
        details = [*whose, *map(cause_text, step.causes)]
        tone: Tone = "bad" if step.after > step.before else "good"
        rows.append(TableRow(step.compiler or "-", cells, tone=tone, details=details))
    return Table("Steps, and what is behind them", "with", _STEP_COLUMNS, rows)
