"""Watches a compile for `profile`, and runs the further ones that some answers need."""

import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from msgspec.structs import replace

from collect_stats.compile.invocation import Placed, compile_in_turns
from collect_stats.compile.spec import ModelFile
from collect_stats.compile.watching import Facts, FailureSite, Outcome, Watch, Watcher
from collect_stats.model.profile import KernelTime, Profile
from collect_stats.model.report import Entry, Problem
from collect_stats.process.children import Bounds, Finished, Ticking, failure_in
from collect_stats.profile import times
from collect_stats.profile.banners import LLVM_FLAGS, banner_flags, read_turns
from collect_stats.profile.clock import PHASES_FLAG, finished_phases, read_clock
from collect_stats.profile.failures import confirmed_culprits, failure_site
from collect_stats.profile.host_ir import host_pass, read_host_ir
from collect_stats.profile.memory_watch import PRINTS_IR, MemoryWatch
from collect_stats.profile.observation import Observation
from collect_stats.profile.onnx_nodes import with_onnx_nodes
from collect_stats.profile.pass_banners import PASS_FLAGS, read_self_times
from collect_stats.profile.phase_dumps import IR_FLAGS, read_ir_facts
from collect_stats.profile.repeats import with_profile
from collect_stats.profile.source_lines import with_ir_facts, with_sources
from collect_stats.read.compiler.ir_text import dump_path
from collect_stats.toolchain.flags import bare_name

T = TypeVar("T")

_ONE_THREAD = "--mlir-disable-threading"
_HOST_IR = "host"  # Its file, among the dumps of the phases.
# These execution models dump no phase between `stream` and `hal`.
_INLINE_MODEL = re.compile(r"(?:^|=)inline-(?:static|dynamic)$")
_UNVERIFIED = "--mlir-print-assume-verified"  # Or all that is printed is verified once more.
_UNLINKED = "--iree-hal-link-executables=false"
_UNKNOWN_FLAG = re.compile(rb"Unknown command line argument '([^'=]+)")
_LOG_BYTES_SEARCHED = 1 << 16
_LARGEST_UNSHARED = 1 / 4
_LONGEST_UNSHARED_MS = 1000


class Profiling(MemoryWatch, frozen=True):
    """Finds a compile's time by phase and kernel, their source lines, and the module's memory."""

    cache_name = "profile by layer"

    def watcher(self, plain: Placed, bounds: Bounds) -> Watcher:
        return _Profiler(self, plain, bounds)

    def caught_up(self, facts: Facts, plain: Placed, bounds: Bounds) -> Facts:
        """Only an earlier release's profile lacks the IR, and that is taken again."""
        return facts

    def settled(self, facts: Facts, model: Path) -> Facts:
        facts = super().settled(facts, model)
        return replace(facts, ir_facts=facts.ir_facts and with_onnx_nodes(facts.ir_facts, model))

    def completed(self, entry: Entry, facts: Facts, model: ModelFile) -> Entry:
        if facts.profiles:
            entry = with_profile(entry, facts.profiles)
        if facts.ir_facts:
            entry = with_ir_facts(entry, facts.ir_facts, model.path)
        return super().completed(entry, facts, model)

    def explained(self, problem: Problem, facts: Facts, model: Path) -> Problem:
        if not problem.kernel or not facts.ir_facts:
            return problem
        [kernel] = with_sources((KernelTime(problem.kernel, 0),), facts.ir_facts, model)
        return replace(problem, source=kernel.source)


