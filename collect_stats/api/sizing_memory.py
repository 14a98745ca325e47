"""Asks compiles for their modules' memory at run time, at the user's inputs."""

from collections.abc import Iterable

from msgspec.structs import replace

from collect_stats.api import arguments
from collect_stats.api.execute_options import ExecuteOptions
from collect_stats.compile.spec import CompileSpec
from collect_stats.diagnostics import warn_of_each
from collect_stats.errors import Warn
from collect_stats.model.report import Entry, Problem
from collect_stats.profile.memory_watch import MemoryWatch


def with_memory_watched(specs: Iterable[CompileSpec], options: ExecuteOptions) -> list[CompileSpec]:
    """Specs whose entries have `memory`. `inputs` and `function` win over a suite's."""
    inputs = tuple(arguments.texts(options.get("inputs"), "inputs"))
    function = arguments.optional_text(options.get("function"), "function")
    if inputs:
        from collect_stats.runtime.values import parse_input

        for text in inputs:
            parse_input(text)  # A wrong one is refused before any work.

    def watched(spec: CompileSpec) -> CompileSpec:
        own, watch = spec.model, spec.watch
        return replace(
            spec,
            model=replace(own, inputs=inputs or own.inputs, function=function or own.function),
            watch=watch if isinstance(watch, MemoryWatch) else MemoryWatch(watch.passes),
        )

    return [watched(spec) for spec in specs]


def misaddressed_inputs(entries: Iterable[Entry], warn: Warn) -> tuple[Problem, ...]:
    """An `--input` or a `--function` that fits no module is a problem, and else a warning."""
    known = [(entry.name, entry.memory) for entry in entries if entry.memory]
    problems = tuple(
        Problem(name, f"its memory is not that of the call asked for: {memory.reason}")
        for name, memory in known
        if memory.inputs_fit is False
    )
    if len(problems) == len(known):
        return problems
    warn_of_each([f"{each.path}: {each.message}" for each in problems], warn)
    return ()
