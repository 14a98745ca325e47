"""What there is to compile: from a suite, or from models named on the command line."""

import os
import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmark_defs.origins import Origin
from benchmark_defs.paths import STATISTICS_FLAGS, safe_name
from benchmark_defs.suite import NO_PRESET, PRESETS, Planned
from benchmark_defs.target_flags import flag_name, with_overrides
from collect_stats.errors import FileError, UsageError, unknown_name, without_url_secrets
from collect_stats.files import StrPath, as_text, for_system
from collect_stats.model.report import CompilationInfo
from collect_stats.read.settings.config import compilation_info
from collect_stats.read.settings.suite import built_in_suite, is_unknown_name, read_suite
from collect_stats.toolchain.flags import Flag, expand_flag_files, resolve, suite_flags
from collect_stats.toolchain.import_flags import (
    NO_IMPORT_FLAGS,
    ImportFlags,
    resolve_import_flags,
    suite_import_flags,
)

_CHOOSES_A_TARGET = {"--iree-hal-target-backends", "--iree-hal-target-device"}


class Job(NamedTuple):
    """One module of one side. `folder` is where it goes under `--out-dir`."""

    info: CompilationInfo
    model: Path
    flags: list[Flag]
    folder: str
    import_flags: ImportFlags = NO_IMPORT_FLAGS
    origin: Origin | None = None  # Until `with_models` has got it, `model` is only a name.
    unavailable: FileError | None = None  # Why that failed.

    @property
    def inputs(self) -> dict[str, str]:
        """The files that the flags name, by their staged paths."""
        return {name: path for flag in self.flags for name, path in flag.inputs.items()}

    @property
    def staged_folders(self) -> tuple[str, ...]:
        return tuple(name for flag in self.flags for name in (*flag.folders, *flag.output_folders))

    @property
    def programs(self) -> tuple[str, ...]:
        return tuple(name for flag in self.flags for name in flag.programs)

    def with_flags(self, flags: Sequence[str]) -> "Job":
        """With flags from the command line, which win over the job's own of the same name."""
        added = resolve([flag for flag in flags if flag], Path.cwd(), self.flags)
        merged = with_overrides(*([flag.given for flag in each] for each in (self.flags, added)))
        remaining, kept = list(self.flags), []
        for given in merged[: len(merged) - len(added)]:
            if own := next((flag for flag in remaining if flag.given == given), None):
                remaining.remove(own)
            kept.append(own or Flag(given, given, given))  # A back end, spelt for a device.
        ours = {flag_name(flag) for flag in STATISTICS_FLAGS}
        return self._replace(flags=[f for f in (*kept, *added) if flag_name(f.given) not in ours])


def plan_jobs(
    inputs: Sequence[str],
    targets: Sequence[str],
    flags: Sequence[str],
    baseline_flags: Sequence[str] | None = None,
    import_flags: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
) -> list[list[Job]]:
    """For each module, a job for each side. `inputs` are models, a suite, or none for our own."""
    if "-" in inputs:
        raise UsageError("a suite or model cannot be read from standard input; give its path")
    if address := next((word for word in inputs if "://" in word), None):
        raise UsageError(
            f"{without_url_secrets(address)}: to download a model, give its url in a suite"
        )
    suites = [
        word
        for word in inputs
        if word.lower().endswith((".toml", ".toml.gz")) or built_in_suite(word)
    ]
    if len(inputs) == 1 and is_unknown_name(inputs[0]):
        suites = [inputs[0]]  # For the error that lists the names.
    if suites and len(inputs) > 1:
        raise UsageError("give one suite, or models, but not both")
    if suites or not inputs:
        jobs = _suite_jobs(read_suite(suites[0] if suites else None, targets, say))
    else:
        jobs = model_jobs(inputs, targets, flags)
    if any(import_flags) and not any(job.model.suffix.lower() == ".onnx" for job in jobs):
        raise UsageError("--import-flag is for .onnx models, and there is none")
    jobs = [
        job._replace(import_flags=resolve_import_flags(import_flags, Path.cwd(), job.import_flags))
        for job in jobs
    ]
    if baseline_flags is None:
        return [[job.with_flags(flags)] for job in jobs]
    return [
        [
            job.with_flags(baseline_flags)._replace(folder=f"base/{job.folder}"),
            job.with_flags(flags)._replace(folder=f"new/{job.folder}"),
        ]
        for job in jobs
    ]


def with_models(
    modules: Sequence[Sequence[Job]], path_of: Callable[[Origin], Path]
) -> list[list[Job]]:
    """Gets each model that has an origin, trying it once. One that fails spoils only its jobs."""
    found: dict[Origin, Path | FileError] = {}

    def with_model(job: Job) -> Job:
        if job.origin is None:
            return job
        if job.origin not in found:
            try:
                found[job.origin] = path_of(job.origin)
            except FileError as error:
                found[job.origin] = error
        if isinstance(outcome := found[job.origin], FileError):
            return job._replace(unavailable=outcome)
        return job._replace(model=outcome)

    return [[with_model(job) for job in jobs] for jobs in modules]


def _suite_jobs(modules: Sequence[Planned]) -> list[Job]:
    return [
        Job(
            compilation_info(module.config),
            module.source,
            suite_flags(module),
            _folder_name(f"iree_module_{module.config.name}"),
            suite_import_flags(module),
            module.origin,
        )
        for module in modules
    ]


def model_jobs(
    models: Sequence[StrPath], targets: Sequence[str], flags: Sequence[str]
) -> list[Job]:
    """`flags` are only looked at, to see whether they choose the target themselves."""
    if not targets:
        names = {flag_name(flag) for flag in expand_flag_files(flags, Path.cwd())}
        is_arm = platform.machine().lower() in ("arm64", "aarch64")
        targets = [NO_PRESET if names & _CHOOSES_A_TARGET else "aarch64" if is_arm else "x86_64"]
    for target in targets:
        if target not in PRESETS:
            raise UsageError(unknown_name("target", target, PRESETS))
    sources = list(dict.fromkeys(Path(os.path.abspath(model)) for model in models))
    jobs, folders = [], set[str]()
    for source, label in zip(sources, _labels(sources), strict=True):
        for target in dict.fromkeys(targets):
            info = CompilationInfo(
                f"{label} [{target}]", as_text(source.stem), (), None, None, (target,)
            )
            preset = [flag for each in PRESETS[target] for flag in each.flags()]
            folder = free_folder(_folder_name(f"{os.path.splitext(label)[0]}_{target}"), folders)
            jobs.append(Job(info, source, resolve(preset, source.parent), folder))
    return jobs


def _folder_name(name: str) -> str:
    """Letters of every script stay, since they may be all that tells two models apart."""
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
