"""Where a module's files lie under `e2e_test_artifacts/`."""

import re
from typing import TYPE_CHECKING, TypeVar

from benchmark_defs.definitions import ModuleGenerationConfig

if TYPE_CHECKING:
    from pathlib import PurePath

MODULE_FILENAME = "module.vmfb"
SCHEDULING_STATS_FILENAME = "scheduling_stats.json"
CONFIG_FILENAME = "compilation_benchmark_config.json"
MODULE_DIR_VARIABLE = "${MODULE_DIR}"
STATISTICS_FLAGS = (
    "--iree-scheduling-dump-statistics-format=json",
    f"--iree-scheduling-dump-statistics-file={MODULE_DIR_VARIABLE}/{SCHEDULING_STATS_FILENAME}",
)

_UNSAFE = re.compile(r"[^0-9a-zA-Z\-_.]")
_LEADS_OUT = re.compile(r"[/\\:\x00-\x1f]")
_Path = TypeVar("_Path", bound="PurePath")


def safe_name(name: str) -> str:
    return _UNSAFE.sub("_", name)


def module_dir_names(config: ModuleGenerationConfig) -> list[str]:
    """The folder's name under each of IREE's three schemes that can apply, newest first."""
    model = config.imported_model.model
    names = [safe_name(f"iree_module_{config.name}")] if config.name else []
    if config.composite_id:
        names.append(f"iree_{model.name}_module_{config.composite_id}")
    names.append(f"iree_{model.id}_{model.name}_{config.compile_config.id}")
    # The older schemes took names as they were, but none may lead out of the artifacts folder.
    return [_LEADS_OUT.sub("_", name) for name in names]


def get_module_dir_path(config: ModuleGenerationConfig, root: _Path) -> _Path:
    return root / module_dir_names(config)[0]
