"""Watches a compile for the memory that its module needs at run time, and for nothing else."""

import re
import shutil
from pathlib import Path

from msgspec.structs import replace

from collect_stats.compile.invocation import Placed, compile_in_turns
from collect_stats.compile.spec import ModelFile
from collect_stats.compile.watching import Facts, Outcome, Watch, Watcher
from collect_stats.model.ir_facts import HostIr
from collect_stats.model.report import Entry
from collect_stats.process.children import Bounds, Finished
from collect_stats.profile.banners import ELIDING_FLAGS
from collect_stats.profile.host_ir import host_pass, read_host_ir, with_memory, with_nodes
from collect_stats.profile.phase_dumps import IR_FLAGS
from collect_stats.toolchain.flags import bare_name

# With these the compiler prints IR into its outputs, which our flags for printing would change.
PRINTS_IR = re.compile(r"--?[\w-]*(?:dump|listing|debug-level|output-format|reproducer)")
_SETS_PRINTING = re.compile(r"--?mlir-(?:print|elide|pretty)")
_LOG_BYTES_SEARCHED = 1 << 16


class MemoryWatch(Watch, frozen=True):
    """Gives each entry its `memory`, at the inputs and for the function of the spec's model.

    The module is that of a plain compile. The cache keeps the IR, which serves any shape.
    """

    def watcher(self, plain: Placed, bounds: Bounds) -> Watcher:
        return _Printing(self, plain, bounds)

    def is_served_by(self, facts: Facts) -> bool:
        return facts.host_ir is not None

    def caught_up(self, facts: Facts, plain: Placed, bounds: Bounds) -> Facts:
        host_ir = _from_short_compile(plain, bounds)
        return facts if host_ir.failure else replace(facts, host_ir=host_ir)

    def settled(self, facts: Facts, model: Path) -> Facts:
        return replace(facts, host_ir=facts.host_ir and with_nodes(facts.host_ir, model))

    def completed(self, entry: Entry, facts: Facts, model: ModelFile) -> Entry:
        return with_memory(entry, facts.host_ir, model) if facts.host_ir else entry


class _Printing(Watcher):
    """Has the first repeat print its IR before one pass."""

    _host_ir: HostIr | None = None

    def prepared(self) -> Placed:
        flags = self._plain.invocation.flags
        if not self._host_ir and any(PRINTS_IR.match(f) or _SETS_PRINTING.match(f) for f in flags):
            # It goes first, so that the real compile has the last word in any file that both write.
            self._host_ir = _from_short_compile(self._plain, self._bounds)
        return self._plain if self._host_ir else _printing(self._plain)

    def take(self, finished: Finished) -> Finished:
        if self._host_ir:
            return finished
        self._host_ir = _printed(self._plain)
        if finished.failure and not finished.was_stopped and not self._has_diagnostic():
            return compile_in_turns([self._plain], self._bounds)[0]  # Our flags may be to blame.
        return finished

    def concluded(self, outcome: Outcome, last: Finished) -> Outcome:
        facts = replace(outcome.facts, host_ir=self._host_ir)
        return super().concluded(replace(outcome, facts=facts), last)

    def _has_diagnostic(self) -> bool:
        with open(self._plain.log, "rb") as log:
            return b": error: " in log.read(_LOG_BYTES_SEARCHED)


def _from_short_compile(plain: Placed, bounds: Bounds) -> HostIr:
    """Compiles only as far as the IR is needed, which leaves out all work on kernels."""
    with plain.aside(["--compile-to=stream"]) as short:
        [finished] = compile_in_turns([_printing(short)], bounds)
        if finished.failure:
            return HostIr(failure=f"asked to print its IR, the compiler {finished.failure}")
        return _printed(short)


def _folder(placed: Placed) -> Path:
    return placed.workspace / "printed"


def _printing(plain: Placed) -> Placed:
    ours = [
        f"--mlir-print-ir-before={host_pass(plain.invocation.flags)}",
        f"--mlir-print-ir-tree-dir={_folder(plain)}",
    ]
    return plain._replace(more_flags=[*plain.more_flags, *ours, *IR_FLAGS, *ELIDING_FLAGS])


def _printed(placed: Placed) -> HostIr:
    own = placed.invocation
    printed = min(_folder(placed).glob(f"*/*_{host_pass(own.flags)}.mlir"), default=None)
    host_ir = read_host_ir(printed, Path(own.inputs[own.model]), bare_name(own.model))
    shutil.rmtree(_folder(placed), ignore_errors=True)  # A worker would send it back.
    return host_ir
