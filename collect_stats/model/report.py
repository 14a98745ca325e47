"""The report that `module-sizes`, `collect` and `run` write."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from collect_stats.model import parts
from collect_stats.model.advice import Advice
from collect_stats.model.budget import Check
from collect_stats.model.commit import Ancestry
from collect_stats.model.execution import Execution, KernelRun
from collect_stats.model.memory import Memory
from collect_stats.model.outcomes import RunOutcome, run_outcomes
from collect_stats.model.outside import Library, Parameter, ParameterFile, load_failures
from collect_stats.model.parts import Breakdown, Count, Kernel, Part
from collect_stats.model.profile import Profile, SourceLine
from collect_stats.model.weights import SourceFacts, UnnamedConstant, Weight, with_weights

SCHEMA_VERSION = 1

# A component that holds kernels which cannot be told from the rest of it.
KernelHost = Literal["vm", "const"]


class CompilationInfo(msgspec.Struct, frozen=True, gc=False):
    """Which module this is. All but `name` are null or empty without a benchmark config."""

    name: str = ""
    model_name: str | None = None
    model_tags: tuple[str, ...] = ()
    model_source: str | None = None
    target_arch: str | None = None
    compile_tags: tuple[str, ...] = ()
    gen_config_id: str | None = None

    def names(self) -> tuple[str | None, ...]:
        """All the text that it holds."""
        model = (self.model_name, self.model_source, *self.model_tags)
        return (self.name, *model, self.target_arch, *self.compile_tags, self.gen_config_id)

    def descriptive_name(self) -> str:
        """The name for a module from before configs stored one."""
        tags = f" [{','.join(self.model_tags)}]" if self.model_tags else ""
        return (
            f"{self.model_name}{tags} ({self.model_source}) {self.target_arch} "
            f"{','.join(self.compile_tags)}"
        ).rstrip()


class ModuleComponentSizes(msgspec.Struct, frozen=True, gc=False):
    """A module's sizes, with exactly the retired collector's keys: its readers reject others."""

    file_bytes: Count | None  # These two are null for C, whose VM part is not compiled yet.
    vm_component_bytes: Count | None
    const_component_bytes: Count
    total_dispatch_component_bytes: Count

    @property
    def remainder(self) -> int | None:
        """The overhead, plus whatever the retired collector missed if these sizes are its own."""
        if self.file_bytes is None or self.vm_component_bytes is None:
            return None
        return (
            self.file_bytes
            - self.vm_component_bytes
            - self.const_component_bytes
            - self.total_dispatch_component_bytes
        )


class IrStats(msgspec.Struct, frozen=True, gc=False):
    """The dispatch count, with exactly the retired collector's keys: its readers reject others."""

    stream_dispatch_count: Annotated[int, msgspec.Meta(ge=-1, le=2**63 - 1)] | None = None


class ModuleFacts(msgspec.Struct, frozen=True, gc=False):
    """What the file itself tells. `kernels` and `tree` are null where unknown or left out."""

    path: str | None = None
    container: str | None = None
    overhead_bytes: Count | None = None
    dispatch_bytes_by_target: dict[str, Count] = {}
    kernels: tuple[Kernel, ...] | None = None
    tree: Part | None = None
    warnings: tuple[str, ...] = ()
    parameter_bytes: Count | None = None
    library_bytes: Count | None = None
    shipped_bytes: Count | None = None
    compressed_bytes: Count | None = None
    parameters: tuple[Parameter, ...] | None = None
    parameter_files: tuple[ParameterFile, ...] = ()
    library: Library | None = None
    kernels_inside: KernelHost | None = None
    weights: tuple[Weight, ...] | None = None
    source_bytes_by_type: dict[str, Count] | None = None  # Of every tensor, found or not.
    unnamed_constants: tuple[UnnamedConstant, ...] | None = None  # Only a profile has them.
    # The rest of its parameter files, which ship whole. Null if it needs some and none is at hand.
    unused_parameter_bytes: Count | None = None
    parameter_header_bytes: Count | None = None  # With the padding.
    source: SourceFacts | None = None
    # What a runtime must offer: the bytecode's version, and each module's lowest version.
    requires: dict[str, str | int] | None = None


