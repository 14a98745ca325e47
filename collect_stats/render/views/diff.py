"""A diff: the verdict, the metrics that changed, and the bytes behind them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from collect_stats.model.diff import CONFIDENCE, Delta, Diff, MetricChange, ModuleDiff, Side
from collect_stats.model.metrics import FILE_BYTES, METRICS
from collect_stats.model.quantities import plural, show, show_change, show_percent
from collect_stats.render.view import Cell, Document, Line, Table, Tone, View
from collect_stats.render.views.report_tables import UPPER_BOUND_NOTE, bounded

_TONES: dict[str, Tone] = {"regressed": "bad", "improved": "good", "inconclusive": "unsure"}
_METRIC_COLUMNS = ("metric", ">base", ">new", ">change", ">%", "verdict")
_KERNELS_SHOWN = 10


class DiffView(View):
    def __init__(self, diff: Diff, top: int | None = None) -> None:
        self._diff, self._top = diff, _KERNELS_SHOWN if top is None else top or None

    def data(self) -> object:
        return self._diff

    def records(self) -> Iterator[Sequence[Cell]]:
        yield ("name", "status", "metric", "base", "new", "change", "percent", "verdict")
        for module in self._diff.modules:
            for metric, change in module.metrics.items():
                yield module.name, module.status, metric, *msgspec.structs.astuple(change)[:5]
            if not module.metrics:
                yield module.name, module.status, *[None] * 6

    def document(self) -> Document:
        diff = self._diff
        compared = diff.compared
        is_single = len(compared) == 1
        regressed = [module for module in compared if module.regressed]
        others = [module for module in compared if not module.regressed]
        absent = [
            Line(
                [m.name, m.status, _file_size(m)],
                0,
                "bad" if m.regressed else None,
                [m.problem] if m.problem else (),
            )
            for m in diff.modules
            if m.status not in ("changed", "unchanged")
        ]
        tables = [
            _metric_table("Regressions", regressed, is_single, folded=False),
            Table("Not on both sides", ["module", "status", ">size"], absent, not diff.regressed),
            _metric_table("Without regression", others, is_single, folded=not is_single),
            *(self._explanation(module) for module in compared if module.explanation),
        ]
        notes = [f"Base: {_describe(diff.base)}", f"New: {_describe(diff.new)}", *diff.notes]
        shown = [table for table in tables if table.lines]
        tone: Tone = "bad" if diff.regressed else "good" if compared else "unsure"
        return Document(self._headline(bool(compared)), notes, shown, tone)

    def _headline(self, anything_compared: bool) -> str:
        modules = self._diff.modules
        counts = Counter(
            "regressed" if m.regressed and m.status == "changed" else m.status for m in modules
        )
        verdict = "No regression" if anything_compared else "Nothing compared"
        summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        unsure = sum(
            change.verdict == "inconclusive" and change.interval_percent is not None
            for module in modules
            for change in module.metrics.values()
        )
        return (
            f"{'Regressed' if self._diff.regressed else verdict} "
            f"({plural(len(modules), 'module')}: {summary or 'none'})"
            + f"; {plural(unsure, 'measurement')} inconclusive"
            * bool(unsure)
        )

    def _explanation(self, module: ModuleDiff) -> Table:
        size = module.metrics[FILE_BYTES.key]
        several_targets = len({pair.target for pair in module.kernels or ()}) > 1

        def lines(rows: Sequence[Delta], depth: int) -> Iterator[Line]:
            shown = rows[: self._top] if depth > 1 else rows
            for row in shown:
                name, match, exact, details = row.name, "", True, []
                if row.kernel is not None and module.kernels:
                    pair = module.kernels[row.kernel]
                    name += f" ({pair.target})" * several_targets
                    match, exact = "" if pair.match == "exact" else pair.match, pair.exact
                    details = [f"was {pair.base}"] * (pair.base not in (None, row.name))
                sizes = [bounded(row.base_bytes, exact), bounded(row.new_bytes, exact)]
                yield Line(
                    [name, *sizes, show_change(row.change_bytes), match], depth, None, details
                )
                yield from lines(row.children, depth + 1)
            if rest := rows[len(shown) :]:
                change = show_change(sum(row.change_bytes for row in rest))
                yield Line([f"[{len(rest):,} more]", "", "", change], depth)

        total = Line(
            ["total", show(size.base), show(size.new), show_change(size.change)], 0, "strong"
        )
        return Table(
            f"Size change of {module.name}",
            ["part", ">base", ">new", ">change", "match"],
            [*lines(module.explanation, 0), total],
            folded=True,
            footnote=UPPER_BOUND_NOTE * any(not pair.exact for pair in module.kernels or ()),
        )

    def page(self) -> tuple[Document, dict[str, object]]:
        modules = [
            {
                "name": module.name,
                "status": module.status,
                "change": (size.new or 0) - (size.base or 0),
                "kernels": [p for p in module.kernels or () if p.base_bytes != p.new_bytes],
            }
            for module in self._diff.modules
            if module.status not in ("unchanged", "failed")
            and (size := module.metrics[FILE_BYTES.key])
        ]
        return self.document(), {"diff": modules} if modules else {}


def _file_size(module: ModuleDiff) -> str:
    size = module.metrics.get(FILE_BYTES.key)
    return show(size.base or size.new if size else None)


def _describe(side: Side) -> str:
    facts = [side.source, f"commit {side.commit or 'unknown'}", side.commit_time]
    return ", ".join([*filter(None, facts), *(f"compiler {name}" for name in side.compilers)])


def _is_worth_a_row(metric: str, change: MetricChange, is_single: bool) -> bool:
    if change.interval_percent or change.verdict in ("regressed", "improved"):
        return True
    if METRICS[metric].noisy or change.change is None:
        return is_single
    return bool(change.change) or (is_single and metric.endswith("_bytes"))


def _metric_table(
    title: str, modules: Sequence[ModuleDiff], is_single: bool, *, folded: bool
) -> Table:
    lines = []
    for module in modules:
        rows = [
            _metric_line(metric, change)
            for metric, change in module.metrics.items()
            if _is_worth_a_row(metric, change, is_single)
        ]
        was = [f"was {module.base_name}"] * (module.base_name != module.name)
        lines += [Line([module.name], 0, "strong", was), *rows] if rows else []
    return Table(title, _METRIC_COLUMNS, lines, folded)


def _metric_line(metric: str, change: MetricChange) -> Line:
    unit, details = METRICS[metric].unit, []
    if change.interval_percent:
        low, high = map(show_percent, change.interval_percent)
        details.append(f"{CONFIDENCE:.0%} interval: {low} to {high}")
    values = [show(change.base, unit), show(change.new, unit), show_change(change.change, unit)]
    verdict = (
        "within threshold" if change.verdict == "unchanged" and change.change else change.verdict
    )
    cells = [metric, *values, show_percent(change.percent), verdict]
    return Line(cells, 1, _TONES.get(change.verdict), details)
