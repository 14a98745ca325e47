"""What changed between two reports."""

from typing import Literal

import msgspec

from collect_stats.model.budget import Check
from collect_stats.model.execution import Execution
from collect_stats.model.memory import BufferChange
from collect_stats.model.metrics import FILE_BYTES, SHIPPED_BYTES, Threshold
from collect_stats.model.outcomes import RunOutcome, is_broken, run_outcomes
from collect_stats.model.parts import Resources
from collect_stats.model.profile import SourceLine
from collect_stats.model.quantities import Amount
from collect_stats.model.weights import WeightChange

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]
Match = Literal["exact", "renamed", "ambiguous", "added", "removed"]
Status = Literal["changed", "unchanged", "added", "removed", "failed"]

# The level of every confidence interval.
CONFIDENCE = 0.99


class MetricChange(msgspec.Struct, frozen=True, gc=False):
    base: Amount | None
    new: Amount | None
    change: Amount | None
    percent: float | None
    verdict: Verdict
    interval_percent: tuple[float, float] | None = None
    threshold: Threshold | None = None  # What the verdict rests on.
    lower_bound: bool = False  # The value on one side, or on both, may be too small.
    moved: bool = False  # The bytes went to another file that ships, or came from one.
    broken: bool = False  # It would have passed, but the new side does not work.


class KernelPair(msgspec.Struct, frozen=True, gc=False):
    """A kernel on the two sides of a diff. `exact` is false where a size is an upper bound."""

    base: str | None
    new: str | None
    target: str
    base_bytes: int | None
    new_bytes: int | None
    match: Match
    exact: bool
    variant: str | None = None  # The new kernel's, or a removed one's.
    base_variant: str | None = None


class Delta(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A row of a size change's explanation. Its children, if it has any, add up to it."""

    name: str
    base_bytes: int | None
    new_bytes: int | None
    change_bytes: int
    children: "tuple[Delta, ...]" = ()
    kernel: int | None = None  # The position of this row's pair in the module's `kernels`.


class ResourceChange(msgspec.Struct, frozen=True, gc=False):
    kernel: int  # The position of its pair in the module's `kernels`.
    base: Resources | None  # Null for a kernel that was added.
    new: Resources
    began_to_spill: bool


class TimeDelta(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A phase, a pass, a kernel, or other work. A `finding` is a change past noise."""

    name: str
    base_ms: int | None
    new_ms: int | None
    change_ms: int
    finding: bool
    estimated: bool
    # The rest are a kernel's.
    base_name: str | None = None
    match: Match | None = None
    target: str | None = None
    source: SourceLine | None = None


class ProfileChange(msgspec.Struct, frozen=True):
    """A change in time, to which `phases` add up, as do `kernels` with `outside_kernels`.

    Findings come first. A split that either side lacks is null.
    """

    base_ms: int
    new_ms: int
    change_ms: int
    phases: tuple[TimeDelta, ...] | None
    kernels: tuple[TimeDelta, ...] | None
    outside_kernels: tuple[TimeDelta, ...] | None
    passes: tuple[TimeDelta, ...] | None = None  # They add up to it too.

    @property
    def has_findings(self) -> bool:
        splits = (self.phases, self.kernels, self.outside_kernels)
        return any(delta.finding for deltas in splits for delta in deltas or ())


class KernelRunChange(msgspec.Struct, frozen=True, gc=False):
    """A kernel's part of one call on the two sides. A `finding` is a change past noise."""

    base: str | None
    new: str | None
    match: Match
    base_us: int | None
    new_us: int | None
    change_us: int
    finding: bool


class RequirementChange(msgspec.Struct, frozen=True, gc=False):
    """Something in `requires` that a runtime which just loads the base does not offer."""

    name: str
    base: str | int | None  # Null if the base does without it.
    new: str | int


class ModuleDiff(msgspec.Struct, frozen=True):
    name: str
    status: Status
    regressed: bool
    base_name: str | None = None
    metrics: dict[str, MetricChange] = {}
    kernels: tuple[KernelPair, ...] | None = None
    explanation: tuple[Delta, ...] = ()
    problem: str | None = None
    outside_explanation: tuple[Delta, ...] = ()
    ships_more: bool = False  # On some side, it has parameters or a library.
    weights: tuple[WeightChange, ...] | None = None  # Only those that changed.
    resource_changes: tuple[ResourceChange, ...] = ()
    profile: ProfileChange | None = None  # If both sides are profiles.
    execution: Execution | None = None
    base_execution: Execution | None = None
    kernel_times: tuple[KernelRunChange, ...] | None = None  # Findings first.
    requirement_changes: tuple[RequirementChange, ...] = ()
    buffer_changes: tuple[BufferChange, ...] | None = None  # Of those live at the device's peak.

    @property
    def is_broken(self) -> bool:
        return is_broken(self.execution)

    @property
    def is_newly_broken(self) -> bool:
        """Whether it is broken, and its baseline was not, or did at least run."""
        base, new = self.base_execution, self.execution
        if not (new and new.is_broken):
            return False
        return not base or base.status not in ("failed", new.status)

    @property
    def began_to_spill(self) -> int:
        """How many of its kernels began to spill."""
        return sum(change.began_to_spill for change in self.resource_changes)

    @property
    def size(self) -> MetricChange | None:
        """The change in what ships, or where that cannot be compared, in the file."""
        shipped, file = self.metrics.get(SHIPPED_BYTES.key), self.metrics.get(FILE_BYTES.key)
        if shipped and (shipped.change is not None or file is None or file.change is None):
            return shipped
        return file


class Side(msgspec.Struct, frozen=True):
    source: str
    commit: str | None
    commit_time: str | None
    compilers: tuple[str, ...]


class Unjudged(msgspec.Struct, frozen=True):
    """A threshold that could not be applied to these modules, or not with certainty."""

    metric: str
    fails: bool  # Whether `--fail-on-regression` fails for it.
    modules: tuple[str, ...]
    message: str


class Diff(msgspec.Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    regressed: bool
    base: Side
    new: Side
    notes: tuple[str, ...]
    modules: tuple[ModuleDiff, ...]
    unjudged: tuple[Unjudged, ...] = ()
    missing: tuple[str, ...] = ()  # The base's modules that the new side lacks.
    replaced: ModuleDiff | None = None  # The sum of the added modules against that of the removed.
    failures: tuple[str, ...] = ()  # Why modules of the new side cannot load their parameters.
    shared_bytes: tuple[int, int] = (0, 0)  # On each side, what `compared` ship more than once.
    budgets: Check | None = None

    @property
    def compared(self) -> list[ModuleDiff]:
        return [module for module in self.modules if module.status in ("changed", "unchanged")]

    @property
    def judged(self) -> list[ModuleDiff]:
        """The modules that have verdicts, and the sum of those that were replaced."""
        return [*self.compared, *([self.replaced] if self.replaced else [])]

    @property
    def outcomes(self) -> list[RunOutcome]:
        """Those of the new side."""
        return run_outcomes((module.name, module.execution) for module in self.modules)

    @property
    def fails_on_regression(self) -> bool:
        is_unsure = not self.compared or any(each.fails for each in self.unjudged)
        return self.regressed or bool(self.failures) or is_unsure