class PassTime(msgspec.Struct, frozen=True, gc=False):
    """A compiler pass's time over all its runs and threads, any passes that it runs included."""

    name: str
    time_ms: Count


class RecordedPaths(msgspec.Struct, frozen=True, gc=False):
    """Where a recorded compile ran, and its files as the command spelt them."""

    directory: str
    input: str | None
    output: str


class Measurement(msgspec.Struct, frozen=True, gc=False):
    """What `run` or `record` measured, with one sample for each repeat."""

    cached: bool = False
    compiler_version: str | None = None
    flags: tuple[str, ...] = ()
    cpu_ms: tuple[Count, ...] = ()
    wall_ms: tuple[Count, ...] = ()
    peak_rss_bytes: tuple[Count, ...] = ()
    host: str | None = None
    passes: tuple[PassTime, ...] | None = None
    recorded: RecordedPaths | None = None


def _known_part(name: str, size: int | None, kind: parts.Kind, *, exact: bool = True) -> Part:
    if size is None:
        return Part(name, 0, (), kind, lower_bound=True)
    return Part(name, size, (), kind, exact=exact)


def _unused_part(size: int, parameters: Iterable[Parameter]) -> Part:
    """The part for unused keys. They may share bytes, so each gets only as many as are left."""
    keys, left = [], size
    for each in parameters:
        if each.status == "unused":
            keys.append(Part(each.key, min(each.bytes, left), (), "parameter"))
            left -= keys[-1].bytes
    return parts.with_rest(parts.UNUSED_PARAMETERS, size, keys, "outside")


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One module."""

    compilation_info: CompilationInfo
    module_component_sizes: ModuleComponentSizes
    compilation_time_ms: Count | None = None
    ir_stats: IrStats | None = IrStats()
    stream_stats: dict[str, Count | None] | None = None
    module: ModuleFacts | None = None
    measurement: Measurement | None = None
    # The least that a metric can be, where its value is only that or is null.
    lower_bounds: dict[str, Count] | None = None
    profile: Profile | None = None
    memory: Memory | None = None
    execution: Execution | None = None

    @property
    def name(self) -> str:
        return self.compilation_info.name

    @property
    def kernels(self) -> tuple[Kernel, ...] | None:
        return self.module.kernels if self.module else None

    @property
    def weights(self) -> tuple[Weight, ...] | None:
        return self.module.weights if self.module else None

    @property
    def unnamed_constants(self) -> tuple[UnnamedConstant, ...]:
        return (self.module and self.module.unnamed_constants) or ()

    @property
    def tree(self) -> Part | None:
        return self.module.tree if self.module else None

    @property
    def components(self) -> list[Part]:
        """The four components, in order. They have children only where there is a tree."""
        if self.tree:
            return list(self.tree.of_kind("component"))
        sizes = self.module_component_sizes
        overhead_is_known = self.module is not None and self.module.overhead_bytes is not None
        return [
            _known_part(parts.VM, sizes.vm_component_bytes, "component"),
            Part(parts.CONST, sizes.const_component_bytes, (), "component"),
            Part(parts.DISPATCH, sizes.total_dispatch_component_bytes, (), "component"),
            _known_part(parts.OVERHEAD, sizes.remainder, "component", exact=overhead_is_known),
        ]

    @property
    def knows_what_ships(self) -> bool:
        """Whether it counts what is outside the file, as the first release's entries do not."""
        if self.module and self.module.shipped_bytes is not None:
            return True
        return "shipped_bytes" in (self.lower_bounds or ())

    @property
    def outside(self) -> list[Part]:
        """What is in its parameter files, and its library, if it has them or may have."""
        module, found = self.module, []
        if module is None or not self.knows_what_ships:
            return []
        if module.parameter_bytes != 0:
            keys = (Part(each.key, each.bytes, (), "parameter") for each in self.loaded_parameters)
            if module.parameter_bytes is None:
                known = parts.sum_of(parts.PARAMETERS, keys, "outside")
                found.append(msgspec.structs.replace(known, lower_bound=True))
            else:
                found.append(Part(parts.PARAMETERS, module.parameter_bytes, tuple(keys), "outside"))
        if module.unused_parameter_bytes:
            found.append(_unused_part(module.unused_parameter_bytes, module.parameters or ()))
        if module.parameter_header_bytes:
            found.append(
                Part(parts.PARAMETER_HEADERS, module.parameter_header_bytes, (), "outside")
            )
        if module.library and module.library.tree:
            found.append(parts.sum_of(parts.LIBRARY, [module.library.tree], "outside"))
        elif module.library_bytes != 0:
            found.append(_known_part(parts.LIBRARY, module.library_bytes, "outside"))
        return found

    @property
    def ships_otherwise(self) -> bool:
        """Whether what ships is more than the file or, as of an object, less."""
        shipped = self.module.shipped_bytes if self.module else None
        return bool(self.outside) or shipped not in (None, self.module_component_sizes.file_bytes)

    @property
    def shipped_parts(self) -> list[Part]:
        return [*self.components, *self.outside]

    @property
    def shown_parts(self) -> list[Part]:
        """As `shipped_parts`, with the parameters by layer, and any weights in place of keys."""
        exported = [each for each in self.weights or () if each.part == parts.PARAMETERS]
        keys = [Part(each.key, each.bytes, (), "parameter") for each in self.bare_parameters]
        return [
            with_weights(part, exported, keys) if part.name == parts.PARAMETERS else part
            for part in self.shipped_parts
        ]

    @property
    def bare_parameters(self) -> list[Parameter]:
        """The keys that it loads, and in which no weight was found."""
        filled = {each.pool for each in self.weights or () if each.part == parts.PARAMETERS}
        return [each for each in self.loaded_parameters if each.key not in filled]

    @property
    def loaded_parameters(self) -> list[Parameter]:
        listed = self.module.parameters if self.module else None
        return [each for each in listed or () if each.status != "unused"]

    @property
    def load_failures(self) -> list[str]:
        """Why it cannot load its parameters, if it cannot."""
        return [f"{self.name} {message}" for message in load_failures(self.loaded_parameters)]

    @property
    def kernel_runs(self) -> dict[str, KernelRun]:
        """Each kernel's part of one call, by its name."""
        runs = self.execution.kernels if self.execution else None
        return {each.name: each for each in runs or ()}

    @property
    def targets(self) -> dict[str, int]:
        """Dispatch bytes by target; empty in the retired collector's reports."""
        return self.module.dispatch_bytes_by_target if self.module else {}


