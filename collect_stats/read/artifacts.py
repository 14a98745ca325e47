"""The files that get sized, told by content. A new kind is one file and one entry in `KINDS`."""

import os
import re
from collections.abc import Iterable, Iterator

from collect_stats.errors import FileError, FormatError
from collect_stats.files import StrPath, as_text
from collect_stats.read import static_library
from collect_stats.read.artifact_kind import Artifact, ArtifactKind
from collect_stats.read.binary import elf, zip_directory
from collect_stats.read.binary.window import Source, open_window
from collect_stats.read.parameters import artifact as parameter_file
from collect_stats.read.unrecognised import describe, is_c_source
from collect_stats.read.vmfb import module

_HEAD_BYTES = 1 << 16


def _is_c_output(data: Source) -> bool:
    mark = rb'EMITC_IMPLEMENTATION\)\s*#\s*include "iree/vm/|#include "iree/vm/ops_emitc\.h"'
    return is_c_source(data) and re.search(mark, data[:_HEAD_BYTES]) is not None


def _read_c_output(data: Source, name: str, path: str) -> Iterable[Artifact]:
    from collect_stats.read.embedded.c_output import read_c_output

    return [read_c_output(data, name, path)]


def _read_host(data: Source, name: str, path: str) -> Iterable[Artifact]:
    from collect_stats.read.embedded.hosts import read_modules

    return read_modules(data, name, path)


# The first kind that recognises a file reads it, so a narrow kind stands before a wide one.
KINDS = [
    module.KIND,
    static_library.KIND,
    parameter_file.KIND,
    ArtifactKind("a module compiled to C", (), _is_c_output, _read_c_output),
    ArtifactKind("C source", (), is_c_source, _read_host),
    ArtifactKind("an ELF file", (), lambda data: data[:4] == elf.MAGIC, _read_host),
    ArtifactKind("a static archive", (), lambda data: data[:8] == b"!<arch>\n", _read_host),
    ArtifactKind("a zip", (), lambda data: data[:4] == zip_directory.MAGIC, _read_host),
]


def searched_suffixes() -> tuple[str, ...]:
    return tuple(suffix for kind in KINDS for suffix in kind.suffixes)


def without_suffix(path: str) -> str:
    return path.removesuffix(next(filter(path.endswith, searched_suffixes()), ""))


def kind_of(data: Source) -> ArtifactKind | None:
    return next((kind for kind in KINDS if kind.recognises(data)), None)


def is_artifact(path: str) -> bool:
    """Whether the file is an artifact, or has the name of one and so should fail as one."""
    if path.endswith(searched_suffixes()):
        return not os.path.isdir(path)
    try:
        with open_window(path) as data:
            return kind_of(data) is not None
    except FileError:
        return False


def read_artifacts(path: StrPath, name: str) -> Iterator[Artifact]:
    """A file's artifacts: at least one, or a `FileError`. Those before an error are sound."""
    with open_window(path) as data:
        kind = kind_of(data)
        if kind is None:
            promised = [each for each in KINDS if os.fspath(path).endswith(each.suffixes)]
            expected = promised or [each for each in KINDS if each.suffixes]
            raise FormatError(describe(data, " or ".join(each.noun for each in expected)))
        artifact = None
        for artifact in kind.read(data, name, as_text(path)):
            yield artifact
        if artifact is None:
            raise FormatError(f"is {kind.noun} that holds nothing to size")
