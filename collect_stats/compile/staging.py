"""Lays out a compile's inputs in the folder that it runs in, and takes them away again."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from collect_stats.digests import stamp
from collect_stats.toolchain.flags import MOVED_INPUTS, MOVED_SCRIPTS

_LARGEST_COPY_BYTES = 64 << 20


@contextlib.contextmanager
def staged(
    folder: Path, model: str, inputs: Mapping[str, str], folders: Iterable[str]
) -> Iterator[None]:
    """Puts the inputs into `folder` for the block, and then leaves only what the compiler wrote.

    A file that a flag names may turn out to be an output. So the compiler gets a copy, and one
    that it has written to stays.
    """
    shutil.rmtree(folder, ignore_errors=True)
    for name in (".", *folders, *map(os.path.dirname, inputs)):
        (folder / name).mkdir(parents=True, exist_ok=True)
    links, copies = [], {}
    for name, source in inputs.items():
        place = folder / name
        if name.startswith(MOVED_SCRIPTS) and os.path.basename(source) == place.name:
            # A script may look for other files beside itself.
            place, source = place.parent, os.path.dirname(source)
            place.rmdir()
        if name == model or name.startswith(MOVED_INPUTS) or not _is_small_data(source):
            place.symlink_to(source)
            links.append(place)
        else:
            shutil.copyfile(source, place)
            os.utime(place, (0, 0))  # However coarse the clock, a write will show.
            copies[place] = stamp(place)
    yield
    for place in links:
        if place.is_symlink():
            place.unlink()
    for place, before in copies.items():
        if place.exists() and stamp(place) == before:
            place.unlink()


def _is_small_data(path: str) -> bool:
    """Whether it may be copied. A program may not, since it finds its libraries from its place."""
    return not os.access(path, os.X_OK) and os.path.getsize(path) <= _LARGEST_COPY_BYTES
