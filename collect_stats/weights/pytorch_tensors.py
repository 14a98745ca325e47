"""The tensors of a PyTorch checkpoint and of a `torch.export` archive, read without PyTorch."""

import functools
import io
import math
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.read.binary import zip_directory
from collect_stats.read.binary.window import U64, Source, Window, integer, narrow
from collect_stats.read.embedded.archives import Zip
from collect_stats.weights.pickles import STORAGE, Pickled, read_pickle
from collect_stats.weights.source_tensor import (
    SourceTensor,
    WeightSource,
    numpy_type,
    reopening_window,
)

# Before PyTorch 1.6, a checkpoint was some pickles and then the data. The first is this number.
OLD_START = re.compile(rb"(?s)\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8")
# For each type: its storage's class, its name in `torch`, and its number in an archive.
_SPELLINGS = {
    "f64": ("DoubleStorage", 8),
    "f32": ("FloatStorage", 7),
    "f16": ("HalfStorage", 6),
    "bf16": ("BFloat16Storage", 13),
    "i64": ("LongStorage", 5),
    "i32": ("IntStorage", "QInt32Storage", 4),
    "i16": ("ShortStorage", 3),
    "i8": ("CharStorage", "QInt8Storage", 2),
    "ui8": ("ByteStorage", "QUInt8Storage", "UntypedStorage", 1),
    "i1": ("BoolStorage", 12),
    "ui16": ("uint16", 28),
    "ui32": ("uint32", 34),
    "ui64": ("uint64", 35),
    "f8E4M3FN": ("float8_e4m3fn", 29),
    "f8E5M2": ("float8_e5m2", 30),
    "f8E4M3FNUZ": ("float8_e4m3fnuz", 31),
    "f8E5M2FNUZ": ("float8_e5m2fnuz", 32),
}
_TYPES = {spelling: name for name, own in _SPELLINGS.items() for spelling in own}
_OTHER_BYTES = {"ComplexFloatStorage": 8, "ComplexDoubleStorage": 16}
# Keys that hold a model's layers or weights, and are no part of their names.
_HOLDERS = ("_parameters", "_buffers", "_modules", "state_dict", "model_state_dict")
_CONFIG = re.compile(r"(data/(?:weights|constants)/)[^/]+_config\.json")
# Up to PyTorch 2.8, an archive held its weights as checkpoints.
_INNER_CHECKPOINT = re.compile(
    r"serialized_(state_dict|constants)\.pt|data/(weights|constants)/.+\.pt"
)
_MOST_DEPTH, _MOST_AXES = 64, 32
_DAMAGED = "is a PyTorch file that is damaged or cut short"


class _View(NamedTuple):
    """A tensor as a part of a storage. Its offset and strides count elements."""

    storage: str
    type: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Whole(msgspec.Struct):
    as_int: int


class _TensorMeta(msgspec.Struct):
    dtype: int
    sizes: list[_Whole]
    strides: list[_Whole]
    storage_offset: _Whole


class _Payload(msgspec.Struct):
    path_name: str
    use_pickle: bool
    tensor_meta: _TensorMeta | None = None


class _Config(msgspec.Struct):
    config: dict[str, _Payload]


def is_pytorch_zip(data: Source) -> bool:
    """Whether it is a zip, and neither a module nor a zip of something else."""
    if data[:4] != zip_directory.MAGIC:
        return False
    marks = ("data.pkl", "archive_format", "serialized_state_dict.pt")
    return any(each.filename.rpartition("/")[2] in marks for each in Zip(data).members)


def read_tensors(path: str) -> WeightSource:
    data = reopening_window(path)
    with naming(path):
        if OLD_START.match(data[:32]):
            return WeightSource(_of_old_checkpoint(data))
        members = _members(data)
        if "data.pkl" in members:
            return WeightSource(_of_checkpoint(members))
        return WeightSource(list(_of_archive(members)), is_model=True)


def _members(data: Source) -> dict[str, Source]:
    """A zip's members, by their names inside the folder that holds them all."""
    archive, members = Zip(data), {}
    for each in archive.members:
        if each.compress_type == zipfile.ZIP_STORED:
            with archive.content(each) as content:
                members[each.filename.split("/", 1)[-1]] = content
        elif re.search(r"(^|/)data(/|\.pkl$)", each.filename) and not each.is_dir():
            raise FormatError("has been zipped again with compression; give it as PyTorch saved it")
    if "byteorder" in members and members["byteorder"][:3] == b"big":
        raise FormatError("was saved on a big-endian machine; load and save it on this one")
    return members


def _header(data: Source) -> bytes:
    limits.check(len(data), limits.PARAMETER_HEADER_BYTES, "bytes that describe its tensors")
    return data[:]


def _of_checkpoint(members: dict[str, Source]) -> list[SourceTensor]:
    views = _views_in(read_pickle(io.BytesIO(_header(members.get("data.pkl", b"")))))
    return list(_tensors(views, lambda key: members.get(f"data/{key}")))


def _of_old_checkpoint(data: Source) -> list[SourceTensor]:
    file = io.BytesIO(data[: limits.PARAMETER_HEADER_BYTES])
    *_, content, keys = (read_pickle(file) for _ in range(5))
    views, position = _views_in(content), file.tell()
    kinds = {
        each.arguments[2]: getattr(each.arguments[1], "name", "")
        for _, each in _walk(content, into_calls=True)
        if each.name == STORAGE and len(each.arguments) > 2 and isinstance(each.arguments[2], str)
    }
    storages = {}
    for _, key in keys.items if isinstance(keys, Pickled) else ():
        if not isinstance(key, str) or key not in kinds:
            raise FormatError(_DAMAGED)
        step = _OTHER_BYTES.get(kinds[key]) or numpy_type(_TYPES.get(kinds[key], "")).itemsize
        size = step * integer(U64, data, position, "the size of a storage")
        if (position := position + U64.size + size) > len(data):
            raise FormatError(_DAMAGED)
        storages[key] = narrow(data, position - size, size)
    return list(_tensors(views, storages.get))


