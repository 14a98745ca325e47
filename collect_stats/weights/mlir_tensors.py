"""The dense constants and resources in MLIR text. Those in hexadecimal stay in the file."""

import binascii
import math
import mmap
import re
from collections.abc import Iterator, Mapping

import numpy as np

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming, open_regular
from collect_stats.model.quantities import plural, show
from collect_stats.read.binary.window import Source, Window, decode_name
from collect_stats.weights.source_tensor import (
    DeclaredParameter,
    SourceTensor,
    WeightSource,
    nearest_bf16,
    numbered,
    numpy_type,
    reopening_window,
)

_MARK = re.compile(
    rb'//[^\r\n]*|dense<\s*(?:"0x|\[)|dense_resource<("[^"\n]{1,999}"|[^>\s]{1,999})>|\{-#'
    rb'|#(?:flow|stream)\.parameter\.named<(?:"[^"\n]{0,999}"::)?"([^"\n]{1,999})"[^>\n]{0,999}>'
)
_TYPE = re.compile(rb"\s*:\s*tensor<((?:\d{1,18}x){0,32})([a-zA-Z]\w{0,20})")
_RESOURCE = re.compile(rb'("[^"\n]{1,999}"|[^\s:"{]{1,999})\s*:\s*"0x')
_GLOBAL = re.compile(rb'global\b[^@\n]*@("[^"]*"|[\w$.\-]+)|sym_name = ("[^"]*")')
_RESULT = re.compile(rb"(%[\w$.\-]+)\s*=")
_ONNX_NAME = re.compile(rb'torch\.onnx\.name = ("[^"]*")')
_TRUTH = {b"true": 1, b"false": 0}
_TURBINE_PREFIX = re.compile(r"^__auto\.(?!constant_)")
_LITERAL_PIECE = re.compile(rb"(?s).{1,262144}[^,]*")
_CONTEXT_BYTES = 2000
_ALIGNMENT_DIGITS = 8  # A resource starts with its alignment.
_RELEASED_EVERY_BYTES = 32 * limits.MIB


def read_tensors(path: str) -> WeightSource:
    with naming(path), open_regular(path) as file:
        if not len(window := reopening_window(path)):
            raise FormatError("is empty")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            return tensors_in(text, window)


def tensors_in(
    text: mmap.mmap | bytes, file: Window, elided: Mapping[str, Source] | None = None
) -> WeightSource:
    """The constants in `text`, which is the content of `file` and lacks the `elided` resources."""
    scanner = _Scanner(text, file)
    constants = list(scanner.constants())
    resources = {**(elided or {}), **dict(scanner.resources())}
    tensors = []
    for tensor, resource in constants:
        data = tensor.data if resource is None else resources.pop(resource, None)
        if data is not None:  # A resource may have no data, and one that is used again counts once.
            tensors.append(tensor._replace(data=data))
    left_out = None
    if scanner.too_long:
        left_out = (
            f"has {plural(scanner.too_long, 'constant')} of over {show(limits.LITERAL_BYTES)} of "
            "decimal text, too long to be named; convert it with `iree-opt --emit-bytecode`"
        )
    return WeightSource(numbered(tensors), True, left_out, scanner.decimals, scanner.parameters)


