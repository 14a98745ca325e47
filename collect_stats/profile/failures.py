"""Where a watched compile was when it failed."""

from collect_stats.compile.watching import Culprit, FailureSite
from collect_stats.profile.banners import Turn
from collect_stats.profile.observation import Executable, Observation


def failure_site(seen: Observation) -> FailureSite:
    """The phase and the kernels that failed: several, since the compiler goes on after one."""
    if not (turns := seen.unfinished):
        return FailureSite(seen.last_phase)
    culprits = tuple(filter(None, (_culprit(seen, turn) for turn in turns)))
    return FailureSite(seen.phase_of(turns[0]), culprits, among_linked=not culprits)


def _culprit(seen: Observation, turn: Turn) -> Culprit | None:
    executable, start_ms = seen.executable_of(turn), seen.start_ms(turn)
    if seen.evaluates_constants(turn):
        executable = Executable(turn.executable, turn.exports)
    elif executable is None and turn.end is None and turn.llvm:
        executable = seen.owner_of(turn.llvm[-1].function)
        start_ms = seen.clock.at_byte(turn.llvm[-1].offset).clock_ms
    if executable is None:
        return None
    return Culprit(executable.kernel, executable.name, seen.end_ms(turn) - start_ms)


def confirmed_culprits(unlinked: Observation, *, was_stopped: bool) -> tuple[Culprit, ...]:
    """The culprits by a second compile, in which each kernel went through the back end alone.

    That takes longer, so a limit may stop it in any kernel. Only one that took more than all the
    others together is blamed for that.
    """
    found = failure_site(unlinked).culprits
    if not was_stopped:
        return found
    turns = [turn for turn in unlinked.turns if turn.step == "serialize"]
    all_ms = sum(unlinked.end_ms(turn) - unlinked.start_ms(turn) for turn in turns)
    if not turns or turns[-1].end is not None:
        return ()
    return tuple(each for each in found if 2 * each.cpu_ms > all_ms)
