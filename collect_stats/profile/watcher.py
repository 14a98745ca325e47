"""Runs the watched compiles of one side, and the further ones that some answers need."""

import re
import shutil
import tempfile
from pathlib import Path

from msgspec.structs import replace

from collect_stats.compile.invocation import Bounds, Invocation, Placed, compile_in_turns
from collect_stats.model.profile import Profile
from collect_stats.process.children import Finished, Watch, failure_in
from collect_stats.profile import times
from collect_stats.profile.banners import BANNER_FLAGS, read_turns
from collect_stats.profile.failures import Whereabouts, confirmed_culprits, whereabouts
from collect_stats.profile.llvm_functions import LLVM_FLAGS
from collect_stats.profile.observation import Observation
from collect_stats.profile.pass_banners import PASS_FLAGS, read_self_times
from collect_stats.profile.phase_dumps import IR_FLAGS
from collect_stats.profile.ticks import PHASES_FLAG, finished_phases, read_clock

_ONE_THREAD = "--mlir-disable-threading"
_WATCHING = (_ONE_THREAD, *BANNER_FLAGS, *LLVM_FLAGS, *IR_FLAGS)
_UNLINKED = "--iree-hal-link-executables=false"
# With these the compiler prints IR into its outputs, which our flags for printing would change.
_PRINTS_IR = re.compile(r"--?[\w-]*(?:dump|listing|debug-level|output-format|reproducer)")
_UNKNOWN_FLAG = re.compile(rb"Unknown command line argument '([^'=]+)")
_LOG_BYTES_SEARCHED = 1 << 16
_LARGEST_UNSHARED = 1 / 4
_LONGEST_UNSHARED_MS = 1000


class Watcher:
    """`plain` is the compile as `run` would do it. `phases` gets the IR after each phase."""

    def __init__(self, plain: Placed, phases: Path, bounds: Bounds) -> None:
        self._plain, self._phases, self._bounds = plain, phases, bounds
        self._refused: set[str] = set()
        self._last: Observation | None = None
        self._profiles: list[Profile] = []

    def prepared(self) -> Placed:
        return self._watched(self._plain, self._phases)

    def take(self, finished: Finished) -> Finished:
        """Reads what the `prepared` compile left. It is run again if it lacks a flag of ours."""
        finished, self._last = self._observed(self._plain, self._phases, finished)
        if finished.failure and (refused := self._newly_refused()):
            self._refused |= refused
            return self.take(*compile_in_turns([self.prepared()], self._bounds))
        if not finished.failure:
            self._profiles.append(times.profile_of(self._last, finished.sample.peak_rss_bytes))
        return finished

    def profiles(self) -> tuple[Profile, ...]:
        """One for each repeat."""
        found = self._profiles
        if all(map(_may_hide_a_slow_kernel, found)):
            finished, seen = self._unlinked()
            if not finished.failure and (shares := times.optimizer_shares(seen)):
                found = [times.with_optimizer_shared(each, shares) for each in found]
        if self._refused:
            note = f"the compiler does not know {', '.join(sorted(self._refused))}"
            found = [replace(each, notes=(note, *each.notes)) for each in found]
        return tuple(found)

    def with_passes(self, profiles: tuple[Profile, ...]) -> tuple[tuple[Profile, ...], str | None]:
        """Also says why there are no passes, if so."""
        with self._aside() as folder:
            placed, ticks = _placed_in(folder, self._plain.side), Path(folder, "ticks")
            watch = Watch(ticks, Path(folder, "no-phases"))
            placed = placed._replace(more_flags=[_ONE_THREAD, *PASS_FLAGS], watch=watch)
            [finished] = compile_in_turns([placed], self._bounds)
            with open(placed.log, "rb") as log:
                own = read_self_times(log, read_clock(ticks, *finished.sample[:2]))
        if finished.failure or own is None:
            cause = finished.failure or "printed no banners that are understood"
            return profiles, f"no pass times: asked to name each pass, the compiler {cause}"
        return tuple(replace(p, passes=times.pass_times(own, p.cpu_ms)) for p in profiles), None

    def restore_outputs(self) -> str | None:
        """Compiles unwatched if watching may have changed what was written. Returns any failure."""
        if not any(map(_PRINTS_IR.match, self._plain.side.flags)):
            return None
        return compile_in_turns([self._plain], self._bounds)[0].failure

    def whereabouts(self, failed: Finished) -> Whereabouts:
        assert self._last
        if self._unknown_flags() or (PHASES_FLAG in self._refused and not self._last.unfinished):
            return Whereabouts()
        found = whereabouts(self._last)
        if found.among_linked:
            again, seen = self._unlinked()
            if again.failure and (again.was_stopped, again.code) == (
                failed.was_stopped,
                failed.code,
            ):
                culprits = confirmed_culprits(seen, was_stopped=again.was_stopped)
                return replace(found, culprits=culprits)
        return found

    def _aside(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(dir=self._plain.folder.parent)

    def _unlinked(self) -> tuple[Finished, Observation]:
        """Its module is another one, so it is thrown away."""
        with self._aside() as folder:
            plain = _placed_in(folder, self._plain.side)._replace(more_flags=[_UNLINKED])
            phases = Path(folder, "phases")
            [finished] = compile_in_turns([self._watched(plain, phases)], self._bounds)
            return self._observed(plain, phases, finished)

    def _watched(self, plain: Placed, phases: Path) -> Placed:
        shutil.rmtree(phases, ignore_errors=True)
        phases.mkdir()
        ours = [*_WATCHING, f"{PHASES_FLAG}={phases}"]
        known = [flag for flag in ours if flag.partition("=")[0] not in self._refused]
        output, ticks = _output_and_ticks(plain)
        flags = [*plain.more_flags, *known]
        return plain._replace(log=output, more_flags=flags, watch=Watch(ticks, phases))

    def _observed(
        self, plain: Placed, phases: Path, finished: Finished
    ) -> tuple[Finished, Observation]:
        """Leaves in the log only what an unwatched compile would have printed."""
        output, ticks = _output_and_ticks(plain)
        with open(output, "rb") as log, open(plain.log, "wb") as diagnostics:
            turns = read_turns(log, diagnostics)
        clock = read_clock(ticks, finished.sample.cpu_ms, finished.sample.wall_ms)
        output.unlink()
        ticks.unlink()
        if finished.code and not finished.was_stopped:
            finished = finished._replace(failure=failure_in(plain.log, finished.code))
        return finished, Observation(clock, finished_phases(phases), turns)

    def _unknown_flags(self) -> set[str]:
        with open(self._plain.log, "rb") as log:
            names = _UNKNOWN_FLAG.findall(log.read(_LOG_BYTES_SEARCHED))
        return {name.decode(errors="replace") for name in names}

    def _newly_refused(self) -> set[str]:
        ours = (*_WATCHING, PHASES_FLAG)
        return self._unknown_flags() & {flag.partition("=")[0] for flag in ours} - self._refused


def _may_hide_a_slow_kernel(profile: Profile) -> bool:
    bearable = max(profile.cpu_ms * _LARGEST_UNSHARED, _LONGEST_UNSHARED_MS)
    return times.optimizer_ms(profile) > bearable


def _placed_in(folder: str, side: Invocation) -> Placed:
    return Placed(side, Path(folder, "side"), Path(folder, "side.log"))


def _output_and_ticks(plain: Placed) -> tuple[Path, Path]:
    return plain.log.with_suffix(".watched"), plain.log.with_suffix(".ticks")
