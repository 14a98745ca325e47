"""What a build learnt of its commands as it ran: from depfiles, `.ninja_deps` and dyndep files."""

import functools
import os
import re
import struct

from collect_stats import limits
from collect_stats.files import StrPath, naming, open_regular
from collect_stats.ninja.edge import Edge, canonical
from collect_stats.ninja.manifest import read_manifest
from collect_stats.read.text import read_text

_DEPS_HEADER = b"# ninjadeps\n\4\0\0\0"
_LISTS_INPUTS = 1 << 31
_DEPFILE_WORD = re.compile(rb"(?:\\[ #]|\S)++")
_DEPFILE_ESCAPE = re.compile(rb"\\([ #:])|\$(\$)")


def parse_depfile(text: bytes) -> list[bytes]:
    """The prerequisites of its rules, which are in Make's syntax."""
    inputs = []
    for line in text.replace(b"\\\n", b" ").split(b"\n"):
        _, *after_targets = re.split(rb":(?:\s|$)", line, maxsplit=1)
        for word in _DEPFILE_WORD.findall(b"".join(after_targets)):
            inputs.append(canonical(_DEPFILE_ESCAPE.sub(rb"\1\2", word)))
    return inputs


class DepsLog:
    """A `.ninja_deps`, read as ninja does: up to any damage, and only in this version."""

    def __init__(self, data: bytes) -> None:
        self._paths: list[bytes] = []
        self._inputs: dict[bytes, bytes] = {}
        position = len(_DEPS_HEADER) if data.startswith(_DEPS_HEADER) else len(data)
        while position + 4 <= len(data):
            (head,) = struct.unpack_from("<I", data, position)
            size = head & ~_LISTS_INPUTS
            record = data[position + 4 : position + 4 + size]
            position += 4 + size
            if len(record) < max(size, 4) or size % 4:
                break
            if not head & _LISTS_INPUTS:  # A padded path, then a checksum.
                self._paths.append(record[:-4].rstrip(b"\0"))
            elif (output := int.from_bytes(record[:4], "little")) < len(self._paths):
                self._inputs[self._paths[output]] = record[12:]  # After the output's mtime.

    def inputs_of(self, output: bytes) -> list[bytes]:
        numbers = struct.iter_unpack("<I", self._inputs.get(output, b""))
        return [self._paths[number] for (number,) in numbers if number < len(self._paths)]


class Discovered:
    def __init__(self, build_dir: StrPath, builddir: str) -> None:
        self._build_dir = build_dir
        self._deps_path = os.path.join(build_dir, builddir, ".ninja_deps")
        # The statements of a dyndep file all use a built-in rule.
        self._read_dyndep_file = functools.cache(
            functools.partial(read_manifest, build_dir, preamble=b"rule dyndep\n")
        )

    def additions_to(self, edge: Edge) -> Edge | None:
        """The statement of its dyndep file, which may add inputs, outputs and `restat`."""
        name = os.fsdecode(edge.value(b"dyndep"))
        if not name or not os.path.isfile(os.path.join(self._build_dir, name)):
            return None
        return next(filter(None, map(self._read_dyndep_file(name).edge, edge.outputs)), None)

    def reported_inputs(self, edge: Edge) -> list[bytes]:
        if edge.value(b"deps"):
            return self._deps_log.inputs_of(edge.outputs[0])
        if depfile := edge.value(b"depfile"):
            path = os.path.join(self._build_dir, os.fsdecode(depfile))
            if os.path.isfile(path):
                return parse_depfile(bytes(read_text(path, limits.CONFIG_BYTES)))
        return []

    @functools.cached_property
    def _deps_log(self) -> DepsLog:
        if not os.path.exists(self._deps_path):
            return DepsLog(b"")
        with naming(self._deps_path), open_regular(self._deps_path) as file:
            limits.check(os.fstat(file.fileno()).st_size, limits.MANIFEST_BYTES, "bytes")
            return DepsLog(file.readall())
