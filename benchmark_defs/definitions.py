"""Models, targets and their pairings, with the ids and names that IREE gave them."""

from collections.abc import Sequence

import msgspec

from benchmark_defs.enums import (
    DeviceArchitecture,
    ModelSourceType,
    TargetABI,
    TargetBackend,
    member_name,
)
from benchmark_defs.target_flags import target_flags, with_overrides

_TRANSPARENT_ID = "00000000-0000-0000-0000-000000000000"


class DefinitionError(ValueError):
    """A config or suite that makes no sense."""


def sha256(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode()).hexdigest()


def hash_ids(keys: Sequence[str]) -> str:
    return sha256(":".join(f"{i}-{key}" for i, key in enumerate(keys) if key != _TRANSPARENT_ID))


class Model(msgspec.Struct, frozen=True):
    id: str
    name: str
    tags: list[str]
    source_type: ModelSourceType | str
    source_url: str
    entry_function: str
    input_types: list[str]
    input_url: str | None = None
    expected_output_url: str | None = None
    verify_params: list[str] = []
    external_param_urls: list[str] = []


class ImportConfig(msgspec.Struct, frozen=True):
    id: str
    name: str
    tool: str
    dialect_type: str
    import_flags: list[str] = []


_IMPORT_CONFIGS: dict[ModelSourceType | str, ImportConfig] = {
    ModelSourceType.EXPORTED_LINALG_MLIR: ImportConfig(
        "8afc4561-e84d-4a91-af55-2b1917465fcc", "linalg", "NONE", "NONE"
    ),
    ModelSourceType.EXPORTED_TFLITE: ImportConfig(
        "16280d67-7ce0-4807-ab4b-0cb3c771d206", "tflite", "TFLITE_IMPORTER", "TOSA"
    ),
    ModelSourceType.EXPORTED_STABLEHLO_MLIR: ImportConfig(
        "8b2df698-f3ba-4207-8696-6c909776eac4", "stablehlo", "NONE", "STABLEHLO"
    ),
    ModelSourceType.EXPORTED_ONNX: ImportConfig("onnx", "onnx", "ONNX_IMPORTER", "TORCH"),
    ModelSourceType.EXPORTED_TORCH: ImportConfig("torch", "torch", "TURBINE_IMPORTER", "TORCH"),
}


class ImportedModel(msgspec.Struct, frozen=True):
    composite_id: str
    name: str
    model: Model
    import_config: ImportConfig

    @classmethod
    def from_model(cls, model: Model, import_flags: Sequence[str] = ()) -> "ImportedModel":
        config = _IMPORT_CONFIGS.get(model.source_type)
        if config is None:
            raise DefinitionError(f"{member_name(model.source_type)} models have no importer")
        config = msgspec.structs.replace(config, import_flags=list(import_flags))
        return cls(hash_ids([model.id, config.id]), f"{model.name}({config.name})", model, config)


class CompileTarget(msgspec.Struct, frozen=True):
    target_architecture: DeviceArchitecture | str
    target_backend: TargetBackend | str
    target_abi: TargetABI | str

    def __str__(self) -> str:
        abi, backend = member_name(self.target_abi), member_name(self.target_backend)
        return f"{self.target_architecture}-{abi}-{backend}".lower()

    def flags(self) -> list[str]:
        backend, device, abi = self.target_backend, self.target_architecture, self.target_abi
        if isinstance(backend, str) or isinstance(device, str) or isinstance(abi, str):
            raise DefinitionError(f"the flags for {self} are not known")
        return target_flags(backend, device, abi)


class CompileConfig(msgspec.Struct, frozen=True):
    id: str
    name: str
    tags: list[str]
    compile_targets: list[CompileTarget]
    extra_flags: list[str] = []

    @classmethod
    def build(
        cls,
        id: str,
        tags: Sequence[str] = (),
        compile_targets: Sequence[CompileTarget] = (),
        extra_flags: Sequence[str] | None = None,
    ) -> "CompileConfig":
        name = f"[{','.join(map(str, compile_targets))}][{','.join(tags)}]"
        return cls(id, name, list(tags), list(compile_targets), list(extra_flags or ()))


class ModuleGenerationConfig(msgspec.Struct, frozen=True, kw_only=True):
    """One module. `composite_id` and `name` are empty in configs from before they existed."""

    composite_id: str
    name: str
    tags: list[str] = []
    presets: list[str] = []
    imported_model: ImportedModel
    compile_config: CompileConfig
    compile_flags: list[str] = []

    @classmethod
    def build(
        cls,
        imported_model: ImportedModel,
        compile_config: CompileConfig,
        tags: Sequence[str] = (),
        presets: Sequence[str] = (),
    ) -> "ModuleGenerationConfig":
        flags = [flag for target in compile_config.compile_targets for flag in target.flags()]
        return cls(
            composite_id=hash_ids([imported_model.composite_id, compile_config.id]),
            name=f"{imported_model.name} {compile_config.name}",
            tags=list(tags),
            presets=list(presets),
            imported_model=imported_model,
            compile_config=compile_config,
            compile_flags=with_overrides(flags, compile_config.extra_flags),
        )
