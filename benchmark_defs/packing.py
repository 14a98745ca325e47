"""IREE's packed JSON: shared objects are stored once, in a map, and referred to by id."""

import functools
import types
import typing
from collections.abc import Callable
from enum import Enum
from typing import Any

import msgspec

from benchmark_defs.definitions import (
    CompileConfig,
    DefinitionError,
    ImportConfig,
    ImportedModel,
    Model,
    ModuleGenerationConfig,
    hash_ids,
    sha256,
)

_TYPE_KEYS: dict[type, str] = {
    Model: "models",
    ImportConfig: "iree_import_configs",
    ImportedModel: "iree_imported_models",
    CompileConfig: "iree_compile_configs",
    ModuleGenerationConfig: "iree_module_generation_configs",
}
_Fields = dict[str, Any]


def serialize_and_pack(obj: object) -> dict[str, Any]:
    """`obj` (definitions, or lists and dicts of them) as plain data for `json.dump`."""
    keyed: dict[str, Any] = {}

    def pack(value: object) -> Any:
        if isinstance(value, Enum):
            return value.name
        if isinstance(value, list | tuple):
            return [pack(item) for item in value]
        if isinstance(value, dict):
            return {key: pack(item) for key, item in value.items()}
        if not isinstance(value, msgspec.Struct):
            return value
        fields = pack(msgspec.structs.asdict(value))
        key = fields.get("composite_id") or fields.get("id")
        if not key:
            return fields
        if keyed.setdefault(f"{_TYPE_KEYS[type(value)]}:{key}", fields) != fields:
            raise DefinitionError(f"two different {type(value).__name__}s have the id {key!r}")
        return key

    return {"root_obj": pack(obj), "keyed_obj_map": keyed}


def unpack_and_deserialize(data: Any, root_type: Any = list[ModuleGenerationConfig]) -> Any:
    """The inverse of `serialize_and_pack`. It also reads every shape that IREE has exported."""
    if not isinstance(data, dict) or not isinstance(data.get("keyed_obj_map"), dict):
        raise DefinitionError("it has no keyed_obj_map")
    return _reader(root_type)(_Store(data["keyed_obj_map"], {}), data.get("root_obj"), "root_obj")


class _Store(typing.NamedTuple):
    packed: dict[str, Any]
    built: dict[str, Any]


_Reader = Callable[[_Store, Any, str], Any]


def _expect(kind: type, raw: Any, place: str) -> Any:
    if not isinstance(raw, kind):
        found = "null" if raw is None else type(raw).__name__
        raise DefinitionError(f"{place} should be a {kind.__name__}, not {found}")
    return raw


@functools.cache
def _reader(hint: Any) -> _Reader:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is list:
        item = _reader(arguments[0])
        return lambda store, raw, place: [item(store, x, place) for x in _expect(list, raw, place)]
    if origin is dict:
        value = _reader(arguments[1])
        return lambda store, raw, place: {
            key: value(store, x, place) for key, x in _expect(dict, raw, place).items()
        }
    if origin in (types.UnionType, typing.Union):
        first, optional = _reader(arguments[0]), type(None) in arguments
        return lambda store, raw, at: None if optional and raw is None else first(store, raw, at)
    if issubclass(hint, Enum):
        return lambda _, raw, place: hint.__members__.get(_expect(str, raw, place), raw)
    if issubclass(hint, msgspec.Struct):
        return _struct_reader(hint)
    return lambda _, raw, place: _expect(hint, raw, place)


def _struct_reader(kind: type[msgspec.Struct]) -> _Reader:
    plan = [(name, _reader(hint)) for name, hint in typing.get_type_hints(kind).items()]
    complete = _COMPLETIONS.get(kind)

    def build(store: _Store, raw: Any, place: str) -> Any:
        _expect(dict, raw, place)
        fields = {n: read(store, raw[n], f"{n} of {place}") for n, read in plan if n in raw}
        try:
            return kind(**{**complete(raw, fields), **fields} if complete else fields)
        except (KeyError, TypeError) as error:
            raise DefinitionError(f"{place} lacks a field: {error}") from None

    def read(store: _Store, raw: Any, place: str) -> Any:
        if not isinstance(raw, str) or kind not in _TYPE_KEYS:
            return build(store, raw, place)
        key = f"{_TYPE_KEYS[kind]}:{raw}"
        if key not in store.built:
            if key not in store.packed:
                raise DefinitionError(f"{place} refers to {key}, which is not in keyed_obj_map")
            store.built[key] = build(store, store.packed[key], key)
        return store.built[key]

    return read


def _complete_imported_model(raw: _Fields, fields: _Fields) -> _Fields:
    if "composite_id" in fields:
        return {"name": ""}
    if "import_config" in fields:
        ids = [fields["model"].id, fields["import_config"].id]
        return {"name": "", "composite_id": hash_ids(ids)}
    config = ImportConfig("", "", "", str(raw.get("dialect_type", "")))
    return {"name": "", "composite_id": str(raw.get("id", "")), "import_config": config}


def _complete_generation_config(raw: _Fields, fields: _Fields) -> _Fields:
    imported, composite_id = fields["imported_model"], ""
    if "composite_id" not in fields and imported.composite_id:
        ids = [imported.composite_id, fields["compile_config"].id]
        # For a week in February 2023, before import configs, the hash had no indexes.
        composite_id = hash_ids(ids) if imported.import_config.id else sha256(":".join(ids))
    return {"name": "", "composite_id": composite_id}


# What stands in for the fields that older configs lack.
_COMPLETIONS: dict[type, Callable[[_Fields, _Fields], _Fields]] = {
    ImportConfig: lambda raw, fields: {"name": ""},
    CompileConfig: lambda raw, fields: {"name": ""},
    ImportedModel: _complete_imported_model,
    ModuleGenerationConfig: _complete_generation_config,
}
