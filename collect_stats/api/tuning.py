"""`tune`"""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Unpack, get_args

from msgspec.structs import replace

from collect_stats.api import arguments
from collect_stats.api.arguments import Paths, Texts
from collect_stats.api.comparing import Tries, flags_to_try, trial_specs
from collect_stats.api.executing import calling_of
from collect_stats.api.overwriting import refuse_saving
from collect_stats.api.session import CompileOptions, Session
from collect_stats.api.trials_result import TrialsResult
from collect_stats.compile.engine import Engine
from collect_stats.compile.spec import CompileSpec
from collect_stats.errors import CollectStatsError, UsageError, unknown_name
from collect_stats.files import StrPath, as_text
from collect_stats.model.execution import RUN_TIME_METRICS
from collect_stats.model.metrics import METRICS, PROFILE_CPU_TIME
from collect_stats.model.report import Problem
from collect_stats.model.trials import Ending, Trial, Tuning
from collect_stats.process.scratch import scratch_folder
from collect_stats.runtime.compiled import CompiledModules
from collect_stats.toolchain.flags import expand_flag_files
from collect_stats.trials.proving import Proof
from collect_stats.trials.records import diff_of, front_of, goal_of, notes_on, trial_of, weighed_by
from collect_stats.trials.tunables import Allowance, Tunable, tunables_for
from collect_stats.trials.tuning import Clock, Flags, TimeIsUp, Tuner
from collect_stats.trials.workbench import Variant, Workbench, budgets_for

_USUAL_SECONDS = 600
# Whatever is still running is stopped at this multiple of the time limit.
_LAST_MOMENT = 1.04
_NOT_MINIMIZED = (PROFILE_CPU_TIME.key, "max_error")


def tune_flags(
    model: Paths,
    minimize: str,
    *,
    tries: Tries = (),
    allow: Texts = (),
    time_limit: float | None = None,
    seed: int = 0,
    save_flags: StrPath | None = None,
    compiler: StrPath | None = None,
    **options: Unpack[CompileOptions],
) -> TrialsResult:
    """Searches for the flags that make a metric least, within the budgets, and proves them."""
    clock = Clock(time.monotonic(), arguments.positive(time_limit, "time_limit") or _USUAL_SECONDS)
    session, allowed = Session(options, CompileOptions), arguments.texts(allow, "allow")
    seed, saved = (
        arguments.count(seed, "seed") or 0,
        arguments.optional_path(save_flags, "save_flags"),
    )
    _check_choices(arguments.text(minimize, "minimize"), allowed, options)
    own = [tuple(expand_flag_files(each, Path.cwd())) for each in flags_to_try(tries)]
    calling = calling_of(options)._replace(allowed_types=("f16",) * ("precision" in allowed))
    toolchain = session.toolchain(arguments.compiler(compiler, "compiler"))
    spec = _only(trial_specs(session, model, toolchain, options))
    if saved is not None:
        refuse_saving(saved, [*session.inputs, spec.model.path, *spec.inputs.values()])
    budgets = budgets_for(spec.info.name, session.budgets)
    named = [minimize, *(key for each in budgets for key in each.limits)]
    metrics = weighed_by(named)
    ending: Ending = "time limit"
    problems: tuple[Problem, ...] = ()
    with session.engine([spec], keeps_files=True) as engine, scratch_folder() as scratch:
        bench = Workbench(CompiledModules(engine, calling, scratch), budgets, named)
        tuner = Tuner(
            engine, bench, replace(spec, folder=None), minimize, clock, session.diagnostics
        )
        proof = Proof(tuner, metrics[:3])
        with _stopping(engine, clock), contextlib.suppress(CancelledError):
            if problems := _refusals(default := tuner.start(), named):
                trials = (trial_of(default, "default"),)
                return TrialsResult(trials=trials, weighed_by=metrics, problems=problems)
            assert default.entry
            given = [flag.given for flag in spec.flags]
            table = tunables_for(
                spec.toolchain, default.entry.targets, given, {*map(goal_of, named)}
            )
            tunables = [
                *(Tunable((each,), "", frozenset(), frozenset()) for each in own),
                *(each for each in table if each.needs in (None, *allowed)),
            ]
            with contextlib.suppress(TimeIsUp):
                tuner.search(tunables, seed, is_patient=time_limit is not None)
                ending = "converged"
            session.diagnostics.say(
                f"tried {len(tuner.variants):,} variants; measuring the best again"
            )
            proof.run(tunables)
            if proof.winner is not None and options.get("out_dir"):
                problems = engine.submit(spec.with_flags(proof.winner)).result().problems
            coarse = CompiledModules(engine, calling._replace(allowed_types=("f16",)), scratch)
            withheld = [t for t in table if t not in tunables and tuner.goal in t.serves]
            proof.try_withheld(withheld, Workbench(coarse, (), named))
    if session.signals:
        ending = "interrupted"
    elif not tuner.variants:
        raise CollectStatsError(
            f"{as_text(spec.model.path)}: the time limit of {clock.limit:g} s passed before even "
            "the default was measured; raise --time-limit"
        )
    result = _result(tuner, proof, metrics, ending, seed)
    result = replace(result, problems=problems)._made_from(session.inputs)
    if saved is not None and result.best:
        result.save_flags(saved)
        session.diagnostics.say(f"wrote {saved}; give it to iree-compile as @{saved}")
    session.raise_if_interrupted(result)
    return result