class Problem(msgspec.Struct, frozen=True, omit_defaults=True):
    """An input that could not be read, or a compile that failed. `name` is the module's."""

    path: str
    message: str
    name: str | None = None
    command: str | None = None
    log: str | None = None
    # Of a compile that failed: where it was, and what it had used by then.
    kernel: str | None = None
    phase: str | None = None
    cpu_ms: Count | None = None
    peak_rss_bytes: Count | None = None
    source: SourceLine | None = None  # Of `kernel`.
    reproducer: str | None = None  # The command that compiles `kernel` alone.
    advice: str | None = None


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Compile times and sizes of a set of modules. What is unknown is null, never 0."""

    schema_version: int = SCHEMA_VERSION
    commit: str | None = None
    commit_time: str | None = None
    compilation_statistics: tuple[Entry, ...]
    problems: tuple[Problem, ...] = ()
    ancestry: Ancestry | None = None
    branch: str | None = None
    uncommitted: bool | None = None  # Tracked files had edits on top of `commit`.
    # The JSON has these three only where they were asked for.
    breakdown: Breakdown | None = None
    advice: tuple[Advice, ...] | None = None
    budgets: Check | None = None

    @property
    def outcomes(self) -> list[RunOutcome]:
        return run_outcomes((e.name, e.execution) for e in self.compilation_statistics)

    @property
    def has_profiles(self) -> bool:
        return any(entry.profile for entry in self.compilation_statistics)

    @property
    def compiler_versions(self) -> tuple[str, ...]:
        measurements = filter(None, (entry.measurement for entry in self.compilation_statistics))
        return tuple(sorted({m.compiler_version for m in measurements if m.compiler_version}))
