"""A diff: what happened, the metrics that changed, and the bytes behind them."""

import posixpath
from collections.abc import Callable, Iterator, Sequence

import msgspec

from collect_stats.model.diff import Delta, Diff, KernelPair, KernelRunChange, ModuleDiff, Side
from collect_stats.model.metrics import METRICS
from collect_stats.model.outcomes import unlike_conditions
from collect_stats.model.quantities import plural, show, show_change, show_part
from collect_stats.model.weights import WeightChange
from collect_stats.render.document import Column, Document, Table, TableRow, Tone
from collect_stats.render.labels import labeller, short_commit, short_version
from collect_stats.render.page import Page, by_label, count_of_alarms, shortened, with_folds
from collect_stats.render.view import Cell, Records, View, records_by_module, without_null
from collect_stats.render.views.check import with_budgets
from collect_stats.render.views.diff.calls import broken_table, kernel_time_changes_table
from collect_stats.render.views.diff.charts import charts_of, kernel_places
from collect_stats.render.views.diff.headline import headline
from collect_stats.render.views.diff.memory_changes import buffer_change_tables
from collect_stats.render.views.diff.metrics import table_of_one, tables_by_verdict
from collect_stats.render.views.diff.profile_changes import time_tables
from collect_stats.render.views.outcomes import reason_notes
from collect_stats.render.views.sizes.execution_tables import how_timed
from collect_stats.render.views.sizes.resource_tables import resource_change_table
from collect_stats.render.views.sizes.size_tables import UPPER_BOUND_NOTE
from collect_stats.render.views.sizes.weight_tables import CHANGE_COLUMNS, changes_table

_KERNELS_SHOWN = 10
_MODULES_EXPLAINED = 30
_RUN_COLUMNS = ("execution_status", "base_execution_status", "stand_in", "unlike_conditions")


class DiffView(View):
    def __init__(self, diff: Diff, top: int | None = None) -> None:
        self._diff, self._top = diff, _KERNELS_SHOWN if top is None else top or None

    def data(self) -> object:
        return without_null(self._diff, "budgets")

    def records(self) -> Iterator[Sequence[Cell]]:
        more = (
            _RUN_COLUMNS if any(m.execution or m.base_execution for m in self._diff.modules) else ()
        )
        yield "name", "status", "metric", "base", "new", "change", "percent", "verdict", *more
        for module in filter(None, (*self._diff.modules, self._diff.replaced)):
            runs = _run_cells(module) if more else ()
            for metric, change in module.metrics.items():
                yield (
                    module.name,
                    module.status,
                    metric,
                    *msgspec.structs.astuple(change)[:5],
                    *runs,
                )
            if not module.metrics:
                yield module.name, module.status, *[None] * 6, *runs

    def tables(self) -> dict[str, Records]:
        return {
            "modules": self._module_records(),
            "metrics": self.records(),
            "kernels": records_by_module(KernelPair, self._diff.modules, "kernels"),
            "kernel_times": records_by_module(KernelRunChange, self._diff.modules, "kernel_times"),
            "weights": records_by_module(WeightChange, self._diff.modules, "weights"),
        }

    def _module_records(self) -> Records:
        endings = {"new": "", "base": "_base", "change": "_change"}
        columns = [(key, field) for field in endings for key in METRICS]
        yield (
            "name",
            "status",
            "regressed",
            *(key + endings[field] for key, field in columns),
            *_RUN_COLUMNS,
        )
        for module in self._diff.modules:
            values = (getattr(module.metrics.get(key), field, None) for key, field in columns)
            yield module.name, module.status, module.regressed, *values, *_run_cells(module)

    def document(self, full_names: bool) -> Document:
        return self._document(full_names, _MODULES_EXPLAINED if self._top else None)

    def _document(self, full_names: bool, most_explained: int | None) -> Document:
        diff, compared = self._diff, self._diff.compared
        label = self._labeller(full_names)
        if len(diff.modules) == len(compared) == 1:
            tables = [table_of_one(compared[0])]
        else:
            regressed, *others = tables_by_verdict(diff.judged, label)
            tables = [regressed, _one_sided_table(diff, label), *others]
        tables[:0] = self._time_tables(label, most_explained)
        tables.insert(0, broken_table(diff.modules, diff.outcomes, label))
        timed = [module for module in compared if module.kernel_times and not module.is_broken]
        calls = (kernel_time_changes_table(m, label(m.name), self._top) for m in timed)
        filled = [table for table in calls if table.rows][:most_explained]
        tables += (table._replace(folded=place > 0) for place, table in enumerate(filled))
        for each in compared:
            if each.began_to_spill:
                tables.append(resource_change_table(each, label(each.name), self._top))
        for each in compared[:most_explained]:
            tables += buffer_change_tables(each, label(each.name), self._top)
        changed = [
            module
            for module in compared
            if module.explanation
            or module.outside_explanation
            or module.weights
            or module.resource_changes
        ]
        for each in changed[:most_explained]:
            tables.append(self._explanation(each, label(each.name)))
            tables.append(changes_table(label(each.name), each.weights or (), self._top))
            if not each.began_to_spill:
                tables.append(resource_change_table(each, label(each.name), self._top))

        notes = [f"Base: {_describe(diff.base)}", f"New: {_describe(diff.new)}", *diff.notes]
        notes += reason_notes(diff.outcomes, label)
        if method := how_timed(e for m in compared for e in (m.base_execution, m.execution)):
            notes.append(method)
        notes += [f"{failure}." for failure in diff.failures]
        notes += [f"{each.message}." for each in diff.unjudged]
        if most_explained and (more := len(changed[most_explained:])):
            notes.append(f"--top 0 explains the size of {plural(more, 'more module')}.")
        document = Document(headline(diff, label), notes, tables, _tone(diff))
        return with_budgets(document, diff.budgets, full_names)

    def _time_tables(self, label: Callable[[str], str], most_explained: int | None) -> list[Table]:
        """The tables of time. Those of the module that changed most come first, and are open."""
        timed = [(abs(m.profile.change_ms), m) for m in self._diff.compared if m.profile]
        timed.sort(key=lambda each: -each[0])
        groups = filter(None, (time_tables(m, label(m.name), self._top) for _, m in timed))
        return [
            table._replace(folded=place > 0)
            for place, tables in enumerate(list(groups)[:most_explained])
            for table in tables
        ]

    def _explanation(self, module: ModuleDiff, label: str) -> Table:
        size, pairs = module.size, module.kernels or ()
        places = list(kernel_places(pairs))

        def rows(deltas: Sequence[Delta], depth: int) -> Iterator[TableRow]:
            shown = deltas[: self._top] if depth else deltas
            for delta in shown:
                name, remark, exact = delta.name, "", True
                if delta.kernel is not None:
                    pair = pairs[delta.kernel]
                    remark, exact = _remark(pair), pair.exact
                    if place := places[delta.kernel]:
                        name += f" ({' '.join(place)})"
                sizes = (show_part(each, exact) for each in (delta.base_bytes, delta.new_bytes))
                yield TableRow(name, [*sizes, show_change(delta.change_bytes)], depth, None, remark)
                yield from rows(delta.children, depth + 1)
            if rest := deltas[len(shown) :]:
                change = show_change(sum(delta.change_bytes for delta in rest))
                yield TableRow(f"[{len(rest):,} more]", ["", "", change], depth)

        deltas = [*module.explanation, *module.outside_explanation]
        listed = list(rows(sorted(deltas, key=lambda delta: -abs(delta.change_bytes)), 0))
        if size and size.change == sum(delta.change_bytes for delta in deltas):
            totals = [show(size.base), show(size.new), show_change(size.change)]
            listed.append(TableRow("total", totals, 0, "strong"))
        was = f" (was {module.base_name})" if module.base_name != module.name else ""
        return Table(
            f"Size change of {label}{was if len(self._diff.modules) > 1 else ''}",
            "part",
            CHANGE_COLUMNS,
            listed,
            folded=True,
            footnote="" if all(pair.exact for pair in pairs) else UPPER_BOUND_NOTE,
        )

    def page(self) -> Page:
        diff, label = self._diff, self._labeller(full_names=False)
        whole = DiffView(diff, top=0)._document(False, None)
        document = with_folds(self._document(False, None), whole)
        leading = count_of_alarms(document)
        if self._top:
            document = document._replace(tables=list(map(shortened, document.tables)))
        if not leading and not any(module.profile for module in diff.modules):
            leading = 1
        names = by_label((module.name for module in diff.modules), label)
        return Page(document, charts_of(diff, label), leading, names)

    def _labeller(self, full_names: bool) -> Callable[[str], str]:
        diff = self._diff
        label = labeller((module.name for module in diff.modules), full_names)
        is_alone = len(diff.modules) == len(diff.compared) == 1
        if is_alone and not full_names and label(diff.modules[0].name) == diff.new.source:
            return posixpath.basename  # The notes give the whole path.
        return label


