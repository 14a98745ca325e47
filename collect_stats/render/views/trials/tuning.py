"""What `tune` shows: the winner, what each of its flags gives, and the trade-offs."""

import shlex
from collections import Counter
from collections.abc import Sequence

from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import plural, show, show_percent
from collect_stats.model.trials import Allowing, FlagGain, Trial, Trials, Tuning, distinct
from collect_stats.render.document import Code, Column, Document, Table, TableRow
from collect_stats.render.views.trials.rows import (
    costs_of,
    in_words,
    label_of,
    status_verb,
    trials_table,
)

_ENDINGS = {
    "converged": "until nothing more helped",
    "time limit": "until the time limit",
    "interrupted": "until it was interrupted",
}
_MOST_TRADE_OFFS = 6


def tuning_document(found: Trials, tuning: Tuning, *, is_whole: bool) -> Document:
    metrics, shown = found.weighed_by, found.best or tuning.nearest
    first = [*found.trials[:1], *([shown] if shown and shown.flags else [])]
    front = distinct([*filter(None, [found.best]), *found.front], metrics[:3])
    front.sort(key=lambda each: each.metrics.get(tuning.minimize) or 0)
    title = "Trade-offs: no other variant beats these in size, RAM and latency together"
    tables = [
        trials_table(
            "The best build" if found.best else "The nearest miss", first, metrics, found.best
        ),
        _gains_table(tuning.gains, tuning.minimize),
        _allowing_table(tuning.allowing, tuning.minimize),
    ]
    if any(each not in first for each in front):
        listed = front if is_whole else front[:_MOST_TRADE_OFFS]
        table = trials_table(title, listed, metrics, found.best)
        rest = len(front) - len(listed)
        more = f"The HTML and JSON forms have {rest} more." if rest else ""
        tables.append(_with_footnotes(table, _rough_note(listed, found), more))
    if is_whole:
        tables.append(_every_variant(found))
    notes = [_search_note(found, tuning), *found.notes]
    return Document(_headline(found, tuning), notes, tables, "good" if found.best else "bad")


def _with_footnotes(table: Table, *notes: str) -> Table:
    return table._replace(footnote=" ".join(filter(None, [*notes, table.footnote])))


def _rough_note(trials: Sequence[Trial], found: Trials) -> str:
    """Says whose times are not from the proof, since one of those may seem to beat the best."""
    trials = [each for each in trials if each.works]
    proved = [label_of(each, found.best) for each in trials if not each.is_rough]
    if len(proved) == len(trials):
        return ""
    return f"Times are from one quick look{', except for ' if proved else ''}{', '.join(proved)}."


def _every_variant(found: Trials) -> Table:
    table = trials_table("Every variant", found.trials, found.weighed_by, found.best)
    front = {each.name for each in found.front}
    rows = [
        row._replace(details=[*row.details, "on the front"]) if trial.name in front else row
        for row, trial in zip(table.rows, found.trials, strict=True)
    ]
    return _with_footnotes(table._replace(rows=rows), _rough_note(found.trials, found))


def _headline(found: Trials, tuning: Tuning) -> str:
    best, metric = found.best, METRICS[tuning.minimize]
    if best is None:
        if tuning.nearest is None:
            return "No variant was measured"
        return f"Nothing keeps the budgets. In the nearest miss, {tuning.nearest.reason}"
    default, value = found.trials[0], show(best.metrics.get(metric.key), metric.unit)
    kept = ", and keeps the budgets" if best.has_budgets else ""
    if not best.flags:
        return f"Nothing beats the default, whose {metric.title} is {value}{kept}"
    lead = "The best build" if tuning.is_proved else "The best so far, which is not proved,"
    change, before = best.changes[metric.key], show(default.metrics.get(metric.key), metric.unit)
    outcome = f"is {in_words(metric.key, change)}" if change.change else "is no different"
    flags = plural(len(tuning.gains) or len(best.flags), "flag")
    figures = f"({metric.title} {before} to {value}) with {flags}"
    if default.status != "ok":
        kept = ", and keeps the budgets, which the default does not"
    others = [key if key != metric.key else "" for key in found.weighed_by]
    return f"{lead} {outcome} {figures}{kept}{costs_of(best, others)}"


def _search_note(found: Trials, tuning: Tuning) -> str:
    counts = Counter(each.status for each in found.trials if each.status != "ok")
    others = "".join(f"; {count} {status_verb(status, count)}" for status, count in counts.items())
    tried = f"{plural(len(found.trials), 'variant')} in {tuning.seconds:,.0f} s"
    return (
        f"Tried {tried} ({plural(tuning.compiles, 'compile')}), {_ENDINGS[tuning.ending]}{others}."
    )


def _gains_table(gains: Sequence[FlagGain], key: str) -> Table:
    metric, rows = METRICS[key], []
    for gain in sorted(gains, key=lambda each: (each.change and each.change.percent) or 0):
        details = [gain.purpose] if gain.purpose else []
        if gain.without is None:
            details.append("There was no time to try without it.")
        elif gain.without.status != "ok":
            details.append(f"Without it, {gain.without.status}: {gain.without.reason}")
        base, percent = (gain.change.base, gain.change.percent) if gain.change else (None, None)
        cells = [show(base, metric.unit), show_percent(percent)]
        rows.append(TableRow(shlex.join(gain.flags), cells, details=details))
    columns = (Column("without it"), Column("gives"))
    return Table(
        f"What each flag gives in {metric.title}, beside the others", "flag", columns, rows
    )


def _allowing_table(allowing: Sequence[Allowing], key: str) -> Table:
    metric, rows = METRICS[key], []
    for each in allowing:
        new, percent = (each.change.new, each.change.percent) if each.change else (None, None)
        cells = [show(new, metric.unit), show_percent(percent)]
        details = [Code(shlex.join(each.flags)), each.purpose] if each.flags else []
        rows.append(
            TableRow(f"--allow {each.allow}", cells, remark=each.reason or "", details=details)
        )
    return Table(
        "What more could be gained", "with", (Column(metric.title), Column("change")), rows
    )
