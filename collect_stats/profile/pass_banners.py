"""The standard error of a compile that prints a banner before and after every pass.

`--mlir-timing` and `--profile-actions-to` give wall times, which grow under load. The latter also
traces every pattern, which doubles the time of just the passes that matter most.
"""

import functools
import re
from collections import Counter
from typing import BinaryIO

from collect_stats import limits
from collect_stats.profile.banners import ELIDING_FLAGS
from collect_stats.profile.clock import Clock

PASS_FLAGS = (
    *("--mlir-print-ir-before-all", "--mlir-print-ir-after-all"),
    # One line follows each banner, and nothing more is walked to print it.
    *("--mlir-print-skip-regions", "--mlir-print-local-scope", "--mlir-print-assume-verified"),
    *ELIDING_FLAGS,
)
_BANNER = re.compile(rb"// -+// IR Dump (Before|After) (.+?)(?: Failed)?(?: \([\w-]*\)|: | //-)")


def read_self_times(
    clock: Clock, log: BinaryIO, diagnostics: BinaryIO
) -> Counter[str | None] | None:
    """Each pass's own time, and under None the rest. None unless there are passes that nest.

    What a pass runs in its turn is not its own, and the time spent on printing is no one's.
    What is no banner goes to `diagnostics`.
    """
    lines = iter(functools.partial(log.readline, limits.LOG_LINE_BYTES), b"")
    times, running, resumed_ms = Counter[str | None](), list[str | None]([None]), 0
    do_nest = True
    for line in lines:
        if not (banner := _BANNER.match(line)):
            if line.strip():
                diagnostics.write(line)
            continue
        times[running[-1]] += clock.at_byte(log.tell() - len(line)).clock_ms - resumed_ms
        if b"ERROR:" in (printed := next(lines, b"")):  # It died before it had printed the IR.
            diagnostics.write(printed)
        resumed_ms = clock.at_byte(log.tell() - 1).clock_ms
        name = _plain_name(banner[2])
        if banner[1] == b"Before":
            running.append(name)
        elif running[-1] == name:
            running.pop()
        else:
            do_nest = False
    if not times or not do_nest or running != [None]:
        return None
    times[None] += clock.total_ms - resumed_ms
    return times


def _plain_name(name: bytes) -> str:
    """Releases add and drop the suffix: `Canonicalizer` became `CanonicalizerPass`."""
    text = name.decode(errors="replace").partition("<")[0].rpartition("::")[2]
    return text.removesuffix("Pass") or text
