"""Tells the files that we wrote into a user's folder from the user's own."""

import contextlib
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from collect_stats.digests import file_digest, recall, remember
from collect_stats.errors import FileError
from collect_stats.files import as_text

_LIST = ".collect-stats-files"


class OwnFiles:
    """A list in the folder has the digest of each file that we wrote, so an edited one is not ours.

    `looks_ours` is asked about a name that is not on the list.
    """

    def __init__(self, folder: Path, looks_ours: Callable[[str], bool]) -> None:
        self._folder = folder
        listed = recall(folder / _LIST, list[tuple[bytes, str]])
        self._listed = {(os.fsdecode(name), digest) for name, digest in listed or ()}
        self._looks_ours = looks_ours

    def check(self, digests: Mapping[str, str]) -> None:
        """Refuses if writing files with these names and digests would destroy one of the user's."""
        for name, digest in digests.items():
            if os.path.lexists(path := self._folder / name) and not self._is_ours(name, digest):
                cause = "is not ours to replace; move it away, or choose another folder"
                raise FileError(as_text(path), cause)

    def note(self, digests: Mapping[str, str]) -> None:
        """Lists files that are about to be written. Their old digests stay, in case that fails."""
        self._listed.update(digests.items())
        self._save()

    def remove(self, unlisted: Collection[str], keep: Collection[str] = ()) -> None:
        """Removes what is ours, among the listed files and the names in `unlisted`."""
        names = {*unlisted, *(name for name, _ in self._listed)}.difference(keep)
        inside = self._folder.resolve()
        for name in [name for name in names if self._is_ours(name)]:
            if (file := self._folder / name).resolve().is_relative_to(inside):
                file.unlink(missing_ok=True)
        self._listed = {each for each in self._listed if os.path.lexists(self._folder / each[0])}
        self._save()

    def settle(self, digests: Mapping[str, str]) -> None:
        """Forgets the old digests of files that have now been written."""
        self._listed = {(name, digests.get(name, digest)) for name, digest in self._listed}
        self._save()

    def _is_ours(self, name: str, same_as: str | None = None) -> bool:
        try:
            found = file_digest(self._folder / name)
            if found == same_as or (name, found) in self._listed:
                return True
            return all(name != listed for listed, _ in self._listed) and self._looks_ours(name)
        except (FileError, OSError):
            return False

    def _save(self) -> None:
        if self._listed:
            remember(self._folder / _LIST, sorted((os.fsencode(n), d) for n, d in self._listed))
        else:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                (self._folder / _LIST).unlink()


def head_of(path: Path) -> bytes:
    """The start of a file. Empty if there is none."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return file.read(1 << 16)
    return b""
