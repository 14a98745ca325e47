"""What is found out about a compile while it runs. `profile` extends these classes."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import msgspec
from msgspec.structs import replace

from collect_stats.compile.invocation import Placed, compile_in_turns
from collect_stats.compile.pass_timing import TIMING_FLAGS, slowest_passes
from collect_stats.model.ir_facts import HostIr, IrFacts
from collect_stats.model.profile import Profile
from collect_stats.model.report import Entry, Measurement, Problem
from collect_stats.model.weights import NamedWeights
from collect_stats.process.children import Bounds, Finished, Sample
from collect_stats.read.shapes import Shapes

if TYPE_CHECKING:
    from collect_stats.compile.spec import ModelFile


class Facts(msgspec.Struct, frozen=True):
    """What is known of a compile that its files do not tell. The cache keeps it with them."""

    measurement: Measurement = Measurement()
    model_shapes: Shapes | None = None
    naming: NamedWeights | None = None
    profiles: tuple[Profile, ...] = ()  # Under `profile`, one for each repeat.
    ir_facts: IrFacts | None = None
    host_ir: HostIr | None = None


class Culprit(msgspec.Struct, frozen=True):
    kernel: str
    executable: str
    cpu_ms: int  # In the step that it failed in.


class FailureSite(msgspec.Struct, frozen=True):
    """Where a compile was when it failed."""

    phase: str | None = None
    culprits: tuple[Culprit, ...] = ()
    among_linked: bool = False  # A kernel may be to blame, but was linked with the others.


class Outcome(msgspec.Struct, frozen=True):
    """What the machine that ran a compile says of it."""

    facts: Facts
    failure: str | None = None
    site: FailureSite | None = None
    warning: str | None = None  # Why something that was asked for is missing.
    worker_surroundings: str | None = None  # Their digest, if a cluster did the work.


def first_samples(measurement: Measurement, count: int) -> Measurement:
    samples = {name: getattr(measurement, name)[:count] for name in Sample._fields}
    return replace(measurement, **samples)


class Watch(msgspec.Struct, frozen=True):
    """What to find out about a compile. This one takes its cost and, on request, its passes."""

    passes: bool = False
    cache_name: ClassVar[str] = "plain"  # Times taken in different ways are kept apart.
    names_weights: ClassVar[bool] = True

    def watcher(self, plain: Placed, bounds: Bounds) -> "Watcher":
        return Watcher(self, plain, bounds)

    def is_served_by(self, facts: Facts) -> bool:
        """Whether a cached compile has what this watch would find."""
        return True

    def caught_up(self, facts: Facts, plain: Placed, bounds: Bounds) -> Facts:
        """The facts of a cached compile that does not serve, with what can be added to them."""
        return facts

    def settled(self, facts: Facts, model: Path) -> Facts:
        """The facts with what only the model can add, which a worker does not have."""
        return facts

    def completed(self, entry: Entry, facts: Facts, model: "ModelFile") -> Entry:
        """The entry with what was seen."""
        return entry

    def explained(self, problem: Problem, facts: Facts, model: Path) -> Problem:
        """The problem of a failed compile with what was seen."""
        return replace(problem, advice="`collect-stats profile` names the phase and the kernel")


class Watcher:
    """Follows the repeats of one invocation, on the machine that runs them."""

    def __init__(self, watch: Watch, plain: Placed, bounds: Bounds) -> None:
        self._watch, self._plain, self._bounds = watch, plain, bounds

    def prepared(self) -> Placed:
        """The next repeat."""
        return self._plain

    def take(self, finished: Finished) -> Finished:
        """Reads what the `prepared` repeat left."""
        return finished

    def concluded(self, outcome: Outcome, last: Finished) -> Outcome:
        """The outcome with all that was seen, which may take further compiles."""
        if outcome.failure or not self._watch.passes:
            return outcome
        with self._plain.aside(TIMING_FLAGS) as timed:
            [finished] = compile_in_turns([timed], self._bounds)
            text = "" if finished.failure else timed.log.read_text(errors="replace")
        if passes := slowest_passes(text):
            measurement = replace(outcome.facts.measurement, passes=passes)
            return replace(outcome, facts=replace(outcome.facts, measurement=measurement))
        cause = finished.failure or "printed no timing as JSON"
        return replace(outcome, warning=f"no pass times: with --mlir-timing the compiler {cause}")
