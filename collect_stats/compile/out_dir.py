"""Delivers a compile's files to its folder under `--out-dir`, and removes an earlier run's."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from benchmark_defs.paths import MODULE_FILENAME, SCHEDULING_STATS_FILENAME
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.own_files import OwnFiles, head_of
from collect_stats.digests import file_digest, recall
from collect_stats.errors import FileError
from collect_stats.files import as_text, naming, replacing
from collect_stats.read.artifacts import kind_of
from collect_stats.record.record_file import RECORD_SUFFIX

LOG_FILENAME = "compile.log"
# In a folder from before `OwnFiles`, this lists the other files that a compile wrote.
_SIDE_OUTPUTS = ".side-outputs"
_USUAL_OUTPUTS = (MODULE_FILENAME, SCHEDULING_STATS_FILENAME)


def deliver(files: Mapping[str, Path], destination: Path) -> None:
    """Copies files in, each whole or not at all, and none in the place of one of the user's."""
    with naming(destination, "written"):
        earlier = _unlisted_outputs(destination)
        own = OwnFiles(destination, earlier.__contains__)
        try:
            digests = {name: file_digest(file) for name, file in files.items()}
            own.check(digests)
            own.remove(earlier, keep=files)
            own.note(digests)
            for name, file in files.items():
                with replacing(destination / name) as draft:
                    shutil.copyfile(file, draft)
            own.settle(digests)
        except (OSError, FileError):
            own.remove(earlier)  # What is left would be taken for this compile's.
            raise


def discard(out_folder: Path) -> None:
    """Removes what an earlier run delivered, which could be taken for this one's."""
    earlier = _unlisted_outputs(out_folder)
    OwnFiles(out_folder, earlier.__contains__).remove(earlier)


def _unlisted_outputs(folder: Path) -> list[str]:
    """What a run left that kept no list: a module and its statistics, with no build's record."""
    module, statistics = (head_of(folder / name) for name in _USUAL_OUTPUTS)
    is_built = os.path.lexists(folder / f"{MODULE_FILENAME}{RECORD_SUFFIX}")
    if is_built or not kind_of(module) or b'"stream-aggregate"' not in statistics:
        return []
    if (others := recall(folder / _SIDE_OUTPUTS, list[bytes])) is None:
        return [*_USUAL_OUTPUTS]
    return [*_USUAL_OUTPUTS, _SIDE_OUTPUTS, *map(os.fsdecode, others)]


def keep_log(log: Path, out_folder: Path | None, cache: Cache | None) -> str | None:
    """Saves a failed compile's log, and removes any older module that it could be taken for."""
    with contextlib.suppress(FileError):
        if out_folder:
            deliver({LOG_FILENAME: log}, out_folder)
            return as_text(out_folder / LOG_FILENAME)
    for folder in dict.fromkeys((cache.logs if cache else None, None)):
        with contextlib.suppress(OSError):
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            handle, path = tempfile.mkstemp(".log", "collect-stats-", folder)
            os.close(handle)
            return as_text(shutil.copyfile(log, path))
    return None
