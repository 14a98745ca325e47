"""Reading one module, and the functions that have the retired collector's names."""

import dataclasses
import functools
import io
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TextIO

from msgspec import Struct
from msgspec.structs import replace

from collect_stats import limits
from collect_stats.api import arguments
from collect_stats.api.arguments import Paths
from collect_stats.api.reports import size_modules
from collect_stats.collect.libraries import Libraries
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import python_warning
from collect_stats.files import StrPath, naming
from collect_stats.model.log import module_target
from collect_stats.model.report import CompilationInfo, ModuleComponentSizes, ModuleFacts
from collect_stats.ninja.lines import LogLines
from collect_stats.ninja.log import module_lines
from collect_stats.read.binary.window import Window, seeking_reader
from collect_stats.read.settings.config import parse_config
from collect_stats.read.text import unix_lines
from collect_stats.read.vmfb.module import Module, open_module
from collect_stats.read.vmfb.segments import read_segments


@dataclasses.dataclass(frozen=True, slots=True)
class ShippedModule(Module):
    """A module, with the sizes of what ships beside it. One that is not known is None."""

    shipped_bytes: int | None
    parameter_bytes: int | None
    library_bytes: int | None

    def __reduce__(self) -> tuple[Any, ...]:
        return ShippedModule, tuple(getattr(self, each.name) for each in dataclasses.fields(self))


def read_module(path: StrPath, *, parameters: Paths = ()) -> ShippedModule:
    """One `.vmfb`. Its kernels and tree are worked out when first used."""
    path, diagnostics = arguments.path(path, "path"), Diagnostics()
    module = Libraries(diagnostics).linked_module(open_module(path), path)
    problems = diagnostics.problems
    facts = replace(module.facts(detail=False), shipped_bytes=module.sizes.file_bytes)
    if parameters or facts.parameters or facts.parameter_bytes != 0 or module.needed_library:
        # Its warnings are the module's own, and have their attribute.
        quiet = Diagnostics(lambda _: None)
        report = size_modules(path, parameters=parameters, detail=False, diagnostics=quiet)
        problems, entries = list(report.problems), report.compilation_statistics
        facts = (entries[0].module if entries else None) or ModuleFacts()
    for problem in problems:
        python_warning(f"{problem.path}: {problem.message}")
    sizes = (facts.shipped_bytes, facts.parameter_bytes, facts.library_bytes)
    return ShippedModule(module.name, module.path, module._segments, *sizes)


def match_module_cmake_target(path: StrPath) -> str | None:
    """The last three parts of `path` if they are `e2e_test_artifacts/iree_*/module.vmfb`."""
    return module_target(str(PurePath(path)))


def _name_of(file: object) -> str:
    return str(getattr(file, "name", "<stream>"))


def _encoded(text: TextIO) -> Iterator[bytes]:
    for index, chunk in enumerate(iter(functools.partial(text.read, 1 << 18), "")):
        yield (chunk if index else chunk.removeprefix("\ufeff")).encode("utf-8", "replace")


def parse_compilation_time_from_ninja_log(log: TextIO) -> dict[str, int | None]:
    """Milliseconds by CMake module target; None where the log holds no timing."""
    with naming(_name_of(log)):
        lines = LogLines(unix_lines(_encoded(log)))
        found = module_lines(lines)
    for warning in lines.warnings():
        python_warning(f"{_name_of(log)}: {warning}")
    return {target: line.duration_ms for line in found if (target := module_target(line.path))}


def get_module_component_info(module: BinaryIO, module_file_bytes: int) -> ModuleComponentSizes:
    """The component sizes of the module in a seekable binary file."""
    with naming(_name_of(module)):
        size = module.seek(0, io.SEEK_END)
        segments = read_segments(Window(seeking_reader(module), 0, size))
    warnings = segments.warnings
    if size != module_file_bytes:
        warnings += (f"has {size:,} bytes, not the {module_file_bytes:,} given as file_bytes",)
    for warning in warnings:
        python_warning(f"{_name_of(module)}: {warning}")
    return replace(segments.sizes, file_bytes=module_file_bytes)


class ModuleInfo(Struct, frozen=True):
    module_path: Path
    stream_stats_path: Path


def get_module_map_from_compilation_benchmark_config(
    compilation_benchmark_config_data: TextIO, e2e_test_artifacts_dir: PurePath
) -> dict[CompilationInfo, ModuleInfo]:
    """The files of each module that a compilation benchmark config lists, in its order."""
    with naming(_name_of(compilation_benchmark_config_data)):
        text = compilation_benchmark_config_data.read(limits.CONFIG_BYTES + 1)
        limits.check(len(text), limits.CONFIG_BYTES, "characters")
        content = text.removeprefix("\ufeff").encode("utf-8", "replace")
        listed = parse_config(content, PurePath(e2e_test_artifacts_dir), python_warning)
    return {each.info: ModuleInfo(Path(each.module_path), Path(each.stats_path)) for each in listed}
