"""`--quick` skips a test as soon as it would start a program, so no list of slow tests can rot.

Forks of the tool and git cost next to nothing, and do not count. A test that is marked `quick`
runs whatever it starts; a few are, for the parts of the source that do nothing without a compiler.
"""

import contextlib
import sys
import threading

import pytest

_is_skipping = False


def skip_if_quick():
    # An exception in another thread would not end the test.
    if _is_skipping and threading.current_thread() is threading.main_thread():
        pytest.skip("starts a program, which --quick leaves out")


@contextlib.contextmanager
def skipping_programs(is_skipping):
    global _is_skipping
    before, _is_skipping = _is_skipping, is_skipping
    try:
        yield
    finally:
        _is_skipping = before


def _on_event(event, arguments):
    if event == "subprocess.Popen" and arguments[0] != "git":
        skip_if_quick()


def watch_for_programs():
    sys.addaudithook(_on_event)
