"""Suites: which models are compiled for which targets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from benchmark_defs.definitions import (
    CompileConfig,
    CompileTarget,
    DefinitionError,
    ImportedModel,
    Model,
    ModuleGenerationConfig,
)
from benchmark_defs.enums import DeviceArchitecture as Device
from benchmark_defs.enums import ModelSourceType
from benchmark_defs.enums import TargetABI as ABI
from benchmark_defs.enums import TargetBackend as Backend
from benchmark_defs.paths import STATISTICS_FLAGS, module_dir_names
from benchmark_defs.target_flags import with_overrides

DEFAULT_SUITE = Path(__file__).parent / "suites" / "default.toml"
# For a model that names its own targets, or flags that do.
NO_PRESET = "custom"
PRESETS: dict[str, list[CompileTarget]] = {
    "x86_64": [CompileTarget(Device.X86_64_GENERIC, Backend.LLVM_CPU, ABI.LINUX_GNU)],
    "aarch64": [CompileTarget(Device.ARMV8_A_GENERIC, Backend.LLVM_CPU, ABI.LINUX_GNU)],
    "arm32": [CompileTarget(Device.ARMV7_A_GENERIC, Backend.LLVM_CPU, ABI.LINUX_GNUEABIHF)],
    "riscv64": [CompileTarget(Device.RV64_GENERIC, Backend.LLVM_CPU, ABI.LINUX_GNU)],
    "riscv32": [CompileTarget(Device.RV32_GENERIC, Backend.LLVM_CPU, ABI.LINUX_GNU)],
    "cortex-m4": [CompileTarget(Device.ARMV7E_M_CORTEX_M4, Backend.LLVM_CPU, ABI.EABIHF)],
    "android": [CompileTarget(Device.ARMV8_A_GENERIC, Backend.LLVM_CPU, ABI.LINUX_ANDROID29)],
    "wasm32": [CompileTarget(Device.WASM32_GENERIC, Backend.LLVM_CPU, ABI.EMSCRIPTEN)],
    "vulkan": [CompileTarget(Device.VULKAN_GENERIC, Backend.VULKAN_SPIRV, ABI.VULKAN_LINUX)],
    "cuda": [CompileTarget(Device.CUDA_SM70, Backend.CUDA, ABI.LINUX_GNU)],
    "rocm": [CompileTarget(Device.ROCM_GFX942, Backend.ROCM, ABI.LINUX_GNU)],
    "metal": [CompileTarget(Device.METAL_GENERIC, Backend.METAL_SPIRV, ABI.MACOS)],
    "vmvx": [CompileTarget(Device.VMVX_GENERIC, Backend.VMVX, ABI.VMVX)],
    NO_PRESET: [],
}


class SuiteTarget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A preset with flags of its own, under a name of its own."""

    name: str
    preset: str | None = None
    flags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


class SuiteModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    path: str
    name: str | None = None
    targets: tuple[str, ...] | None = None
    flags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    import_flags: tuple[str, ...] = ()


class Suite(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    models: tuple[str | SuiteModel, ...] = ()
    targets: tuple[str | SuiteTarget, ...] = ()
    flags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    import_flags: tuple[str, ...] = ()


class Planned(NamedTuple):
    """One module of a suite. Paths in its flags are relative to `folder`."""

    config: ModuleGenerationConfig
    source: Path
    target: str
    folder: Path


def parse_suite(document: dict[str, Any]) -> Suite:
    try:
        return msgspec.convert(document, Suite)
    except msgspec.ValidationError as error:
        raise DefinitionError(f"{error}; docs/suites.md lists the keys") from None


def plan(suite: Suite, folder: Path, targets: Sequence[str] = ()) -> list[Planned]:
    """Every module of `suite`, or with `targets`, every model for just those."""
    listed = [SuiteTarget(each) if isinstance(each, str) else each for each in suite.targets]
    known = {target.name: target for target in listed}
    if not suite.models:
        raise DefinitionError('it lists no models; add models = ["net.mlir"]')
    if len(known) < len(listed):
        raise DefinitionError("two of its targets have one name")
    modules = []
    for each in suite.models:
        model = SuiteModel(each) if isinstance(each, str) else each
        names = targets or (list(known) if model.targets is None else model.targets)
        if not names:
            raise DefinitionError(f'{model.path} has no targets; add targets = ["x86_64"]')
        source = folder / model.path.replace("\\", "/")
        for name in dict.fromkeys(names):
            config = _config(suite, model, source, known.get(name, SuiteTarget(name)))
            modules.append(Planned(config, source, name, folder))
    return modules


def require_distinct_folders(modules: Sequence[Planned]) -> None:
    seen: dict[str, Planned] = {}
    for module in modules:
        other = seen.setdefault(module_dir_names(module.config)[0].lower(), module)
        if other is not module:
            raise DefinitionError(
                f"{other.source} and {module.source} would share a module folder; "
                "give one of them another name, in ASCII letters and digits"
            )


def _config(
    suite: Suite, model: SuiteModel, source: Path, target: SuiteTarget
) -> ModuleGenerationConfig:
    preset = target.preset or target.name
    if preset not in PRESETS:
        raise DefinitionError(f"unknown target {preset!r}; the presets are {', '.join(PRESETS)}")
    name = model.name or source.stem
    is_onnx = source.suffix.lower() == ".onnx"
    kind = ModelSourceType.EXPORTED_ONNX if is_onnx else ModelSourceType.EXPORTED_LINALG_MLIR
    definition = Model(name, name, list(model.tags), kind, source.name, "", [])
    flags: list[str] = []
    for more in (suite.flags, target.flags, model.flags, STATISTICS_FLAGS):
        flags = with_overrides(flags, list(more))
    # Ids leave the flags out, so that a change of flags is compared and not taken for a new module.
    compile_config = CompileConfig.build(
        id=f"{name}:{target.name}",
        tags=[target.name, *target.tags, *suite.tags],
        compile_targets=PRESETS[preset],
        extra_flags=flags,
    )
    if model.import_flags and not is_onnx:
        raise DefinitionError(f"{model.path} has import_flags, but only .onnx models are imported")
    import_flags = [*suite.import_flags, *model.import_flags] if is_onnx else []
    imported = ImportedModel.from_model(definition, import_flags)
    return ModuleGenerationConfig.build(imported, compile_config)
