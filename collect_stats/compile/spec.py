"""What goes into the compile engine, and what comes out."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmark_defs.origins import Origin
from benchmark_defs.paths import STATISTICS_FLAGS
from benchmark_defs.target_flags import flag_name, with_overrides
from collect_stats.analyse.sizes.layers import with_layers
from collect_stats.compile.inquiry import Inquiry
from collect_stats.compile.watching import FailureSite, Watch
from collect_stats.errors import FileError
from collect_stats.model.advice import Evidence
from collect_stats.model.execution import Execution
from collect_stats.model.report import CompilationInfo, Entry, Problem, Report
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.flags import Flag, resolve
from collect_stats.toolchain.import_flags import NO_IMPORT_FLAGS, ImportFlags


class ModelFile(msgspec.Struct, frozen=True):
    """A model, and how it is imported and called."""

    path: Path
    import_flags: ImportFlags = NO_IMPORT_FLAGS
    origin: Origin | None = None  # Until it is fetched from there, `path` is only a name.
    unavailable: FileError | None = None  # Why fetching it failed.
    inputs: tuple[str, ...] = ()  # As for `--input`, with absolute paths.
    function: str | None = None


class CompileSpec(msgspec.Struct, frozen=True):
    """One module to compile."""

    info: CompilationInfo
    model: ModelFile
    toolchain: Toolchain
    flags: tuple[Flag, ...]
    folder: str | None  # Where it goes under `--out-dir`, if anywhere.
    watch: Watch = Watch()
    compiler_noun: str = "the compiler"  # For messages.
    inquiry: Inquiry | None = None
    timeout: float | None = None  # In seconds, where the engine's own limit is not enough.

    @property
    def inputs(self) -> dict[str, str]:
        """The files that the flags name, by their staged paths."""
        return {name: path for flag in self.flags for name, path in flag.inputs.items()}

    @property
    def programs(self) -> tuple[str, ...]:
        return tuple(name for flag in self.flags for name in flag.programs)

    def with_flags(self, flags: Sequence[str]) -> "CompileSpec":
        """With flags from the command line, which win over its own of the same name."""
        added = resolve([flag for flag in flags if flag], Path.cwd(), self.flags)
        merged = with_overrides(*([flag.given for flag in each] for each in (self.flags, added)))
        remaining, kept = list(self.flags), []
        for given in merged[: len(merged) - len(added)]:
            if own := next((flag for flag in remaining if flag.given == given), None):
                remaining.remove(own)
            kept.append(own or Flag(given, given, given))  # A back end, spelt for a device.
        ours = {flag_name(flag) for flag in STATISTICS_FLAGS}
        chosen = tuple(flag for flag in (*kept, *added) if flag_name(flag.given) not in ours)
        return replace(self, flags=chosen)


class CompileResult(msgspec.Struct, frozen=True):
    """The module's entry or, if there is no module, a problem that says why."""

    spec: CompileSpec
    entry: Entry | None
    problems: tuple[Problem, ...] = ()
    site: FailureSite | None = None  # Where a watched compile failed.
    at_hand: Entry | None = None  # Under `keeps_files`: with paths that last as the engine does.
    evidence: Evidence | None = None  # For advice.

    def with_execution(self, execution: Execution) -> "CompileResult":
        assert self.entry
        return replace(self, entry=with_layers(replace(self.entry, execution=execution)))


def report_of(results: Sequence[CompileResult]) -> Report:
    return Report(
        compilation_statistics=tuple(each.entry for each in results if each.entry),
        problems=tuple(problem for each in results for problem in each.problems),
    )