def _run_cells(module: ModuleDiff) -> Sequence[Cell]:
    """The cells of `_RUN_COLUMNS`."""
    base, new = module.base_execution, module.execution
    unlike = [name for name, _, _ in unlike_conditions(base, new)] if base and new else []
    statuses = (each.status if each else None for each in (new, base))
    return *statuses, new.stand_in if new else None, ",".join(unlike) or None


def _tone(diff: Diff) -> Tone:
    if diff.regressed or diff.failures or any(module.is_broken for module in diff.modules):
        return "bad"
    failed = any(module.status == "failed" for module in diff.modules)
    spills = any(module.began_to_spill for module in diff.modules)
    unrun = any(each.status == "not run" for each in diff.outcomes)
    is_unsure = diff.fails_on_regression or diff.missing or failed or spills or unrun
    return "unsure" if is_unsure else "good"


def _remark(pair: KernelPair) -> str:
    if pair.match == "renamed":
        return f"was {pair.base}"
    if pair.match == "ambiguous":
        if pair.base != pair.new:
            return f"perhaps was {pair.base}"
        if pair.base_variant and pair.base_variant != pair.variant:
            return f"perhaps was {pair.base_variant}"
        return "paired by order" if pair.base_variant == pair.variant else "perhaps this variant"
    return "" if pair.match == "exact" else pair.match


def _one_sided_table(diff: Diff, label: Callable[[str], str]) -> Table:
    rows = []
    for module in diff.modules:
        if module.status not in ("changed", "unchanged"):
            size = module.size
            rows.append(
                TableRow(
                    label(module.name),
                    [show(size.base or size.new if size else None), module.status],
                    tone="bad" if module.regressed else None,
                    details=[module.problem] if module.problem else (),
                )
            )
    return Table("Not on both sides", "module", [Column("size"), Column("status", "text")], rows)


def _describe(side: Side) -> str:
    facts = [side.source]
    if side.commit:
        facts.append(f"commit {short_commit(side.commit)}")
    if side.commit_time:
        facts.append(side.commit_time)
    return ", ".join(
        [*facts, *(f"compiler {short_version(version)}" for version in side.compilers)]
    )
