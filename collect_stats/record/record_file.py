"""What the writer and the reader of a record agree on. docs/record.md has the format."""

import contextlib
import os

from collect_stats.files import replacing

RECORD_SUFFIX = ".record.json"
# An empty file beside a module whose compile under Make has begun and not succeeded.
UNFINISHED_SUFFIX = ".record.unfinished"
RECORD_VERSION = 1


def stamp_of(path: str) -> str | None:
    """Text that changes whenever the file does, as ctime cannot be set back. None without one."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def write_json(path: str, document: object) -> None:
    """Writes it whole or not at all. An fsync would wait for the new module's data too."""
    import json

    with replacing(path) as draft, open(draft, "x", encoding="ascii") as file:
        file.write(json.dumps(document, indent=2) + "\n")
