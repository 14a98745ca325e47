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
from benchmark_defs.enums import SOURCE_TYPES, ModelSourceType
from benchmark_defs.enums import DeviceArchitecture as Device
from benchmark_defs.enums import TargetABI as ABI
from benchmark_defs.enums import TargetBackend as Backend
from benchmark_defs.origins import Origin, from_hub, from_package, from_url
from benchmark_defs.paths import STATISTICS_FLAGS, module_dir_names
from benchmark_defs.target_flags import with_overrides

BUILT_IN_SUITES = {
    name: Path(__file__).parent / "suites" / f"{name}.toml" for name in ("small", "real")
}
DEFAULT_SUITE = BUILT_IN_SUITES["small"]
# For a model that names its own targets, or flags that do.
NO_PRESET = "custom"
PRESETS: dict[str, list[CompileTarget]] = {
    "host": [CompileTarget(Device.HOST, Backend.LLVM_CPU, ABI.HOST)],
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
    path: str | None = None
    name: str | None = None
    targets: tuple[str, ...] | None = None
    flags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    import_flags: tuple[str, ...] = ()
    leave_out: dict[str, str] = {}  # The reason, by target.
    package: str | None = None
    hugging_face: str | None = None
    revision: str | None = None
    url: str | None = None
    sha256: str | None = None
    external_data: dict[str, str] = {}  # The SHA-256, by path from the model's folder.
    inputs: tuple[str, ...] = ()
    function: str | None = None


class Suite(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    models: tuple[str | SuiteModel, ...] = ()
    targets: tuple[str | SuiteTarget, ...] = ()
    flags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    import_flags: tuple[str, ...] = ()


class Planned(NamedTuple):
    """One module of a suite. Paths in its flags and inputs are relative to `folder`."""

    config: ModuleGenerationConfig
    source: Path  # With an origin, only the file's name.
    target: str
    folder: Path
    origin: Origin | None = None
    inputs: tuple[str, ...] = ()
    function: str | None = None


class LeftOut(NamedTuple):
    model: str
    target: str
    reason: str


def parse_suite(document: dict[str, Any]) -> Suite:
    try:
        return msgspec.convert(document, Suite)
    except msgspec.ValidationError as error:
        raise DefinitionError(f"{error}; docs/suites.md lists the keys") from None


def plan(
    suite: Suite, folder: Path, targets: Sequence[str] = ()
) -> tuple[list[Planned], list[LeftOut]]:
    """Every module of `suite`, or with `targets`, every model for just those."""
    listed = [SuiteTarget(each) if isinstance(each, str) else each for each in suite.targets]
    known = {target.name: target for target in listed}
    if not suite.models:
        raise DefinitionError('it lists no models; add models = ["net.mlir"]')
    if len(known) < len(listed):
        raise DefinitionError("two of its targets have one name")
    modules, left_out = [], []
    for each in suite.models:
        model = SuiteModel(each) if isinstance(each, str) else each
        source, origin = _source(model, folder)
        names = targets or (list(known) if model.targets is None else model.targets)
        if not names:
            raise DefinitionError(
                f'{model.path or source} has no targets; add targets = ["x86_64"]'
            )
        for name in model.leave_out:
            if name not in known and name not in PRESETS:
                raise DefinitionError(f"{source.name} leaves out {name!r}, which is no target")
        for name in dict.fromkeys(names):
            if name in model.leave_out:
                left_out.append(LeftOut(model.name or source.stem, name, model.leave_out[name]))
                continue
            config = _config(suite, model, source, known.get(name, SuiteTarget(name)))
            modules.append(
                Planned(config, source, name, folder, origin, model.inputs, model.function)
            )
    return modules, left_out


def _source(model: SuiteModel, folder: Path) -> tuple[Path, Origin | None]:
    label = model.name or model.path or "a model"
    if sum(each is not None for each in (model.package, model.hugging_face, model.url)) > 1:
        raise DefinitionError(f"{label} may have only one of package, hugging_face and url")
    if model.revision is not None and model.hugging_face is None:
        raise DefinitionError(f"{label} has a revision, which needs hugging_face")
    origin: Origin
    if model.url is not None:
        origin = from_url(model.url, model.path, model.sha256, model.external_data)
    elif model.path is None:
        raise DefinitionError(f"{label} needs a path or a url")
    elif model.hugging_face is not None:
        origin = from_hub(
            model.hugging_face, model.path, model.revision, model.sha256, model.external_data
        )
    elif model.sha256 is not None or model.external_data:
        raise DefinitionError(f"{label} is not downloaded, so it takes no sha256 or external_data")
    elif model.package is not None:
        origin = from_package(model.package, model.path)
    elif "://" in model.path:
        raise DefinitionError('a model at an address is written { url = "...", sha256 = "..." }')
    else:
        return folder / model.path.replace("\\", "/"), None
    return Path(origin.name), origin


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
    kind = SOURCE_TYPES.get(source.suffix.lower(), ModelSourceType.EXPORTED_LINALG_MLIR)
    takes_flags = kind in (ModelSourceType.EXPORTED_ONNX, ModelSourceType.EXPORTED_TORCH)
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
    if model.import_flags and not takes_flags:
        raise DefinitionError(
            f"{model.path or source} has import_flags, but only .onnx and .pt2 models take those"
        )
    import_flags = [*suite.import_flags, *model.import_flags] if takes_flags else []
    imported = ImportedModel.from_model(definition, import_flags)
    return ModuleGenerationConfig.build(imported, compile_config)
