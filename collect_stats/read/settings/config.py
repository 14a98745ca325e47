"""IREE's compilation benchmark configs, of every period."""

import os
import re
from collections import Counter
from typing import Any

import msgspec

from benchmark_defs import CompileTarget, ModuleGenerationConfig, unpack_and_deserialize
from benchmark_defs.definitions import DefinitionError
from benchmark_defs.enums import member_name
from benchmark_defs.paths import (
    CONFIG_FILENAME,
    MODULE_FILENAME,
    SCHEDULING_STATS_FILENAME,
    module_dir_names,
)
from collect_stats import limits
from collect_stats.errors import FileError, FormatError, Warn
from collect_stats.files import StrPath, as_text, naming
from collect_stats.model.log import ARTIFACTS_DIR, BuildLog
from collect_stats.model.report import CompilationInfo
from collect_stats.read.text import decode_json, read_text

_WHAT = "a compilation benchmark config"


class Listed(msgspec.Struct, frozen=True):
    """A module of a config. Its paths are text, since pathlib is slow to import and to use."""

    info: CompilationInfo
    module_path: str
    stats_path: str
    expects_stats: bool


def find_config(*folders: StrPath) -> str | None:
    names = (CONFIG_FILENAME, CONFIG_FILENAME.replace("_", "-"))
    paths = (os.path.join(f, name + end) for f in folders for name in names for end in ("", ".gz"))
    return next(filter(os.path.isfile, paths), None)


def read_config(path: StrPath, artifacts_dir: StrPath, warn: Warn) -> list[Listed]:
    with naming(path):
        content = read_text(path, limits.CONFIG_BYTES)
        return parse_config(content, artifacts_dir, lambda text: warn(f"{as_text(path)}: {text}"))


def parse_config(content: bytes | bytearray, artifacts_dir: StrPath, warn: Warn) -> list[Listed]:
    document = decode_json(content, dict[str, Any], _WHAT)
    packed = document if "keyed_obj_map" in document else document.get("generation_configs")
    if packed is None:
        raise FormatError(_what_else(document))
    try:
        configs: list[ModuleGenerationConfig] = unpack_and_deserialize(packed)
    except DefinitionError as error:
        raise FormatError(f"is not {_WHAT}: {error}") from error
    if unknown := _unknown_members(configs):
        warn(f"unknown enum members are shown by their names: {', '.join(unknown)}")
    paths = document.get("module_dir_paths")
    folders = {str(path) for path in paths} if isinstance(paths, list) else set()

    # Without `./` and doubled slashes. `normpath` would also drop `link/..`, which leads elsewhere.
    root = re.sub(r"(?<![^/])\./+|(?<=./)/+", "", os.path.join(artifacts_dir, ""))
    modules: dict[str, Listed] = {}
    taken: Counter[str] = Counter()
    for config in configs:
        folder = _folder_name(config, root, folders)
        info = compilation_info(config)
        limits.check_names((folder, *info.names()))
        if folder in modules:
            if modules[folder].info.gen_config_id != info.gen_config_id:
                warn(f"{info.name} is left out: another module has its folder, {folder}")
            continue
        taken[info.name] += 1
        if taken[info.name] > 1:
            info = msgspec.structs.replace(info, name=f"{info.name} #{taken[info.name]}")
        expects_stats = any(SCHEDULING_STATS_FILENAME in flag for flag in config.compile_flags)
        start = f"{root}{folder}{os.sep}"
        stats_path = start + SCHEDULING_STATS_FILENAME
        modules[folder] = Listed(info, start + MODULE_FILENAME, stats_path, expects_stats)
    return list(modules.values())


def devices_of(log: BuildLog, log_path: str) -> dict[str, str]:
    """What each module in a log was compiled for, if a config beside the log says so."""
    build_dir = log_path if os.path.isdir(log_path) else os.path.dirname(log_path)
    artifacts_dir = os.path.join(build_dir, ARTIFACTS_DIR)
    config = find_config(build_dir, artifacts_dir) if log_path != "-" else None
    try:
        listed = read_config(config, artifacts_dir, lambda _: None) if config else []
    except FileError:
        return {}
    by_folder = {as_text(e.module_path).split("/")[-2]: e.info.target_arch for e in listed}
    return {
        command.label: device
        for command in (log.commands.of_modules() if by_folder else ())
        if command.target and (device := by_folder.get(command.target.split("/")[1]))
    }


def _what_else(document: dict[str, Any]) -> str:
    devices = [value for value in document.values() if isinstance(value, dict)]
    if any({"host_environment", "run_configs", "shards"} & device.keys() for device in devices):
        return (
            "is an execution benchmark config, which lists runs by device; give the compilation "
            "one, from `export_benchmark_config.py compilation` or `collect-stats generate`"
        )
    if "compilation_statistics" in document:
        return f"is a report, not {_WHAT}"
    return f"is not {_WHAT}: it has no generation_configs"


def _folder_name(config: ModuleGenerationConfig, root: str, listed: set[str]) -> str:
    names = module_dir_names(config)
    name = next((name for name in names if name in listed), None)
    if name is None or not os.path.isdir(root + name):
        on_disk = (name for name in names if os.path.isdir(root + name))
        name = next(on_disk, name or names[0])
    return name


def _unknown_members(configs: list[ModuleGenerationConfig]) -> list[str]:
    members: set[object] = set()
    for config in configs:
        members.add(config.imported_model.model.source_type)
        for target in config.compile_config.compile_targets:
            members.update(msgspec.structs.astuple(target))
    return sorted(member for member in members if isinstance(member, str))


def _describe(target: CompileTarget) -> str:
    device = target.target_architecture
    abi = member_name(target.target_abi).lower().removeprefix("vulkan_").replace("_", "-")
    if isinstance(device, str):
        return f"{device.lower()}-{abi}"
    return f"{device.kind}-{device.architecture}-{device.microarchitecture}-{abi}"


def compilation_info(config: ModuleGenerationConfig) -> CompilationInfo:
    model = config.imported_model.model
    info = CompilationInfo(
        config.name,
        model.name,
        tuple(model.tags),
        member_name(model.source_type).lower(),
        f"[{','.join(map(_describe, config.compile_config.compile_targets))}]",
        tuple(config.compile_config.tags),
        config.composite_id or None,
    )
    return info if info.name else msgspec.structs.replace(info, name=info.descriptive_name())
