"""What is compiled: IREE's benchmark definitions, their packed JSON form, and artifact paths."""

from benchmark_defs.definitions import (
    CompileConfig,
    CompileTarget,
    ImportedModel,
    Model,
    ModuleGenerationConfig,
)
from benchmark_defs.enums import DeviceArchitecture, ModelSourceType, TargetABI, TargetBackend
from benchmark_defs.packing import serialize_and_pack, unpack_and_deserialize
from benchmark_defs.paths import MODULE_FILENAME, SCHEDULING_STATS_FILENAME, get_module_dir_path

__all__ = [
    "MODULE_FILENAME",
    "SCHEDULING_STATS_FILENAME",
    "CompileConfig",
    "CompileTarget",
    "DeviceArchitecture",
    "ImportedModel",
    "Model",
    "ModelSourceType",
    "ModuleGenerationConfig",
    "TargetABI",
    "TargetBackend",
    "get_module_dir_path",
    "serialize_and_pack",
    "unpack_and_deserialize",
]
