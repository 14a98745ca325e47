"""Tells these files by their first bytes. Their readers are imported only when one is met."""

import re
from collections.abc import Iterable

from collect_stats.read.artifact_kind import Artifact, ArtifactKind
from collect_stats.read.binary import elf, zip_directory
from collect_stats.read.binary.window import Source
from collect_stats.read.unrecognised import is_c_source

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


KINDS = [
    ArtifactKind("a module compiled to C", (), _is_c_output, _read_c_output),
    ArtifactKind("C source", (), is_c_source, _read_host),
    ArtifactKind("an ELF file", (), lambda data: data[:4] == elf.MAGIC, _read_host),
    ArtifactKind("a static archive", (), lambda data: data[:8] == b"!<arch>\n", _read_host),
    ArtifactKind("a zip", (), lambda data: data[:4] == zip_directory.MAGIC, _read_host),
]