def _of_archive(members: dict[str, Source]) -> Iterator[SourceTensor]:
    for name, member in members.items():
        if _INNER_CHECKPOINT.fullmatch(name) and len(member):
            yield from _of_checkpoint(_members(member))
        elif folder := _CONFIG.fullmatch(name):
            try:
                payloads = msgspec.json.decode(_header(member), type=_Config).config
            except msgspec.MsgspecError as error:
                raise FormatError(f"its {name} is damaged: {error}") from error
            views = []
            for key, payload in payloads.items():
                place, meta = folder[1] + payload.path_name, payload.tensor_meta
                if meta and payload.use_pickle:
                    inner = _of_checkpoint(_members(members.get(place, b"")))
                    yield from (each._replace(name=_joined(key, each.name)) for each in inner)
                elif meta and meta.dtype in _TYPES:
                    shape, strides = (
                        (*(n.as_int for n in ns),) for ns in (meta.sizes, meta.strides)
                    )
                    offset = meta.storage_offset.as_int
                    views.append((key, _View(place, _TYPES[meta.dtype], offset, shape, strides)))
            yield from _tensors(views, members.get)


def _joined(prefix: str, key: object) -> str:
    if not isinstance(key, str | int) or key in _HOLDERS or key == "":
        return prefix
    limits.check_names([name := f"{prefix}.{key}" if prefix else str(key)])
    return name


def _walk(root: Any, *, into_calls: bool = False) -> Iterator[tuple[str, Pickled]]:
    """Each object once, in order, with the keys that lead to it."""
    waiting, seen = [("", root, 0)], set()
    while waiting:
        name, value, depth = waiting.pop()
        if not isinstance(value, Pickled | tuple) or id(value) in seen or depth > _MOST_DEPTH:
            continue
        seen.add(id(value))
        inside: Sequence[tuple[object, Any]]
        if isinstance(value, tuple):
            inside = list(enumerate(value))
        else:
            yield name, value
            inside = [*value.items, (None, value.state)]
            # A parameter wraps its tensor, and an old OrderedDict is made from a list.
            if into_calls or value.name.startswith(("_rebuild_parameter", "OrderedDict")):
                inside += [(None, each) for each in value.arguments]
        waiting += [(_joined(name, key), each, depth + 1) for key, each in reversed(inside)]


def _views_in(root: Any) -> list[tuple[str, _View]]:
    views = []
    for name, call in _walk(root):
        function, arguments = call.name, call.arguments
        if function.startswith("_rebuild_from_type") and len(arguments) > 2:  # Of a subclass.
            function, arguments = getattr(arguments[0], "name", ""), arguments[2]
        match arguments:
            case (Pickled(arguments=(_, Pickled(name=kind), str(key), *_)), int(offset), *rest):
                if function == "_rebuild_tensor_v3" and len(rest) > 4:
                    kind = getattr(rest[4], "name", "")
                if len(rest) < 2 or not all(map(_is_shape, rest[:2])):
                    raise FormatError(_DAMAGED)
                if kind in _TYPES:
                    views.append((name, _View(key, _TYPES[kind], offset, *rest[:2])))
    return views


def _is_shape(value: object) -> bool:
    is_short = isinstance(value, tuple) and len(value) <= _MOST_AXES
    return is_short and all(isinstance(n, int) and n < 1 << 63 for n in value)  # type: ignore[attr-defined]


def _tensors(
    views: Sequence[tuple[str, _View]], storage_of: Callable[[str], Source | None]
) -> Iterator[SourceTensor]:
    """A tensor for each view. Tied weights are one view, and go by its first name."""
    names = {view: name for name, view in reversed(views)}
    for view in dict.fromkeys(view for _, view in views):
        key, element_type, offset, shape, strides = view
        if len(shape) != len(strides) or min(offset, *shape, *strides, 0) < 0:
            raise FormatError(_DAMAGED)
        count, step = math.prod(shape), numpy_type(element_type).itemsize
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if not 0 < count <= span:  # Empty, or expanded from fewer elements.
            continue
        if (storage := storage_of(key)) is None or (offset + span) * step > len(storage):
            raise FormatError(f"the data of {names[view]} is missing or cut short")
        data = narrow(storage, offset * step, span * step)
        if any(
            n > 1 and strides[axis] != math.prod(shape[axis + 1 :]) for axis, n in enumerate(shape)
        ):
            data = Window(functools.partial(_read_in_order, data, view), 0, count * step)
        yield SourceTensor(names[view], element_type, shape, data)


def _read_in_order(data: Source, view: _View, size: int, offset: int) -> bytes:
    return _in_order(data, view)[offset : offset + size]


@functools.lru_cache(maxsize=1)
def _in_order(data: Source, view: _View) -> bytes:
    """The elements of a view that is transposed or `channels_last`, row by row."""
    kind = numpy_type(view.type)
    strides = [
        stride * kind.itemsize * (n > 1) for n, stride in zip(view.shape, view.strides, strict=True)
    ]
    return np.ndarray(view.shape, kind, data[:], strides=strides).tobytes()
