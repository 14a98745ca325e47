"""The options that say whether and how modules are run. Checking them loads nothing heavy."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from collect_stats.api import arguments
from collect_stats.api.arguments import Texts
from collect_stats.errors import UsageError, unknown_name
from collect_stats.files import StrPath

_FLAGS = {"inputs": "--input", "memory_limit": "--memory-limit"}
# With one of these, a command that compiles has been asked to run its modules.
_ONLY_FOR_CALLS = ("threads", "tolerance", "runtime", "launcher")


class ExecuteOptions(TypedDict, total=False):
    """The options of every command that can run modules."""

    execute: bool | None
    inputs: Texts
    function: str | None
    threads: int | None
    tolerance: float | None
    runtime: StrPath | None
    launcher: Texts | None
    timeout: float | None
    memory_limit: int | str | None


def refuse_unknown(options: Mapping[str, object], kind: Any) -> None:
    """Refuses a keyword argument that the TypedDict `kind` lacks."""
    for name in options.keys() - kind.__optional_keys__:
        raise UsageError(unknown_name("argument", name, kind.__annotations__))


def runs_what_it_reads(options: ExecuteOptions) -> bool:
    """Whether to run files that we did not compile, which only `execute` itself allows."""
    refuse_unknown(options, ExecuteOptions)
    if options.get("execute"):
        return True
    for name in _given(options, options.keys() - {"execute"}):
        raise UsageError(f"{_FLAGS.get(name, f'--{name}')} goes with --execute")
    return False


def asks_for_calls(options: ExecuteOptions, *, by_inputs: bool) -> bool:
    """Whether the user of a command that compiles has asked to run its modules."""
    given = _given(options, (*_ONLY_FOR_CALLS, *(["inputs", "function"] if by_inputs else [])))
    if options.get("execute") is False and options.get("tolerance") is not None:
        raise UsageError("--tolerance judges a module's outputs, and --no-execute gives none")
    return bool(given) if options.get("execute") is None else bool(options["execute"])


def _given(options: Mapping[str, object], names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if arguments.several(options.get(name)))
