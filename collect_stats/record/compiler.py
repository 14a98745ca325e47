"""What a compiler says of itself. It is asked again only when one of its files changes."""

import contextlib
import json
import os
import re
import sys
import zlib
from typing import NamedTuple

from collect_stats.record.command_line import STATISTICS_PREFIX, statistics_flags
from collect_stats.record.record_file import stamp_of, write_json
from collect_stats.record.wrappers import CompilerProgram, on_path

MEMO_FOLDER = "recorded-compilers"
_PROBE_SECONDS = 30


class CompilerTraits(NamedTuple):
    version: str | None = None
    takes_statistics_flags: bool = False


def identify(program: CompilerProgram) -> CompilerTraits:
    # A script may choose its compiler by any variable that it mentions.
    mentioned = {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH", *re.findall(r"\w+", program.script)}
    variables = [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if (name in mentioned and name not in ("_", "PWD")) or name.startswith("IREE_")
    ]
    question = [*program.paths, *program.words[:-1], *variables]
    # Variables may hold secrets, so only their checksums are kept.
    key = [zlib.crc32(os.fsencode(each)) for each in question]
    memo = os.path.join(_memo_folder(), f"{zlib.crc32(repr(key).encode()):08x}.json")
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        with open(memo, "rb") as file:
            known = json.load(file)
        if known["key"] == key and all(stamp_of(path) == was for path, was in known["files"]):
            return CompilerTraits(*known["compiler"])
    own_files = [
        (path, stamp_of(path)) for path in (*program.paths, *_libraries_of(program.paths[-1]))
    ]
    try:
        compiler, loaded = _probe(program)
    except OSError:
        return CompilerTraits()  # The next compile may have more luck.
    files = [*own_files, *((path, stamp_of(path)) for path in loaded)]
    with contextlib.suppress(OSError):
        write_json(memo, {"key": key, "files": files, "compiler": compiler})
    return compiler


def _memo_folder() -> str:
    """Our folder in the cache of `run`. Asking platformdirs would add half to our start-up."""
    if sys.platform == "darwin":
        caches = os.path.expanduser("~/Library/Caches")
    else:
        caches = os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser("~/.cache")
    cache = os.environ.get("COLLECT_STATS_CACHE_DIR") or os.path.join(caches, "collect-stats")
    return os.path.join(cache, MEMO_FOLDER)


def _libraries_of(path: str) -> list[str]:
    """The compiler's libraries beside its stub. Only glibc's loader says which it loads."""
    import glob

    folder = glob.escape(os.path.dirname(os.path.realpath(path)))
    places = (folder, f"{folder}/../lib*")
    return [found for place in places for found in glob.glob(f"{place}/libIREECompiler*")]


def _probe(program: CompilerProgram) -> tuple[CompilerTraits, list[str]]:
    """What it says of itself, and IREE's files that the loader saw behind any wrappers."""
    import tempfile
    from pathlib import Path

    with tempfile.TemporaryDirectory(prefix="collect-stats-") as folder:
        tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": os.path.join(folder, "trace")}
        # LLVM complains of each flag that it does not know, up to `--version`, and then ends well.
        answer = _answer([*program.words, *statistics_flags(os.devnull), "--version"], tracing)
        takes_flags = "IREE" in answer and STATISTICS_PREFIX not in answer + program.script
        if "IREE" not in answer:
            answer = _answer([*program.words, "--version"], tracing)
        trace = "".join(os.fsdecode(each.read_bytes()) for each in Path(folder).iterdir())
    version = re.search(r"IREE compiler version (.+)", answer)
    started = re.findall(r"(?:initialize program|calling init): (.+)", trace)
    loaded = {
        os.path.abspath(on_path(each, os.get_exec_path()) or each)
        for each in started
        if "iree" in os.path.basename(each).lower()
    }
    return CompilerTraits(version[1].strip() if version else None, takes_flags), sorted(loaded)


def _answer(argv: list[str], variables: dict[str, str]) -> str:
    """What the program prints, or nothing if it refuses. An `OSError` if it could not answer."""
    import subprocess

    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | variables,
            timeout=_PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise TimeoutError from error
    if done.returncode < 0:
        raise InterruptedError
    return "" if done.returncode else done.stdout.decode(errors="replace")
