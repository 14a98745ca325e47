"""Saved reports: ours, and the retired collector's of every period."""

import itertools
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming
from collect_stats.model.parts import COMPONENTS
from collect_stats.model.report import SCHEMA_VERSION, Entry, IrStats, Report
from collect_stats.read.compiler.statistics import corrected
from collect_stats.read.text import decode_json, read_text
from collect_stats.read.untyped_tree import with_kinds

_WHAT = "a collect-stats report"
_HEAD_BYTES = 512


REPORT = "collect"
# A key that tells which command saved a result. The first one that is there decides.
_TELLING_KEYS = {
    "compilation_statistics": REPORT,
    "regressed": "diff",
    "trials": "compare",
    "unbudgeted": "check",
    "log_version": "ninja-log",
    "series": "history show",
    "creep": "history changes",
}


class _Version(msgspec.Struct):
    schema_version: int = SCHEMA_VERSION


def kind_of_saved(content: bytes | bytearray) -> str:
    """The command that saved this JSON. `REPORT` stands for any report, and for what is unknown."""
    try:
        keys = decode_json(content, dict[str, msgspec.Raw], _WHAT)
    except FormatError:
        return REPORT
    command = next((each for key, each in _TELLING_KEYS.items() if key in keys), REPORT)
    if command != REPORT:
        _require_known(decode_json(content, _Version, _WHAT).schema_version)
    return command


def read_report(path: StrPath) -> Report:
    with naming(path):
        return parse_report(read_text(path, limits.REPORT_BYTES))


def parse_report(content: bytes | bytearray) -> Report:
    try:
        report = decode_json(content, Report, _WHAT)
    except FormatError:
        _require_no_artifact(content)
        if (command := kind_of_saved(content)) != REPORT:
            cause = f"is a result of `{command}`, not a report; `render` or load_result shows it"
            raise FormatError(cause) from None
        _require_known(decode_json(content, _Version, _WHAT).schema_version)
        raise
    _require_known(report.schema_version)
    limits.check_names(_names(report))
    entries = [modernised(entry) for entry in report.compilation_statistics]
    return replace(report, compilation_statistics=tuple(entries))


def _require_no_artifact(content: bytes | bytearray) -> None:
    from collect_stats.read.artifacts import kind_of

    if kind := kind_of(bytes(content[:_HEAD_BYTES])):
        raise FormatError(f"looks like {kind.noun}, not a report; `module-sizes` reads it")


def _require_known(version: int) -> None:
    if version > SCHEMA_VERSION:
        raise FormatError(
            f"has schema_version {version}, and this release reads up to {SCHEMA_VERSION}; "
            "upgrade collect-stats"
        )


def _names(report: Report) -> Iterator[str | None]:
    """The names that tables show. Messages are left out: a compiler may make them long."""
    yield from (report.commit, report.commit_time, *report.compiler_versions)
    for problem in report.problems:
        yield from (problem.name, problem.path)
    for entry in report.compilation_statistics:
        yield from entry.compilation_info.names()
        yield from entry.targets
        if entry.module:
            yield entry.module.path
        for kernel in entry.kernels or ():
            yield from (kernel.name, kernel.target, kernel.variant)
        for level in entry.tree.levels() if entry.tree else ():
            yield from [part.name for part in level]
        if ran := entry.execution:
            yield from (ran.function, ran.runtime, ran.host, ran.device, ran.launcher)
            yield from (each.name for each in ran.kernels or ())
        if entry.measurement:
            yield entry.measurement.host
            yield from (each.name for each in entry.measurement.passes or ())
    for row in report.breakdown.rows if report.breakdown else ():
        yield from (row.name, row.module, row.target, row.variant)
    yield from (advice.module for advice in report.advice or ())
    for result in report.budgets.results if report.budgets else ():
        yield from (result.name, result.metric, *(part.name for part in result.largest_parts))


def modernised(entry: Entry) -> Entry:
    """The entry as this release would have written it."""
    info = entry.compilation_info
    if not info.name:
        if not info.model_name:
            raise FormatError(f"is not {_WHAT}: an entry has neither name nor model_name")
        entry = replace(entry, compilation_info=replace(info, name=info.descriptive_name()))
    if (measured := entry.measurement) and (paths := measured.recorded):
        from collect_stats.record.command_line import without_wrapper

        flags, model = without_wrapper(measured.flags, paths.input, measured.compiler_version)
        measured = replace(measured, flags=flags, recorded=replace(paths, input=model))
        entry = replace(entry, measurement=measured)
    # The retired collector wrote -1 for a count that it did not know.
    if entry.ir_stats is None or entry.ir_stats.stream_dispatch_count == -1:
        entry = replace(entry, ir_stats=IrStats())
    # The first release passed the compiler's statistics on as they were.
    if entry.stream_stats and entry.lower_bounds is None:
        const_bytes = entry.module_component_sizes.const_component_bytes
        stats, bounds = corrected(entry.stream_stats, None, const_bytes)
        entry = replace(entry, stream_stats=stats, lower_bounds=bounds)
    if entry.module and (tree := entry.module.tree):
        if next(itertools.islice(tree.levels(), limits.TREE_DEPTH, None), None):
            raise FormatError(f"a module's tree is past the limit of {limits.TREE_DEPTH} levels")
        if tree.kind is None:
            typed = with_kinds(tree, entry.module.kernels or ())
            entry = replace(entry, module=replace(entry.module, tree=typed))
        if entry.tree and [each.name for each in entry.tree.of_kind("component")] != [*COMPONENTS]:
            raise FormatError(f"the tree of {entry.name} does not hold the four components")
    return entry
