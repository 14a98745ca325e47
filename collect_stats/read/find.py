"""Searches the folders below and above a path."""

import os
import re
from collections.abc import Callable, Iterator

from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text

# Broken links to these are common in build folders, and hide nothing. `.#` starts an editor's lock.
_PLAIN_FILE = (
    r"^\.#|\.(a|c|cc|cmake|cpp|dll|dylib|exe|h|json|lock|log|md|mlir|o|onnx|py|sh|so[.\d]*|txt)$"
)


def find_files(
    root: StrPath, suffixes: tuple[str, ...], on_error: Callable[[FileError], None]
) -> list[str]:
    """The files with these suffixes, sorted, by paths from `root`. Links are followed once."""
    found: list[str] = []
    seen: set[tuple[int, int]] = set()
    # Links wait until the real folders are done, so that a file goes by its real path.
    folders: list[str] = [""]
    links: list[str] = []
    while folders or links:
        folder = folders.pop() if folders else links.pop(0)
        path = os.path.join(root, folder)
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            on_error(FileError(as_text(path), f"cannot be searched: {error.strerror}"))
            continue
        for entry in entries:
            relative = os.path.join(folder, entry.name)
            if entry.is_dir(follow_symlinks=False):
                folders.append(relative)
            elif entry.is_symlink() and os.path.isdir(entry):
                if not lies_in(root, entry):
                    links.append(relative)
            elif entry.name.endswith(suffixes):
                found.append(relative)
            elif entry.is_symlink() and not os.path.exists(entry) and _may_be_folder(entry):
                cause = f"is a broken link to {as_text(os.readlink(entry))}, which may hold modules"
                on_error(FileError(as_text(entry.path), cause))
    return sorted(found, key=as_text)


def _may_be_folder(link: os.DirEntry[str]) -> bool:
    return not any(re.search(_PLAIN_FILE, name) for name in (link.name, os.readlink(link)))


def lies_in(inner: StrPath, folder: StrPath) -> bool:
    """Whether `inner` is `folder` or lies below it, once links are followed."""
    inner, folder = (os.path.join(os.path.realpath(each), "") for each in (inner, folder))
    return inner.startswith(folder)


def folders_above(path: StrPath) -> Iterator[str]:
    """The folders above `path`, nearest first, and relative if it is."""
    folder = os.path.abspath(path)
    while folder != (folder := os.path.dirname(folder)):
        yield folder if os.path.isabs(path) else os.path.relpath(folder)


def relative_path(path: str, folder: StrPath) -> str:
    """`path` as seen from `folder`. A link from outside it gives the file that it leads to."""
    # Most paths were made by joining onto `folder`, and `relpath` is slow.
    below = path.removeprefix(os.path.join(folder, ""))
    if below != path and os.pardir not in below and not os.path.isabs(below):
        return os.path.normpath(below)
    try:
        relative = os.path.relpath(path, folder)
        if relative.startswith(os.pardir):
            real = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
            return relative if real.startswith(os.pardir) else real
        return relative
    except ValueError:  # On another drive.
        return path


def status_of(path: str | bytes) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None
