"""Compile times and module sizes for IREE. `__all__` is the whole public API."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "api.reading": (
        "collect_build",
        "get_module_component_info",
        "get_module_map_from_compilation_benchmark_config",
        "load_history",
        "load_report",
        "match_module_cmake_target",
        "parse_compilation_time_from_ninja_log",
        "read_module",
    ),
    "api.runner": ("Runner",),
    "errors": ("CollectStatsError", "CollectStatsWarning"),
    "model.report": ("CompilationInfo", "ModuleComponentSizes"),
    "read.settings.config": ("ModuleInfo",),
    "read.vmfb.container": ("CONST_COMPONENT_NAME", "VM_COMPONENT_NAME"),
}

__all__ = [
    "CONST_COMPONENT_NAME",
    "VM_COMPONENT_NAME",
    "CollectStatsError",
    "CollectStatsWarning",
    "CompilationInfo",
    "ModuleComponentSizes",
    "ModuleInfo",
    "Runner",
    "collect_build",
    "get_module_component_info",
    "get_module_map_from_compilation_benchmark_config",
    "load_history",
    "load_report",
    "match_module_cmake_target",
    "parse_compilation_time_from_ninja_log",
    "read_module",
]

if TYPE_CHECKING:
    from collect_stats.api.reading import (
        collect_build,
        get_module_component_info,
        get_module_map_from_compilation_benchmark_config,
        load_history,
        load_report,
        match_module_cmake_target,
        parse_compilation_time_from_ninja_log,
        read_module,
    )
    from collect_stats.api.runner import Runner
    from collect_stats.errors import CollectStatsError, CollectStatsWarning
    from collect_stats.model.report import CompilationInfo, ModuleComponentSizes
    from collect_stats.read.settings.config import ModuleInfo
    from collect_stats.read.vmfb.container import CONST_COMPONENT_NAME, VM_COMPONENT_NAME


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
