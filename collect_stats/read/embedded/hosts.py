"""Walks through a file that may hold modules, and through such files inside it."""

import zipfile
from collections.abc import Iterator

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.artifact_kind import Artifact
from collect_stats.read.binary import elf, zip_directory
from collect_stats.read.binary.window import Source
from collect_stats.read.embedded.archives import AR_MAGIC, Zip, ar_members
from collect_stats.read.embedded.scan import EmbeddedModule, numbered, places_in_c, places_in_elf
from collect_stats.read.unrecognised import describe_host, describe_zip
from collect_stats.read.vmfb import module
from collect_stats.read.vmfb.container import is_module

_HOSTS = (elf.MAGIC, AR_MAGIC, zip_directory.MAGIC)
_MOST_NAMED = 5


def read_modules(data: Source, name: str, path: str) -> Iterator[Artifact]:
    """The modules in a file. The sound ones come first, and then one error for the others."""
    causes, is_empty = [], True
    for place in places(data):
        is_empty = False
        try:
            if isinstance(place.module, FormatError):
                raise place.module
            yield from module.KIND.read(place.module, name + place.name, path)
        except FormatError as error:
            causes.append(f"{place.name[1:]}: {error}" if place.name else str(error))
    if len(causes) > _MOST_NAMED:
        causes[_MOST_NAMED:] = [f"and {len(causes) - _MOST_NAMED:,} more"]
    if causes:
        raise FormatError("; ".join(causes))
    if is_empty and data[:4] == zip_directory.MAGIC:
        raise FormatError(describe_zip([each.filename for each in Zip(data).members]))
    if is_empty:
        raise FormatError(describe_host(data))


def places(data: Source) -> Iterator[EmbeddedModule]:
    """Finds a file's modules, named by what follows its own name: `:lib/libapp.so:model`."""
    return numbered(_ArchiveWalk().through(data, "", 0))


class _ArchiveWalk:
    def __init__(self) -> None:
        self._unpacked_bytes = 0

    def through(self, data: Source, name: str, depth: int) -> Iterator[EmbeddedModule]:
        try:
            if is_module(data):
                yield EmbeddedModule(name, data)
            elif data[:8] == AR_MAGIC:
                for own, member in ar_members(data):
                    if _may_hold_modules(member[:12]):
                        yield from self.through(member, f"{name}:{own}", _deeper(depth))
            elif data[:4] == zip_directory.MAGIC:
                archive = Zip(data)
                for each in archive.members:
                    own = f"{name}:{each.filename}"
                    yield from self._through_member(archive, each, own, _deeper(depth))
            else:
                found = places_in_elf(data) if data[:4] == elf.MAGIC else places_in_c(data)
                yield from (EmbeddedModule(f"{name}:{each.name}", each.module) for each in found)
        except FormatError as error:
            yield EmbeddedModule(name, error)

    def _through_member(
        self, archive: Zip, member: zipfile.ZipInfo, name: str, depth: int
    ) -> Iterator[EmbeddedModule]:
        try:
            limits.check_names([name])
            if not _may_hold_modules(archive.head(member)):
                return
            if member.compress_type != zipfile.ZIP_STORED:
                total = self._unpacked_bytes + member.file_size
                limits.check(total, limits.UNPACKED_BYTES, "bytes to unpack")
                self._unpacked_bytes = total
            with archive.content(member) as content:
                yield from self.through(content, name, depth)
        except FormatError as error:
            yield EmbeddedModule(name[: limits.NAME_BYTES], error)


def _may_hold_modules(head: bytes) -> bool:
    # A module's first table lies within 64 KiB, so the high bytes of its offset are 0. Text that
    # happens to have the word at that place has none.
    return head.startswith(_HOSTS) or head[6:12] == b"\0\0IREE"


def _deeper(depth: int) -> int:
    limits.check(depth + 1, limits.ARCHIVE_DEPTH, "levels of archives")
    return depth + 1