def _check_choices(minimize: str, allowed: Sequence[str], options: CompileOptions) -> None:
    choices = [key for key in METRICS if key not in _NOT_MINIMIZED]
    if minimize not in choices:
        raise UsageError(f"--minimize: {unknown_name('metric', minimize, choices)}")
    for each in set(allowed) - set(get_args(Allowance)):
        raise UsageError(f"--allow: {unknown_name('kind of flag', each, get_args(Allowance))}")
    if options.get("execute") is False:
        raise UsageError("tune runs every variant, so that a broken one cannot win")


def _only(specs: Sequence[CompileSpec]) -> CompileSpec:
    if len(specs) > 1:
        names = ", ".join(each.info.name for each in specs[:3])
        raise UsageError(f"tune takes one model for one target, not {len(specs)}: {names}")
    return specs[0]


@contextlib.contextmanager
def _stopping(engine: Engine, clock: Clock) -> Iterator[None]:
    timer = threading.Timer(
        min(_LAST_MOMENT * clock.limit - clock.elapsed, threading.TIMEOUT_MAX), engine.cancel
    )
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _refusals(default: Variant, named: Sequence[str]) -> tuple[Problem, ...]:
    """The problems of a default that does not work. Raises UsageError if it cannot be judged."""
    name, execution = default.result.spec.info.name, default.execution
    if execution is None:
        return default.result.problems
    if execution.is_broken:
        return (
            Problem(name, f"is {execution.status} without any flag of ours: {execution.reason}"),
        )
    if execution.status != "ok":
        raise UsageError(f"{name}: tune must run it to prove a winner, but {execution.reason}")
    for key in named:
        if default.value(key) is None and key != "max_error":
            cause = f": {execution.reason}" if execution.reason and key in RUN_TIME_METRICS else ""
            raise UsageError(f"{name}: {key} is not known, so it cannot be tuned{cause}")
    return ()


def _result(
    tuner: Tuner, proof: Proof, metrics: tuple[str, str, str, str], ending: Ending, seed: int
) -> TrialsResult:
    trials: dict[Flags, Trial] = {}
    names: dict[str | None, str] = {}
    for number, (flags, variant) in enumerate(tuner.variants.items()):
        name = f"trial {number}" if flags else "default"
        is_fresh = flags in proof.remeasured
        diff = diff_of(tuner.variants[()], variant, together=is_fresh and tuner.compares_compiles)
        twin = names.setdefault(variant.identity, name) if variant.identity else name
        trial = trial_of(variant, name, diff if flags else None)
        trials[flags] = replace(
            trial, same_as=twin if twin != name else None, is_rough=not is_fresh
        )
    winner = proof.winner
    if not proof.is_settled:
        winner = next(
            (f for f in (tuner.best, ()) if f in trials and trials[f].status == "ok"), None
        )
    missing = [v for v in tuner.variants.values() if v.works and not v.keeps_budgets]
    nearest = (
        min(missing, key=lambda v: (v.excess, len(v.flags)), default=None)
        if winner is None
        else None
    )
    tuning = Tuning(
        tuner.metric,
        ending,
        proof.is_settled,
        tuner.compiles,
        round(tuner.clock.elapsed, 1),
        seed,
        ()
        if winner is None
        else tuple(as_text(f.absolute) for f in tuner.spec.with_flags(winner).flags),
        tuple(proof.gains),
        trials[nearest.flags] if nearest else None,
        tuple(proof.allowing),
    )
    best = None if winner is None else trials[winner]
    return TrialsResult(
        trials=tuple(trials.values()),
        best=best,
        front=tuple(front_of([*trials.values()], metrics[:3], best)),
        weighed_by=metrics,
        tuning=tuning,
        notes=tuple(notes_on([*tuner.variants.values()])),
    )
