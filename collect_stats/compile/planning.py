"""What there is to compile: from a suite, or from models named on the command line."""

import functools
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from benchmark_defs.origins import Origin
from benchmark_defs.paths import safe_name
from benchmark_defs.suite import NO_PRESET, PRESETS, Planned
from benchmark_defs.target_flags import flag_name
from collect_stats.compile.downloads import ModelStore
from collect_stats.compile.spec import CompileSpec, ModelFile
from collect_stats.errors import FileError, UsageError, Warn, unknown_name, without_url_secrets
from collect_stats.files import StrPath, as_text, for_system
from collect_stats.model.report import CompilationInfo
from collect_stats.read.settings.config import compilation_info
from collect_stats.read.settings.suite import built_in_suite, is_unknown_name, read_suite
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.flags import expand_flag_files, resolve, suite_flags
from collect_stats.toolchain.import_flags import (
    resolve_import_flags,
    suite_import_flags,
)
from collect_stats.toolchain.importers import IMPORTERS

_CHOOSES_A_TARGET = {"--iree-hal-target-backends", "--iree-hal-target-device"}


def plan_specs(
    inputs: Sequence[str],
    targets: Sequence[str],
    flags: Sequence[str],
    import_flags: Sequence[str],
    toolchain: Toolchain,
    say: Warn,
) -> list[CompileSpec]:
    """A spec for each module of `inputs`: models, a suite, or none for the built-in one.

    `flags` are only looked at, to see whether they choose the target themselves.
    """
    suite = _suite_among(inputs) if inputs else None
    if suite or not inputs:
        specs = [_suite_spec(each, toolchain) for each in read_suite(suite, targets, say)]
    else:
        specs = model_specs(inputs, targets, flags, toolchain)
    flagged = [suffix for suffix, importer in IMPORTERS.items() if importer.takes_flags]
    if any(import_flags) and not any(each.model.path.suffix.lower() in flagged for each in specs):
        raise UsageError(f"--import-flag is for {' and '.join(flagged)} models, and there is none")

    def with_import_flags(model: ModelFile) -> ModelFile:
        chosen = resolve_import_flags(import_flags, Path.cwd(), model.import_flags)
        return replace(model, import_flags=chosen)

    return [replace(spec, model=with_import_flags(spec.model)) for spec in specs]


def _suite_among(inputs: Sequence[str]) -> str | None:
    if "-" in inputs:
        raise UsageError("a suite or model cannot be read from standard input; give its path")
    if address := next((word for word in inputs if "://" in word), None):
        raise UsageError(
            f"{without_url_secrets(address)}: to download a model, give its url in a suite"
        )
    if len(inputs) == 1 and is_unknown_name(inputs[0]):
        return inputs[0]  # For the error that lists the names.
    if not any(w.lower().endswith((".toml", ".toml.gz")) or built_in_suite(w) for w in inputs):
        return None
    if len(inputs) > 1:
        raise UsageError("give one suite, or models, but not both")
    return inputs[0]


def with_models_fetched(specs: Sequence[CompileSpec], store: ModelStore) -> list[CompileSpec]:
    """Gets each model that has an origin, trying it once. One that fails spoils only its specs."""

    @functools.cache
    def fetched(origin: Origin) -> Path | FileError:
        try:
            return store.path_of(origin)
        except FileError as error:
            return error

    def at_hand(model: ModelFile) -> ModelFile:
        found = fetched(model.origin) if model.origin else model.path
        if isinstance(found, FileError):
            return replace(model, unavailable=found)
        return replace(model, path=found)

    return [replace(spec, model=at_hand(spec.model)) for spec in specs]


def _suite_spec(module: Planned, toolchain: Toolchain) -> CompileSpec:
    return CompileSpec(
        compilation_info(module.config),
        ModelFile(
            module.source,
            suite_import_flags(module),
            module.origin,
            inputs=tuple(_with_absolute_path(each, module.folder) for each in module.inputs),
            function=module.function,
        ),
        toolchain,
        tuple(suite_flags(module)),
        _folder_name(f"iree_module_{module.config.name}"),
    )


def _with_absolute_path(value: str, folder: Path) -> str:
    """An input, in which the file of `@x.npy` or `4xf32=@x.bin` is found from `folder`."""
    before, _, path = value.partition("@")
    if not path or (before and not before.endswith("=")):
        return value
    file = folder / for_system(path.replace("\\", "/"))
    return f"{before}@{file}"


def model_specs(
    models: Sequence[StrPath], targets: Sequence[str], flags: Sequence[str], toolchain: Toolchain
) -> list[CompileSpec]:
    """A spec for each model and target, with the flags of the target's preset."""
    if not targets:
        names = {flag_name(flag) for flag in expand_flag_files(flags, Path.cwd())}
        is_arm = platform.machine().lower() in ("arm64", "aarch64")
        targets = [NO_PRESET if names & _CHOOSES_A_TARGET else "aarch64" if is_arm else "x86_64"]
    for target in targets:
        if target not in PRESETS:
            raise UsageError(unknown_name("target", target, PRESETS))
    sources = list(dict.fromkeys(Path(os.path.abspath(model)) for model in models))
    specs, folders = [], set[str]()
    for source, label in zip(sources, _labels(sources), strict=True):
        for target in dict.fromkeys(targets):
            info = CompilationInfo(
                f"{label} [{target}]", as_text(source.stem), (), None, None, (target,)
            )
            preset = [flag for each in PRESETS[target] for flag in each.flags()]
            folder = free_folder(_folder_name(f"{os.path.splitext(label)[0]}_{target}"), folders)
            own = tuple(resolve(preset, source.parent))
            specs.append(CompileSpec(info, ModelFile(source), toolchain, own, folder))
    return specs


def _folder_name(name: str) -> str:
    """`name`, safe for a folder. Letters of every script stay, to tell such models apart."""
    return for_system(re.sub(r"[\x00-\x7f]+", lambda part: safe_name(part[0]), name))


def free_folder(name: str, taken: set[str]) -> str:
    """`name`, with a number if it is among `taken`, to which it is added."""
    folder, count = name, 1
    while folder.lower() in taken:
        count += 1
        folder = f"{name}_{count}"
    taken.add(folder.lower())
    return folder


def _labels(sources: Sequence[Path]) -> list[str]:
    """File names, with as many folders as it takes to tell them apart."""
    labels = []
    for source in sources:
        depth = 1
        while sum(other.parts[-depth:] == source.parts[-depth:] for other in sources) > 1:
            depth += 1
        labels.append(as_text(Path(*source.parts[-depth:])))
    return labels
