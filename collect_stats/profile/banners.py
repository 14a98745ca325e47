"""The standard error of a watched compile: the banners around each executable's steps."""

import functools
import re
from typing import BinaryIO, Literal, NamedTuple

from collect_stats import limits
from collect_stats.profile.host_ir import HOST_PASSES

Step = Literal["configure", "translate", "serialize"]
_STEPS: dict[bytes, Step] = {
    b"iree-hal-configure-executables": "configure",
    b"iree-hal-translate-all-executables": "translate",
    b"iree-hal-serialize-all-executables": "serialize",
}
_ENDS_UNSEEN: Step = "translate"
ELIDING_FLAGS = (
    "--mlir-elide-elementsattrs-if-larger=8",
    "--mlir-elide-resource-strings-if-larger=8",
)

# `Pass (argument)` up to IREE 3.10, and `Pass: argument{options}` later.
_BANNER = re.compile(rb"// -+// IR Dump (Before|After) \S+?( Failed)?(?: \(|: )([\w-]+)")
_SYMBOL = rb'(?:@|sym_name = )(?:"((?:[^"\\]|\\.)*)"|([\w$.-]+))'
# An operation that does not verify is printed in the generic form, with its name in quotes.
_EXECUTABLE = re.compile(rb'"?hal\.executable[ "].*?' + _SYMBOL)
_EXPORT = re.compile(rb" +hal\.executable\.export (?:\w+ )?" + _SYMBOL)
# With these, LLVM's back end says what function it works on.
LLVM_FLAGS = ("--debug-pass=Executions",)
_END_OF_DUMP = [b"\n", b"\n"]
# The passes are listed once, from a line like this up to the first that runs.
_PASS_LISTING = b"Pass Arguments: "

_EXECUTION = re.compile(rb"\[\d{4}-\d\d-\d\d [\d:.]+\] 0x[0-9a-f]+ ")
_SUBJECT = re.compile(rb"' on (Function|Module) '(.*)'\.\.\.\r?\n")


class LlvmWork(NamedTuple):
    """From `offset` on, LLVM's back end works on `function`, or for None, on the whole module."""

    offset: int
    function: str | None


class Turn(NamedTuple):
    """One step of one executable, between two offsets of the log. `end` is None if it never did."""

    step: Step
    executable: str
    exports: tuple[str, ...]
    banner: int  # From here to `start`, the compiler only prints.
    start: int
    uses_llvm: bool
    end: int | None = None
    failed: bool = False
    llvm: tuple[LlvmWork, ...] = ()


def banner_flags(*, phase_ends_translation: bool) -> list[str]:
    """The flags that make the compiler print a banner around each executable's steps.

    A banner comes with the IR, which after translation is large: printing it would add 6% to the
    compile. So where a phase's dump shows the end of the last translation, each ends where the
    next begins, and has failed if it printed an error.
    """
    steps = {name.decode(): step for name, step in _STEPS.items()}
    ended = [n for n, step in steps.items() if step != _ENDS_UNSEEN or not phase_ends_translation]
    before, after = ",".join(steps), ",".join(ended)
    return [f"--mlir-print-ir-before={before}", f"--mlir-print-ir-after={after}", *ELIDING_FLAGS]


def read_turns(log: BinaryIO, diagnostics: BinaryIO) -> tuple[list[Turn], bytes]:
    """The turns in a log, and the last IR that it has of the host's program.

    What an unwatched compile would have printed goes to `diagnostics`.
    """
    reader = _Reader(log, diagnostics)
    reader.read()
    return reader.turns, b"".join(reader.host_ir)


def executable_named_in(line: bytes) -> str | None:
    """The name of the `hal.executable` that `line` opens, if it does."""
    return _symbol(_EXECUTABLE.match(line))


def _symbol(match: re.Match[bytes] | None) -> str | None:
    if match is None:
        return None
    spelt = re.sub(rb"\\([0-9A-F]{2}|.)", _unescaped, match[1] or match[2] or b"")
    return spelt.decode(errors="replace")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes.fromhex(escape[1].decode()) if len(escape[1]) == 2 else escape[1]


def _subject_of(line: bytes) -> tuple[str | None, bytes] | None:
    """The function (None for the module), and the end that further lines about it will have.

    None for a line about a loop or a region, which is part of the function named before it.
    """
    if not (match := _SUBJECT.search(line)):
        return None
    function = match[2].decode(errors="replace") if match[1] == b"Function" else None
    return function, match[0]


class _Reader:
    def __init__(self, log: BinaryIO, diagnostics: BinaryIO) -> None:
        self._log, self._diagnostics = log, diagnostics
        self._lines = iter(functools.partial(log.readline, limits.LOG_LINE_BYTES), b"")
        self._llvm: list[LlvmWork] = []
        self.turns: list[Turn] = []
        self.host_ir: list[bytes] = []

    def read(self) -> None:
        same_subject, in_listing = b"\0", False
        for line in self._lines:
            if line.endswith(same_subject):  # Nearly every line.
                continue
            if _EXECUTION.match(line):
                in_listing = False
                if subject := _subject_of(line):
                    function, same_subject = subject
                    self._llvm.append(LlvmWork(self._log.tell() - len(line), function))
            elif (banner := _BANNER.match(line)) and banner[3] in _STEPS:
                same_subject, in_listing = b"\0", False
                self.host_ir += _END_OF_DUMP if self._is_in_host_ir() else []
                self._read_dump(banner, self._log.tell() - len(line))
            elif banner and banner[3].decode() in HOST_PASSES:
                same_subject, in_listing, self.host_ir = b"\0", False, [line]
            elif self._is_in_host_ir():
                self.host_ir.append(line)
            elif line.startswith(_PASS_LISTING):
                same_subject, in_listing = b"\0", True
            elif not in_listing and line.strip():
                self._diagnostics.write(line)
                if b"error:" in line and self._is_translating():
                    self.turns[-1] = self.turns[-1]._replace(failed=True)
        self._close(None, failed=False)

    def _is_in_host_ir(self) -> bool:
        """A module's locations and resources follow it, and two empty lines end them."""
        return bool(self.host_ir) and self.host_ir[-2:] != _END_OF_DUMP

    def _is_translating(self) -> bool:
        last = self.turns[-1] if self.turns else None
        return last is not None and last.step == _ENDS_UNSEEN and last.end is None

    def _read_dump(self, banner: re.Match[bytes], offset: int) -> None:
        first = next(self._lines, b"")
        executable, exports, uses_llvm = executable_named_in(first), [], False
        if first.rstrip().endswith(b"{"):
            for line in self._lines:
                if line.startswith(b"}"):
                    break
                uses_llvm = uses_llvm or b"llvm.func" in line
                if b"executable.export" in line and (name := _symbol(_EXPORT.match(line))):
                    exports.append(name)
        if banner[1] == b"After":
            self._close(offset, failed=bool(banner[2]))
        elif executable is not None:
            if self._is_translating():
                self._close(offset, failed=False)
            self._llvm.clear()
            names = tuple(dict.fromkeys(exports))
            start = self._log.tell() - 1
            self.turns.append(Turn(_STEPS[banner[3]], executable, names, offset, start, uses_llvm))

    def _close(self, end: int | None, *, failed: bool) -> None:
        if self.turns and self.turns[-1].end is None:
            if self._llvm and end is not None:  # The back end ends with the last line before it.
                self._llvm.append(LlvmWork(end - 1, None))
            failed = failed or self.turns[-1].failed
            self.turns[-1] = self.turns[-1]._replace(end=end, failed=failed, llvm=tuple(self._llvm))
