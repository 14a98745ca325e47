"""The lines in which LLVM's back end says what function it works on."""

import re

LLVM_FLAGS = ("--debug-pass=Executions",)
# The passes are listed once, from a line like this up to the first that runs.
PASS_LISTING = b"Pass Arguments: "

_EXECUTION = re.compile(rb"\[\d{4}-\d\d-\d\d [\d:.]+\] 0x[0-9a-f]+ ")
_SUBJECT = re.compile(rb"' on (Function|Module) '(.*)'\.\.\.\r?\n")


def is_execution(line: bytes) -> bool:
    return _EXECUTION.match(line) is not None


def subject_of(line: bytes) -> tuple[str | None, bytes] | None:
    """The function (None for the module), and the end that further lines about it will have.

    None for a line about a loop or a region, which is part of the function named before it.
    """
    if not (match := _SUBJECT.search(line)):
        return None
    function = match[2].decode(errors="replace") if match[1] == b"Function" else None
    return function, match[0]
