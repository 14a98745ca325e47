"""Runs a compile and leaves its record. Whatever goes wrong with the record, the compile stands."""

import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from typing import NoReturn

from collect_stats import limits
from collect_stats.files import as_text, cleaning_up_on_signals, draft_beside
from collect_stats.record.command_line import CommandLine, parse, statistics_flags
from collect_stats.record.compiler import CompilerTraits, identify
from collect_stats.record.process import Child, Cost, become, end_with, say
from collect_stats.record.record_file import (
    RECORD_SUFFIX,
    RECORD_VERSION,
    UNFINISHED_SUFFIX,
    remove,
    stamp_of,
    write_json,
)
from collect_stats.record.wrappers import (
    ASSIGNMENT,
    CompilerProgram,
    find_compiler,
    mentions_compiler,
    start_of_arguments,
)

_STREAMS = ("/dev/std", "/dev/fd/", "/proc/")


def record(command: list[str]) -> NoReturn:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if re.fullmatch(ASSIGNMENT, command[0]):  # A shell would have taken it, but for `record`.
        command = ["env", *command]
    recording = None
    with _warning_on_failure(), cleaning_up_on_signals():
        recording = _started(command)
    if recording is None:
        become(command)
    end_with(recording.finish())


@contextlib.contextmanager
def _warning_on_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        say(f"warning: this compile is not recorded: {error}")


def _started(command: list[str]) -> "_Recording | None":
    """Starts the command, unless it writes no file that a record could lie beside."""
    program = find_compiler(command)
    start = len(program.words) if program else start_of_arguments(command)
    line = parse(command[start:], is_wrapped=not program)
    output = line.output
    if not output or not line.compiles or not _is_plain_file(output):
        return None
    if not program and not output.endswith(".vmfb") and not mentions_compiler(command):
        return None
    _remove_old_record(output + RECORD_SUFFIX)
    if sys.platform == "win32":
        raise OSError("that needs Linux or macOS")
    if "MAKELEVEL" in os.environ:  # Unlike ninja, make keeps no log that could show a failure.
        with contextlib.suppress(OSError), open(output + UNFINISHED_SUFFIX, "x"):
            pass
    return _Recording(command, start + line.gap, program, line, output)


def _remove_old_record(path: str) -> None:
    if os.path.isfile(path):
        with open(path, "rb") as file:
            content = file.read(limits.RECORD_BYTES).strip(b"\0")  # As after a power cut.
        if b'"record_version"' not in content and not b'{\n  "record_version"'.startswith(content):
            raise OSError(f"{path} is not ours to replace")
        remove(path)


def _is_plain_file(path: str) -> bool:
    if path == "-" or os.path.abspath(path).startswith(_STREAMS):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


class _Recording:
    """A compile that has started. `gap` is where in `command` more flags may stand."""

    def __init__(
        self,
        command: list[str],
        gap: int,
        program: CompilerProgram | None,
        line: CommandLine,
        output: str,
    ) -> None:
        self._program, self._line, self._output = program, line, output
        self._compiler = identify(program) if program else CompilerTraits()
        self._old_stamp = stamp_of(output)
        inputs = [line.input] if line.input else []
        self._input_stamps = {
            path: stamp
            for path in (*inputs, *line.flag_files)
            if _is_plain_file(path) and (stamp := stamp_of(path))
        }
        self._statistics = line.own_statistics_file
        self._old_statistics_stamp = stamp_of(self._statistics) if self._statistics else None
        self._draft: str | None = None
        if self._compiler.takes_statistics_flags and self._line.can_add_statistics:
            # Spelt like the output, so that a compiler in a container finds it too.
            draft = draft_beside(self._output)
            # The compiler would complain of a file that it cannot write, and print its content.
            with contextlib.suppress(OSError), open(draft, "x"):
                self._statistics = self._draft = draft
                command = [*command[:gap], *statistics_flags(draft), *command[gap:]]
        try:
            self._child = Child(command)
        except BaseException:
            self._clean_up()
            raise

    def finish(self) -> int:
        """Waits for the command and writes the record. Gives the exit code, or minus a signal."""
        # What is loaded from here on is loaded while the compiler works.
        from collect_stats.record.checksum import Follower, InputReader

        follower = Follower(self._output, self._old_stamp)
        reader = InputReader(self._input_stamps)
        with contextlib.suppress(RuntimeError):  # Without a thread, it is all read afterwards.
            follower.start()
            reader.start()
        is_wrapper = self._program is not None and self._program.is_pips_wrapper
        code, cost = self._child.wait(is_wrapper=is_wrapper)
        stamp = stamp_of(self._output)
        with contextlib.suppress(OSError):
            if os.path.getsize(mark := self._output + UNFINISHED_SUFFIX) == 0:
                if code == 0:
                    os.unlink(mark)
                else:  # It must be newer than any module that the command left.
                    os.utime(mark)
        if code == 0 and stamp not in (None, self._old_stamp) and os.path.isfile(self._output):
            with _warning_on_failure():
                checksum = follower.finish()
                crc32 = checksum.final()
                module = {"bytes": checksum.bytes, "crc32": crc32, "stamp": stamp}
                self._write(cost, module, reader.finish())
        self._clean_up()
        return code

    def _clean_up(self) -> None:
        if self._draft:
            remove(self._draft)

    def _write(self, cost: Cost, module: object, input_files: object) -> None:
        line, path = self._line, self._output + RECORD_SUFFIX
        document = {
            "record_version": RECORD_VERSION,
            "module": module,
            **cost._asdict(),
            "compiler_version": self._compiler.version,
            "host": as_text(os.uname().nodename) or None,
            "directory": as_text(os.getcwd()),
            "input": line.input and as_text(line.input),
            "input_stamp": self._input_stamps.get(line.input or ""),
            "input_files": input_files,
            "output": as_text(self._output),
            "flags": [as_text(flag) for flag in line.flags],
            "statistics": self._new_statistics(),
        }
        try:
            write_json(path, document)
        except OSError as error:
            raise OSError(f"{path} cannot be written: {error.strerror}") from error

    def _new_statistics(self) -> object:
        """The statistics that the compile wrote. There are none with `--compile-to=flow`."""
        path = self._statistics
        if not path or not _is_plain_file(path) or stamp_of(path) == self._old_statistics_stamp:
            return None
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            document = json.loads(file.read(limits.RECORD_BYTES // 2))
            if isinstance(document, dict) and "stream-aggregate" in document:
                return document
        return None
