"""The flags that a user gives an importer, and the files that they name."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from benchmark_defs.paths import MODULE_FILENAME, SCHEDULING_STATS_FILENAME
from benchmark_defs.suite import Planned
from collect_stats.errors import UsageError
from collect_stats.files import for_system

_PARAMETER_FILENAME = "parameters.irpa"


class ImportFlags(NamedTuple):
    """`words` work in any folder, and have the importer write nowhere else."""

    words: tuple[str, ...] = ()
    data_dir: str | None = None  # Where the model's external weights are, if not beside it.
    parameter_file: str | None = None  # The name of the one that the importer writes.
    is_large_model: bool = False


NO_IMPORT_FLAGS = ImportFlags()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"in the flags for the importer: {message}")


def suite_import_flags(module: Planned) -> ImportFlags:
    return resolve_import_flags(
        module.config.imported_model.import_config.import_flags, module.folder
    )


def resolve_import_flags(
    flags: Sequence[str], folder: Path, earlier: ImportFlags = NO_IMPORT_FLAGS
) -> ImportFlags:
    """Relative paths start from `folder`. As in the importer, the last of a flag wins."""
    if not any(flags):
        return earlier
    parser = _Parser(add_help=False)
    parser.add_argument("-o", dest="output")
    parser.add_argument("--data-dir")
    parser.add_argument("--save-params-to")
    parser.add_argument("--save-params", action=argparse.BooleanOptionalAction)
    parser.add_argument("--externalize-params", action=argparse.BooleanOptionalAction)
    parser.add_argument("--large-model", action=argparse.BooleanOptionalAction)
    flags = [for_system(flag) for flag in flags]
    known, words = parser.parse_known_args([*earlier.words, *filter(None, flags)])
    if known.output is not None:
        parser.error("-o is not yours to set; the imported MLIR is a step of the compile")
    name = known.save_params_to or _PARAMETER_FILENAME
    taken = (MODULE_FILENAME, SCHEDULING_STATS_FILENAME, os.curdir, os.pardir)
    if name != os.path.basename(name) or name in taken or name.endswith(".mlir"):
        parser.error(
            f"--save-params-to takes a file name of its own, such as weights.irpa, not {name}; "
            "the file is put beside each module"
        )
    data_dir = os.path.abspath(folder / known.data_dir) if known.data_dir else None
    if data_dir:
        words.append(f"--data-dir={data_dir}")
    if known.large_model:
        words.append("--large-model")
    if known.externalize_params:
        words.append("--externalize-params")
    if known.save_params is False:
        words.append("--no-save-params")
    words.append(f"--save-params-to={name}")
    saves = known.externalize_params and known.save_params is not False
    return ImportFlags(tuple(words), data_dir, name if saves else None, bool(known.large_model))
