"""A report: a row for each module, or one breakdown of its bytes, and advice."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from collect_stats.model import metrics
from collect_stats.model.advice import Advice
from collect_stats.model.breakdown import Breakdown
from collect_stats.model.metrics import METRICS, samples_of, values_of
from collect_stats.model.quantities import plural, show
from collect_stats.model.report import Entry, Report
from collect_stats.render.view import Cell, Document, Table, View
from collect_stats.render.views import report_tables as tables

TARGETS = (
    *("x86_64", "riscv64", "riscv32", "aarch64", "arm32", "wasm32"),
    *("vulkan", "cuda", "rocm", "metal", "vmvx", "webgpu"),
)
_COLUMNS = (
    *("name", "model_name", "model_tags", "model_source", "target_arch", "compile_tags"),
    *("gen_config_id", "commit", "commit_time"),
    *METRICS,
    *(f"dispatch_bytes_{target}" for target in (*TARGETS, "other")),
    *("kernel_count", "container", "path", "cached", "compiler_version", "host"),
)


class ReportView(View):
    """`asked` is the breakdown that the user chose; `shown` the one for people to read.

    `verbatim` is the report's JSON as it was stored, with any keys that `Report` does not know.
    """

    def __init__(
        self,
        report: Report,
        *,
        asked: Breakdown | None = None,
        shown: Breakdown | None = None,
        advice: Sequence[Advice] | None = None,
        verbatim: object = None,
    ) -> None:
        self._verbatim = verbatim
        self._report, self._entries = report, report.compilation_statistics
        self._asked, self._shown, self._advice = asked, shown, advice

    def data(self) -> object:
        extras = {"breakdown": self._asked, "advice": self._advice}
        present = {key: value for key, value in extras.items() if value is not None}
        return (
            self._verbatim
            or {
                k: v
                for k, v in msgspec.structs.asdict(self._report).items()
                if v is not None or k.startswith("commit")
            }
            | present
        )

    def records(self) -> Iterator[Sequence[Cell]]:
        if self._advice is not None:
            yield Advice.__struct_fields__
            yield from map(msgspec.structs.astuple, self._advice)
        elif self._asked:
            yield ("name", "bytes", "module", "target", "exact", "depth", "leaf")
            yield from map(msgspec.structs.astuple, self._asked.rows)
        else:
            yield _COLUMNS
            yield from map(self._record, self._entries)

    def _record(self, entry: Entry) -> list[Cell]:
        info, module, measured = entry.compilation_info, entry.module, entry.measurement
        cells: dict[str, Cell] = {
            **msgspec.structs.asdict(info),
            "model_tags": ",".join(info.model_tags),
            "compile_tags": ",".join(info.compile_tags),
            "commit": self._report.commit,
            "commit_time": self._report.commit_time,
            **values_of(entry),
        }
        if module:
            by_target = dict(module.dispatch_bytes_by_target)
            cells |= {f"dispatch_bytes_{target}": by_target.pop(target, 0) for target in TARGETS}
            cells["dispatch_bytes_other"] = sum(by_target.values())
            cells["kernel_count"] = None if module.kernels is None else len(module.kernels)
            cells |= {"container": module.container, "path": module.path}
        if measured:
            cells |= {key: getattr(measured, key) for key in ("cached", "compiler_version", "host")}
        return [cells.get(column) for column in _COLUMNS]

    def document(self) -> Document:
        shown: list[Table] = []
        if self._shown and self._shown.by != "module":
            shown.append(tables.breakdown_table(self._shown, len(self._entries) > 1))
        elif self._entries and (self._advice is None or self._shown):
            shown.append(tables.size_table(self._entries, self._shown))
            shown += tables.target_tables(self._entries)
        if not self._asked:
            shown += tables.time_tables(self._entries)
        return self._document(shown)

    def _document(self, shown: list[Table]) -> Document:
        report, entries = self._report, self._entries
        total = sum(entry.module_component_sizes.file_bytes for entry in entries)
        headline = f"{plural(len(entries), 'module')}, {show(total)}"
        if report.problems:
            headline += f"; {plural(len(report.problems), 'problem')}"
        notes = [f"Commit {report.commit} {report.commit_time or ''}".strip()] * bool(report.commit)
        notes += [f"Compiler {version}" for version in report.compiler_versions]
        if self._advice == []:
            notes.append("No advice: there is nothing to strip, and nothing stands out.")
        advice = tables.advice_tables(self._advice or (), entries)
        everything = [*tables.problem_tables(report.problems), *shown, *advice]
        return Document(headline, notes, everything, "bad" if report.problems else "strong")

    def page(self) -> tuple[Document, dict[str, object]]:
        shown = [tables.flat_table(self._entries)] if self._entries else []
        if self._asked:
            shown.append(tables.breakdown_table(self._asked, len(self._entries) > 1))
        labels = [_short_label(entry) for entry in self._entries]
        uses = Counter(labels)
        modules = [
            {
                "name": entry.name,
                "label": label if uses[label] == 1 else entry.name,
                "values": values_of(entry),
                "targets": entry.targets,
                "tree": entry.tree,
                "bounded": [kernel.name for kernel in entry.kernels or () if not kernel.exact],
            }
            for entry, label in zip(self._entries, labels, strict=True)
        ]
        return self._document(shown), {"report": modules} if modules else {}

    def dialect(self, name: str) -> object:
        if name == "bencher":
            return {
                entry.name: {m: _bencher_value(s) for m, s in samples_of(entry).items()}
                for entry in self._entries
            }
        return [
            {"name": f"{entry.name} {metric}", "unit": METRICS[metric].unit, "value": value}
            for entry in self._entries
            for metric, value in values_of(entry).items()
        ]


def _short_label(entry: Entry) -> str:
    model, targets = entry.compilation_info.model_name, entry.targets
    return f"{model} [{', '.join(targets)}]" if model and targets else entry.name


def _bencher_value(samples: metrics.Samples) -> dict[str, int]:
    bounds = {"lower_value": min(samples), "upper_value": max(samples)} if samples[1:] else {}
    return {"value": metrics.median(samples), **bounds}
