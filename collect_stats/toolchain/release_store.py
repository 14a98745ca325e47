"""The folder of installed releases. Each comes and goes by one rename, so none is seen in part.

Locks are on the folders themselves, and the system frees those of a process that dies. Whoever
installs has the whole folder's lock, and whoever uses a release shares that release's.
"""

import contextlib
import os
import re
import shlex
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collect_stats.diagnostics import Diagnostics
from collect_stats.digests import digest_of, recall, remember
from collect_stats.errors import FileError
from collect_stats.files import as_text, naming
from collect_stats.toolchain.compiler import COMPILER, NATIVE_COMPILER, Toolchain
from collect_stats.toolchain.release_names import VERSION, numbers_of
from collect_stats.toolchain.release_wheels import PipFailed, install_wheels

# Releases 3.5 to 3.14 take between 370 and 420 MB, and their wheels about a quarter of that.
RELEASE_BYTES, DOWNLOAD_BYTES = 400 << 20, 100 << 20
_MARK, _PACKAGES, _DRAFT = ".collect-stats-release", "packages", ".collect-stats-draft-"
_LISTING = ".collect-stats-versions-"
_PROGRAMS = (NATIVE_COMPILER, "iree/_runtime_libs/iree-run-module")
# As pip writes it, so that `wrapped_packages` sees through it.
_LAUNCHER = """#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import sys
from {module} import {function}
sys.exit({function}())
"""
_PYTHON = """#!/bin/sh
PYTHONPATH={packages}${{PYTHONPATH:+:$PYTHONPATH}} exec {python} "$@"
"""

# The lock on each release that this process has used. It is kept until the process ends.
_in_use: dict[Path, contextlib.ExitStack] = {}


class InstalledRelease(NamedTuple):
    version: str
    path: Path


class ReleaseStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The importer is partly compiled, for one version of Python on one platform.
        python = f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}"
        self._tag = f"{python}-{sysconfig.get_platform()}"
        self._listing = folder / f"{_LISTING}{self._tag}"

    def _path_of(self, version: str) -> Path:
        return self.folder / f"{version}-{self._tag}"

    def installed(self) -> list[InstalledRelease]:
        """All that we wrote, for any Python, oldest first."""
        folders = (mark.parent for mark in self.folder.glob(f"*/{_MARK}"))
        named = ((re.match(rf"({VERSION})-", each.name), each) for each in folders)
        found = [InstalledRelease(name[1], each) for name, each in named if name]
        return sorted(found, key=lambda each: (numbers_of(each.version), each))

    def drafts(self) -> list[Path]:
        return list(self.folder.glob(f"{_DRAFT}*"))

    def usable(self) -> set[str]:
        return {each.version for each in self.installed() if self.native_compiler(each.version)}

    def native_compiler(self, version: str) -> str | None:
        """None unless the release is here for this Python, and still has its programs."""
        path = self._path_of(version)
        is_whole = (path / _MARK).exists() and _has_programs(path)
        return str(path / _PACKAGES / NATIVE_COMPILER) if is_whole else None

    def recall_listing(self) -> list[str] | None:
        """The versions that pip last found."""
        return recall(self._listing, list[str])

    def remember_listing(self, versions: list[str]) -> None:
        remember(self._listing, versions)

    def take(self, version: str) -> Toolchain | None:
        """The release, if it is here. From now on no other process removes it."""
        path = self._path_of(version)
        with naming(path, "used"), contextlib.ExitStack() as stack:
            try:
                stack.enter_context(_locked(path, shared=True))
            except (FileNotFoundError, NotADirectoryError):
                return None
            if not self.native_compiler(version):
                return None
            toolchain = Toolchain(str(_launchers_of(path.resolve()) / COMPILER))
            _stop_using(path)
            _in_use[path] = stack.pop_all()
            return toolchain

    def free_bytes(self) -> int:
        """What is free on the disk, once the remains of killed installs are gone."""
        with naming(self.folder, "written"):
            self.folder.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(BlockingIOError), self._alone(wait=False):
                pass
            return shutil.disk_usage(self.folder).free

    def install(self, version: str, tell: Diagnostics, step: str = "") -> Toolchain:
        """Installs the release, unless another process is first."""
        with naming(self.folder, "written"), contextlib.ExitStack() as stack:
            _require_plain(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(self._alone(wait=False))
            except BlockingIOError:
                tell.say("waiting for another process that installs a release")
                stack.enter_context(self._alone(wait=True))
            while not (toolchain := self.take(version)):
                tell.say(f"installing IREE {version}{step}")
                self._install(version, tell)
            return toolchain

    def _install(self, version: str, tell: Diagnostics) -> None:
        path = self._path_of(version)
        if os.path.lexists(path) and not (path / _MARK).exists():
            raise FileError(as_text(path), "is not ours to replace; move it away")
        with self._draft() as draft:
            release, total = draft / "release", RELEASE_BYTES + DOWNLOAD_BYTES

            def tick() -> None:
                tell.progress(min(bytes_under(draft), total - 1), total)

            try:
                install_wheels(version, release / _PACKAGES, draft, tick)
            finally:
                tell.progress(0, 0)
            if not _has_programs(release):
                raise PipFailed("its wheels lack iree-compile or iree-run-module")
            # pip's own launchers would start whichever release this Python has.
            shutil.rmtree(release / _PACKAGES / "bin", ignore_errors=True)
            (release / _MARK).touch()
            with contextlib.suppress(FileNotFoundError):
                path.rename(draft / "damaged")
            release.rename(path)

    def clear(self) -> list[str]:
        """Removes what we wrote, and gives the releases that stay because they are in use."""
        kept = []
        for version, path in self.installed():
            _stop_using(path)
            try:
                with _locked(path, wait=False), self._draft() as draft:
                    path.rename(draft / "gone")
            except BlockingIOError:
                kept.append(version)
            except FileNotFoundError:
                continue
        with contextlib.suppress(OSError), self._alone(wait=False):
            for listing in self.folder.glob(f"{_LISTING}*"):
                listing.unlink()
            self.folder.rmdir()
        return kept

    @contextlib.contextmanager
    def _alone(self, *, wait: bool) -> Iterator[None]:
        """Keeps other installs out, so that any draft is one that a killed process left."""
        with _locked(self.folder, wait=wait) as has_locks:
            for draft in self.drafts() if has_locks else ():
                shutil.rmtree(draft, ignore_errors=True)
            yield

    @contextlib.contextmanager
    def _draft(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(
            prefix=_DRAFT, dir=self.folder, ignore_cleanup_errors=True
        ) as draft:
            yield Path(draft)


def bytes_under(folder: Path) -> int:
    """The size of its files, some of which may come and go meanwhile."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _has_programs(release: Path) -> bool:
    return all(os.access(release / _PACKAGES / each, os.X_OK) for each in _PROGRAMS)


def _stop_using(release: Path) -> None:
    if lock := _in_use.pop(release, None):
        lock.close()


def _require_plain(folder: Path) -> None:
    """Refuses a path that PYTHONPATH, or a launcher's text, cannot hold."""
    if re.search(r"[:'\\\n\ud800-\udfff]", str(folder.resolve())):
        cause = "cannot hold releases, with a colon, a quote or the like in its path"
        raise FileError(as_text(folder), f"{cause}; choose another --cache-dir")


@contextlib.contextmanager
def _locked(folder: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """False where the file system has no locks. Without `wait`, it may raise BlockingIOError."""
    import fcntl

    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(handle, mode)
            has_locks = True
        except BlockingIOError:
            raise
        except OSError:
            has_locks = False
        if os.path.samestat(os.fstat(handle), os.stat(folder)):
            yield has_locks
        else:  # It was replaced while we waited.
            with _locked(folder, shared=shared, wait=wait) as has_locks:
                yield has_locks
    finally:
        os.close(handle)


def _launchers_of(release: Path) -> Path:
    """A folder with the release's commands, which run in this Python and use its onnx and numpy."""
    from importlib.metadata import distributions

    _require_plain(release)
    folder = release / f"bin-{digest_of([as_text(release), as_text(sys.executable)])[:8]}"
    if folder.is_dir():
        return folder
    packages, python = release / _PACKAGES, shlex.quote(str(folder / "python"))
    texts = {
        point.name: _LAUNCHER.format(python=python, module=point.module, function=point.attr)
        for wheel in distributions(path=[str(packages)])
        for point in wheel.entry_points.select(group="console_scripts")
        if point.name != COMPILER
    }
    texts["python"] = _PYTHON.format(
        packages=shlex.quote(str(packages)), python=shlex.quote(sys.executable)
    )
    with tempfile.TemporaryDirectory(dir=release) as holder:
        (draft := Path(holder, "bin")).mkdir()
        (draft / COMPILER).symlink_to(Path("..", _PACKAGES, NATIVE_COMPILER))
        for name, text in texts.items():
            (draft / name).write_bytes(os.fsencode(text))
            (draft / name).chmod(0o755)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # Else another process was first.
                raise
    return folder