class _Profiler(Watcher):
    def __init__(self, watch: Watch, plain: Placed, bounds: Bounds) -> None:
        super().__init__(watch, plain, bounds)
        self._refused: set[str] = set()
        self._printing = [_UNVERIFIED]
        self._last: Observation | None = None
        self._profiles: list[Profile] = []

    def prepared(self) -> Placed:
        return self._watched(self._plain)

    def take(self, finished: Finished) -> Finished:
        """Reads what the repeat left. It is run again if the compiler lacks a flag of ours."""
        finished, self._last = _observed(self._plain, finished)
        if finished.failure and (refused := self._newly_refused()):
            self._refused |= refused
            return self.take(*compile_in_turns([self.prepared()], self._bounds))
        if self._printing and _crashed_after_a_failure(finished, self._last):
            self._printing = []  # Printing the broken IR as if it were sound may have done that.
            return self.take(*compile_in_turns([self.prepared()], self._bounds))
        if not finished.failure:
            self._profiles.append(times.profile_of(self._last, finished.sample.peak_rss_bytes))
        return finished

    def concluded(self, outcome: Outcome, last: Finished) -> Outcome:
        own, phases = self._plain.invocation, _ticking(self._plain).phases
        model = Path(own.inputs[own.model]), bare_name(own.model)
        ir_facts = read_ir_facts(phases, *model)
        host_ir = read_host_ir(phases / _HOST_IR, *model, dump_path(phases, "input"))
        shutil.rmtree(phases)  # They are large, and a worker would send them back.
        outcome = replace(outcome, facts=replace(outcome.facts, ir_facts=ir_facts, host_ir=host_ir))
        if last.failure:
            return replace(outcome, site=self._site(last))
        if failure := self._restore_outputs():
            return replace(outcome, failure=failure, site=FailureSite())
        profiles, warning = self._all_profiles(), None
        if self._watch.passes:
            profiles, warning = self._with_passes(profiles)
        return replace(outcome, facts=replace(outcome.facts, profiles=profiles), warning=warning)

    def _all_profiles(self) -> tuple[Profile, ...]:
        found = self._profiles
        if all(map(_may_hide_a_slow_kernel, found)):
            finished, seen = self._unlinked()
            if not finished.failure and (shares := times.optimizer_shares(seen)):
                found = [times.with_optimizer_shared(each, shares) for each in found]
        if self._refused:
            note = f"the compiler does not know {', '.join(sorted(self._refused))}"
            found = [replace(each, notes=(note, *each.notes)) for each in found]
        return tuple(found)

    def _with_passes(self, profiles: tuple[Profile, ...]) -> tuple[tuple[Profile, ...], str | None]:
        """The profiles with each pass's time, or else a warning that says why not."""
        with self._plain.aside([_ONE_THREAD, *PASS_FLAGS]) as placed:
            ticking = _ticking(placed)
            # A banner lists its pass's options. IREE 3.14 prints the format of the statistics from
            # memory that it does not own, and mostly dies of that.
            placed = placed._replace(ticking=ticking, statistics_flags=())
            [finished] = compile_in_turns([placed], self._bounds)
            clock = read_clock(ticking.ticks, *finished.sample[:2])
            finished, own = _read_apart(placed, finished, partial(read_self_times, clock))
        if finished.failure or own is None:
            cause = finished.failure or "printed no banners that are understood"
            return profiles, f"no pass times: asked to name each pass, the compiler {cause}"
        return tuple(replace(p, passes=times.pass_times(own, p.cpu_ms)) for p in profiles), None

    def _restore_outputs(self) -> str | None:
        """Compiles unwatched if watching may have changed what was written. Returns any failure."""
        if not any(map(PRINTS_IR.match, self._plain.invocation.flags)):
            return None
        return compile_in_turns([self._plain], self._bounds)[0].failure

    def _site(self, failed: Finished) -> FailureSite:
        assert self._last
        if self._unknown_flags() or (PHASES_FLAG in self._refused and not self._last.unfinished):
            return FailureSite()
        found = failure_site(self._last)
        if found.among_linked:
            again, seen = self._unlinked()
            if again.failure and (again.was_stopped, again.code) == (
                failed.was_stopped,
                failed.code,
            ):
                culprits = confirmed_culprits(seen, was_stopped=again.was_stopped)
                return replace(found, culprits=culprits)
        return found

    def _unlinked(self) -> tuple[Finished, Observation]:
        """Watches a compile in which each kernel goes through the back end alone."""
        with self._plain.aside([_UNLINKED]) as plain:
            return _observed(plain, *compile_in_turns([self._watched(plain)], self._bounds))

    def _watched(self, plain: Placed) -> Placed:
        ticking = _ticking(plain)
        shutil.rmtree(ticking.phases, ignore_errors=True)
        ticking.phases.mkdir()
        ours = [*self._flags(), f"{PHASES_FLAG}={ticking.phases}"]
        ours.append(f"--mlir-print-ir-before={host_pass(plain.invocation.flags)}")
        known = [flag for flag in ours if flag.partition("=")[0] not in self._refused]
        return plain._replace(more_flags=[*plain.more_flags, *known], ticking=ticking)

    def _flags(self) -> list[str]:
        is_inline = any(map(_INLINE_MODEL.search, self._plain.invocation.flags))
        banners = banner_flags(phase_ends_translation=not (is_inline or self._refused))
        return [_ONE_THREAD, *banners, *LLVM_FLAGS, *IR_FLAGS, *self._printing]

    def _unknown_flags(self) -> set[str]:
        with open(self._plain.log, "rb") as log:
            names = _UNKNOWN_FLAG.findall(log.read(_LOG_BYTES_SEARCHED))
        return {name.decode(errors="replace") for name in names}

    def _newly_refused(self) -> set[str]:
        ours = (*self._flags(), PHASES_FLAG)
        return self._unknown_flags() & {flag.partition("=")[0] for flag in ours} - self._refused


def _crashed_after_a_failure(finished: Finished, seen: Observation) -> bool:
    has_crashed = finished.code not in (0, 1) and not finished.was_stopped
    return has_crashed and any(turn.failed for turn in seen.turns)


def _may_hide_a_slow_kernel(profile: Profile) -> bool:
    bearable = max(profile.cpu_ms * _LARGEST_UNSHARED, _LONGEST_UNSHARED_MS)
    return times.optimizer_ms(profile) > bearable


def _ticking(placed: Placed) -> Ticking:
    return Ticking(placed.workspace / "ticks", placed.workspace / "phases")


def _observed(plain: Placed, finished: Finished) -> tuple[Finished, Observation]:
    ticks, phases = _ticking(plain)
    finished, (turns, host_ir) = _read_apart(plain, finished, read_turns)
    clock = read_clock(ticks, finished.sample.cpu_ms, finished.sample.wall_ms)
    ticks.unlink()
    seen = Observation(clock, finished_phases(phases), turns)
    (phases / _HOST_IR).write_bytes(host_ir)
    return finished, seen


def _read_apart(
    plain: Placed, finished: Finished, read: Callable[[BinaryIO, BinaryIO], T]
) -> tuple[Finished, T]:
    """Reads a watched compile, and leaves in its log what an unwatched one would have printed."""
    output = plain.log.rename(plain.workspace / "watched")
    with open(output, "rb") as log, open(plain.log, "wb") as diagnostics:
        seen = read(log, diagnostics)
    output.unlink()
    if finished.code and not finished.was_stopped:
        finished = finished._replace(failure=failure_in(plain.log, finished.code))
    return finished, seen
