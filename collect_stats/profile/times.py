"""Sums what was seen of a compile that ended well into its profile."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from collect_stats.model.profile import KernelTime, Profile, Span, Stretch
from collect_stats.profile.banners import Turn
from collect_stats.profile.observation import OUTPUT, Executable, Observation

T = TypeVar("T")

LLVM_OPTIMIZER = "LLVM's optimizer, on all kernels at once"
_LLVM_SUPPORT = "LLVM's back end, on support code"
_LINKED = "serializing linked kernels"
_LINKER = "linking and packing kernels"
_CONSTANTS = "evaluating constants"
_PRINTING = "printing kernels for this profile"
_BEFORE = "the whole program, before its kernels"
_BETWEEN = "the whole program, between kernels"
_AFTER = "the whole program, after its kernels"
_NO_PASS = "[outside any pass]"


class _Piece(NamedTuple):
    owner: Executable | str
    start_ms: int
    end_ms: int


def profile_of(seen: Observation, peak_rss_bytes: int) -> Profile:
    total, notes = seen.clock.total_ms, []
    estimated = not seen.clock.is_cpu
    if estimated:
        notes.append("this system tells no CPU time of a running process: it is split by wall time")
    phase_spans = list(_phase_spans(seen))
    phases = tuple(Stretch(each.name, each.cpu_ms, estimated) for each in phase_spans)
    if not phases:
        notes.append("no time by phase: the compiler dumped no phases that are understood")
    profile = Profile(
        total, phases or None, spans=tuple(phase_spans), peak_rss_bytes=peak_rss_bytes
    )

    if any(turn.end is None for turn in seen.turns):
        notes.append("no time by kernel: the compiler's banners do not come in pairs")
        return replace(profile, notes=tuple(notes))
    # Without any banner there are no kernels here, and only the module can tell if that is right.
    pieces = list(_pieces(seen))
    owned = Counter[Executable | str](dict.fromkeys(seen.executables.values(), 0))
    for piece in pieces:
        owned[piece.owner] += piece.end_ms - piece.start_ms
    if owned[_LINKED]:
        notes.append("kernels lack their share of the back end, which named no functions")
    ranked = owned.most_common()
    return replace(
        profile,
        kernels=tuple(
            KernelTime(owner.kernel, ms, estimated=estimated, executable=owner.name)
            for owner, ms in ranked
            if isinstance(owner, Executable)
        ),
        outside_kernels=tuple(
            Stretch(owner, ms, estimated) for owner, ms in ranked if isinstance(owner, str) and ms
        ),
        spans=tuple(
            sorted([*phase_spans, *_spans(pieces, phase_spans)], key=lambda span: span.start_ms)
        ),
        notes=tuple(notes),
    )


def _phase_spans(seen: Observation) -> Iterator[Span]:
    start = 0
    for count, name in enumerate([*seen.phases, OUTPUT] if seen.phases else [], 1):
        end = seen.clock.at_phase_count(count).clock_ms
        if name == OUTPUT:
            end = seen.clock.total_ms
        yield Span(name, "phase", start, end - start)
        start = end


def _spans(pieces: Sequence[_Piece], phases: Sequence[Span]) -> Iterator[Span]:
    """Each lies within one phase, as a trace needs, though one kernel may go on in the next."""
    for owner, start, end in pieces:
        if owner in (_BEFORE, _BETWEEN, _AFTER):
            continue
        cuts = {phase.start_ms for phase in phases if start < phase.start_ms < end}
        for low, high in itertools.pairwise([start, *sorted(cuts), end]):
            if isinstance(owner, Executable):
                yield Span(owner.kernel, "kernel", low, high - low)
            else:
                yield Span(owner, "outside", low, high - low)


def _pieces(seen: Observation) -> Iterator[_Piece]:
    """They cover the whole compile, one after the other."""
    own = [turn for turn in seen.turns if not seen.evaluates_constants(turn)]
    gap = _BEFORE
    changes: list[tuple[int, Executable | str]] = [(0, gap)]
    for turn in seen.turns:
        if seen.evaluates_constants(turn):
            changes.append((seen.start_ms(turn), _CONSTANTS))
        else:
            changes.append((seen.clock.at_byte(turn.banner).clock_ms, _PRINTING))
            changes += _changes_in(seen, turn)
            gap = _AFTER if turn is own[-1] else _BETWEEN
        changes.append((seen.end_ms(turn), gap))
    ends = [*(start for start, _ in changes[1:]), seen.clock.total_ms]
    pieces = (_Piece(owner, start, end) for (start, owner), end in zip(changes, ends, strict=True))
    lasting = (piece for piece in pieces if piece.end_ms > piece.start_ms)
    for owner, group in itertools.groupby(lasting, lambda piece: piece.owner):
        run = list(group)
        yield _Piece(owner, run[0].start_ms, run[-1].end_ms)


def _changes_in(seen: Observation, turn: Turn) -> Iterator[tuple[int, Executable | str]]:
    """When the time passes to another owner."""
    if executable := seen.executable_of(turn):
        yield seen.start_ms(turn), executable
        return
    if not any(seen.owner_of(work.function) for work in turn.llvm):
        # SPIR-V and VMVX have no LLVM, and little is left to do for them here.
        yield seen.start_ms(turn), _LINKED if turn.uses_llvm else _LINKER
        return
    yield seen.start_ms(turn), LLVM_OPTIMIZER
    for work in turn.llvm:
        owner = _LINKER if work is turn.llvm[-1] else seen.owner_of(work.function) or _LLVM_SUPPORT
        yield seen.clock.at_byte(work.offset).clock_ms, owner


def optimizer_ms(profile: Profile) -> int:
    return sum(each.cpu_ms for each in profile.outside_kernels if each.name == LLVM_OPTIMIZER)


def optimizer_shares(unlinked: Observation) -> dict[str, int]:
    """What LLVM's optimizer took for each executable alone, above what it takes for most."""
    alone = {
        turn.executable: unlinked.clock.at_byte(turn.llvm[0].offset).clock_ms
        - unlinked.start_ms(turn)
        for turn in unlinked.turns
        if turn.llvm and unlinked.executable_of(turn)
    }
    usual = sorted(alone.values())[(len(alone) - 1) // 2] if alone else 0
    return {name: max(ms - usual, 0) for name, ms in alone.items()}


def with_optimizer_shared(profile: Profile, shares: Mapping[str, int]) -> Profile:
    """Moves each kernel's share out of the optimizer's row. No more is moved than the row has."""
    lump, kernels = optimizer_ms(profile), profile.kernels or ()
    wanted = {each.name: shares.get(each.executable or "", 0) for each in kernels}
    moved = _scaled(wanted, min(lump, sum(wanted.values())))
    grown = [
        replace(each, cpu_ms=each.cpu_ms + moved[each.name], estimated=True) for each in kernels
    ]
    left = Stretch(LLVM_OPTIMIZER, lump - sum(moved.values()), estimated=True)
    outside = [left if each.name == left.name else each for each in profile.outside_kernels]
    note = "each kernel's share of LLVM's optimizer is estimated, from a compile without linking"
    return replace(
        profile,
        kernels=tuple(sorted(grown, key=lambda each: -each.cpu_ms)),
        outside_kernels=tuple(sorted(outside, key=lambda each: -each.cpu_ms)),
        notes=(*profile.notes, note),
    )


def pass_times(self_times: Mapping[str | None, int], cpu_ms: int) -> tuple[Stretch, ...]:
    """They come from another compile, and are scaled to add up to this one's `cpu_ms`."""
    ranked = Counter(_scaled(self_times, cpu_ms)).most_common()
    return tuple(Stretch(name or _NO_PASS, ms, estimated=True) for name, ms in ranked if ms)


def _scaled(weights: Mapping[T, int], total: int) -> dict[T, int]:
    """Whole numbers in the proportions of `weights` that add up to `total`."""
    whole = sum(weights.values()) or 1
    ends = [total * running // whole for running in itertools.accumulate(weights.values())]
    sizes = (end - start for start, end in itertools.pairwise([0, *ends]))
    return dict(zip(weights, sizes, strict=True))