class _Scanner:
    def __init__(self, text: mmap.mmap | bytes, file: Window) -> None:
        self._text, self._file = text, file
        self._position = self._released = self._last_end = 0
        self.decimals = self.too_long = 0
        self.parameters: list[DeclaredParameter] = []

    def constants(self) -> Iterator[tuple[SourceTensor, str | None]]:
        """Each constant, with the name of the resource that holds its data, if one does."""
        while (mark := _MARK.search(self._text, self._position)) and mark[0] != b"{-#":
            self._position = mark.end()
            if mark[0].startswith(b"//"):
                continue
            start, end, (resource, key) = mark.end(), mark.end(), mark.groups()
            if not resource and not key:
                end = self._skip_past(b">") - 1
            if typed := _TYPE.match(self._text, self._position):
                shape = tuple(map(int, typed[1].split(b"x")[:-1]))
                element_type = typed[2].decode().replace("si", "i")
                name = _TURBINE_PREFIX.sub("", self._name_before(mark.start(), resource))
                self._last_end = self._position
                data: Source = b""
                if key:
                    self.parameters.append(DeclaredParameter(decode_name(key), element_type, shape))
                    continue
                if mark[0].endswith(b"["):
                    data = self._decimal(start, end, element_type, math.prod(shape))
                elif not resource:
                    data = self._hexadecimal(start, self._text.rfind(b'"', start, end))
                yield (
                    SourceTensor(name, element_type, shape, data),
                    _unquoted(resource or b"") or None,
                )
        self._position = mark.end() if mark else len(self._text)

    def _decimal(self, start: int, end: int, element_type: str, count: int) -> bytes:
        """The bytes of a list of `count` plain numbers. Empty for others, such as complex ones."""
        self.decimals += min(count, end - start)
        if end - start > limits.LITERAL_BYTES:
            self.too_long += 1
            return b""
        pieces = _LITERAL_PIECE.finditer(self._text, start, end)
        data = b"".join([_from_literal(piece[0], element_type) for piece in pieces])
        return data if len(data) == count * numpy_type(element_type).itemsize else b""

    def resources(self) -> Iterator[tuple[str, Source]]:
        while (quote := self._text.find(b'"0x', self._position)) >= 0:
            key = _RESOURCE.search(self._line_before(quote) + b'"0x')
            self._position = quote + 3
            end = self._skip_past(b'"') - 1
            self._last_end = self._position
            if key:
                yield _unquoted(key[1]), self._hexadecimal(quote + 3 + _ALIGNMENT_DIGITS, end)

    def _skip_past(self, ending: bytes) -> int:
        """Moves past `ending`, and lets go of the pages passed: a mapped file counts as memory."""
        while self._position < len(self._text):
            limit = min(self._position + _RELEASED_EVERY_BYTES, len(self._text))
            found = self._text.find(ending, self._position, limit)
            self._position = found + 1 if found >= 0 else limit
            if self._position - self._released > _RELEASED_EVERY_BYTES:
                self._released = self._position
                if isinstance(self._text, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                    self._text.madvise(mmap.MADV_DONTNEED)
            if found >= 0:
                return self._position
        raise FormatError("is cut short in the middle of a constant")

    def _line_before(self, position: int) -> bytes:
        """The line up to `position`, but never past the last constant, whose name is its own."""
        before = self._text[max(position - _CONTEXT_BYTES, self._last_end) : position]
        return b"".join(before.rstrip().splitlines()[-1:])

    def _name_before(self, position: int, resource: bytes | None) -> str:
        line = self._line_before(position)
        if named := _GLOBAL.search(line) or _ONNX_NAME.search(line):
            return _unquoted(named[named.lastindex or 1])
        if resource:
            return _unquoted(resource)
        results = _RESULT.findall(line)
        return decode_name(results[-1]) if results else "constant"

    def _hexadecimal(self, start: int, end: int) -> Window:
        def read(size: int, offset: int) -> bytes:
            digits = self._file[start + 2 * offset : start + 2 * (offset + size)]
            try:
                return binascii.a2b_hex(digits)
            except binascii.Error as error:
                raise FormatError(f"the constant at byte {start:,} is not hexadecimal") from error

        return Window(read, 0, max(end - start, 0) // 2)


def _unquoted(name: bytes) -> str:
    return decode_name(name.strip(b'"'))


def _from_literal(text: bytes, element_type: str) -> bytes:
    words = text.translate(bytes.maketrans(b"[],", b"   ")).split()
    kind = numpy_type(element_type)
    try:
        if element_type.startswith(("i", "ui")):
            numbers = [_TRUTH[word] if word in _TRUTH else _integer(word) for word in words]
            return np.array([n % 2**64 for n in numbers], np.uint64).astype(kind).tobytes()
        # An infinity or a NaN is written as its bits.
        bits = {}
        if b"x" in text:
            bits = {i: int(word, 16) for i, word in enumerate(words) if word.startswith(b"0x")}
            words = [b"0" if i in bits else word for i, word in enumerate(words)]
        values = np.fromiter(map(float, words), np.float64, len(words))
        with np.errstate(all="ignore"):
            stored = (
                nearest_bf16(values.astype("<f4"))
                if element_type == "bf16"
                else values.astype(kind)
            )
        stored.view(f"<u{kind.itemsize}")[list(bits)] = list(bits.values())
        return stored.tobytes()
    except (ValueError, OverflowError):
        return b""


def _integer(word: bytes) -> int:
    return int(word, 16 if b"x" in word else 10)
