"""`compare`, and what it shares with `tune`."""

import contextlib
import shlex
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError
from typing import Unpack

from msgspec.structs import replace

from benchmark_defs.paths import safe_name
from collect_stats.api import arguments
from collect_stats.api.arguments import Paths, Texts
from collect_stats.api.execute_options import asks_for_calls
from collect_stats.api.executing import calling_of
from collect_stats.api.session import CompileOptions, Session
from collect_stats.api.sizing_memory import with_memory_watched
from collect_stats.api.trials_result import TrialsResult
from collect_stats.api.verdicts import Thresholds, thresholds_of
from collect_stats.compile.spec import CompileSpec
from collect_stats.errors import CollectStatsError, UsageError
from collect_stats.files import as_text
from collect_stats.model.budget import glob_matches
from collect_stats.model.grouping import grouped
from collect_stats.model.report import Problem
from collect_stats.process.scratch import scratch_folder
from collect_stats.runtime.compiled import CompiledModules
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.trials.comparing import Comparison, Row
from collect_stats.trials.records import weighed_by
from collect_stats.trials.workbench import TrialWatch, Variant

# Each is a text of flags, split as a shell would, or a list of them.
Tries = str | Iterable[Texts]


def compare_variants(
    models: Paths = (),
    tries: Tries = (),
    *,
    compiler: Paths | None = None,
    thresholds: Thresholds = (),
    threshold_files: Paths = (),
    **options: Unpack[CompileOptions],
) -> TrialsResult:
    """Compiles and runs each model as it is and with each of `tries`, under each compiler."""
    session, added = Session(options, CompileOptions), flags_to_try(tries)
    limits, limit_files = thresholds_of(thresholds, threshold_files)
    session.inputs += limit_files
    asks_for_calls(options, by_inputs=True)
    calling, toolchains = calling_of(options), session.toolchains(compiler)
    specs = trial_specs(session, models, toolchains[0], options)
    rows = [_rows_of(spec, toolchains, added) for spec in specs]
    metrics = weighed_by([key for each in session.budgets for key in each.limits])
    every_spec = [row.spec for own in rows for row in own]
    with session.engine(every_spec, keeps_files=True) as engine, scratch_folder() as scratch:
        runs = options.get("execute") is not False
        modules = CompiledModules(engine, calling, scratch) if runs else None
        done = Comparison(engine, modules, session.budgets, limits, metrics, session.diagnostics)
        with contextlib.suppress(CancelledError):
            done.run(rows, session.repeat)
    result = TrialsResult(
        trials=tuple(done.trials),
        steps=tuple(done.steps),
        weighed_by=metrics,
        notes=tuple(done.notes),
        problems=tuple(_problems_of(done.variants, has_tolerance=calling.tolerance is not None)),
    )._made_from(session.inputs)
    session.raise_if_interrupted(result)
    return result


def flags_to_try(tries: Tries) -> list[tuple[str, ...]]:
    """Each set of flags once. An empty one is the default, which is always tried."""
    found = []
    for each in arguments.several(tries):
        try:
            words = shlex.split(each) if isinstance(each, str) else arguments.texts(each, "tries")
        except ValueError as error:
            raise UsageError(f"--try {each}: {error}") from None
        if words and not words[0].startswith(("-", "@")):
            raise UsageError(f"--try takes flags for iree-compile, and {words[0]!r} is none")
        found.append(tuple(words))
    return [each for each in dict.fromkeys(found) if each]


def trial_specs(
    session: Session, models: Paths, toolchain: Toolchain, options: CompileOptions
) -> list[CompileSpec]:
    """The default of each model and target. Refuses budgets that are for none of them."""
    planned = (each.with_flags(session.flags) for each in session.planned(models, toolchain))
    specs = with_memory_watched((replace(each, watch=TrialWatch()) for each in planned), options)
    names = [spec.info.name for spec in specs]
    idle = [b.match for b in session.budgets if not any(glob_matches(b.match, n) for n in names)]
    messages = [
        f"the budget for {match!r} matches no module; names look like {names[0]!r}"
        for match in idle
    ]
    if idle and len(idle) == len(session.budgets):
        raise CollectStatsError(f"{as_text(session.inputs[0])}: {messages[0]}")
    for message in messages:
        session.diagnostics.warn(message)
    return specs


def _rows_of(
    spec: CompileSpec, toolchains: Sequence[Toolchain], added: Sequence[tuple[str, ...]]
) -> list[Row]:
    releases, rows = [each.release for each in toolchains], []
    for place, toolchain in enumerate(toolchains, 1):
        is_telling = toolchain.release and releases.count(toolchain.release) == 1
        compiler = toolchain.release if is_telling else f"compiler {place}"
        for number, flags in enumerate([(), *added]):
            words = [compiler if len(toolchains) > 1 else None, f"try {number}" if number else None]
            name = ", ".join(filter(None, words)) or "default"
            folder = f"{spec.folder}/{safe_name(name.replace(', ', '_'))}"
            own = replace(spec.with_flags(flags), toolchain=toolchain, folder=folder)
            rows.append(Row(name, flags, own))
    return rows


def _problems_of(variants: Sequence[Variant], *, has_tolerance: bool) -> Iterable[Problem]:
    """A variant that fails is a row. It is a problem when nothing is left to compare."""
    for own in grouped((each.result.spec.info.name, each) for each in variants).values():
        if not any(each.entry for each in own):
            yield from own[0].result.problems
        yield from (problem for each in own if each.entry for problem in each.result.problems)
    if has_tolerance and all(v.value("max_error") is None for v in variants if v.works):
        for each in [each for each in variants if each.works][:1]:
            cause = (each.execution and each.execution.reason) or "there is no reference"
            yield Problem(each.result.spec.info.name, f"--tolerance cannot be applied: {cause}")
