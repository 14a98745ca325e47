"""Writes a CMake project that builds a suite, with the benchmark config that describes it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from benchmark_defs import get_module_dir_path, serialize_and_pack
from benchmark_defs.paths import (
    CONFIG_FILENAME,
    MODULE_DIR_VARIABLE,
    MODULE_FILENAME,
    SCHEDULING_STATS_FILENAME,
    safe_name,
)
from benchmark_defs.suite import DEFAULT_SUITE, Planned
from collect_stats.compile.compiler import FlagSpeller, find_compiler
from collect_stats.compile.flags import bare_name, resolve
from collect_stats.compile.sources import plan_source
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text, naming, require_regular, write_whole
from collect_stats.model.log import ARTIFACTS_DIR
from collect_stats.render.formats.data import as_json

_MARK = "# Written by `collect-stats generate`. Edit the suite, not this file."
_BUILD = "${CMAKE_CURRENT_BINARY_DIR}"
_SOURCE = "${CMAKE_CURRENT_SOURCE_DIR}"
_HEADER = f"""{_MARK}
cmake_minimum_required(VERSION 3.20)
project(iree_compile_stats NONE)

if(NOT DEFINED IREE_COMPILE)
  set(IREE_COMPILE "@COMPILER@")
endif()
configure_file({CONFIG_FILENAME} {CONFIG_FILENAME} COPYONLY)
set(modules)
"""


def generate(modules: Sequence[Planned], out_dir: StrPath, chosen_compiler: StrPath | None) -> None:
    out, compiler = Path(out_dir), find_compiler(chosen_compiler)
    lists = out / "CMakeLists.txt"
    with naming(lists):
        if lists.exists() and not lists.read_bytes().startswith(_MARK.encode()):
            raise FileError(as_text(lists), "is not ours to replace; choose another --out")
    for source in dict.fromkeys(module.source for module in modules):
        with naming(source):
            require_regular(source)

    speller = FlagSpeller(compiler)
    rules = [_HEADER.replace("@COMPILER@", _escaped(_portable(compiler)))]
    models: dict[Path, str] = {}
    for module in modules:
        if module.source not in models:
            models[module.source] = _model(module, out, compiler, rules)
        rules.append(_compile_rule(module, models[module.source], speller))
    rules.append("add_custom_target(iree-modules ALL DEPENDS ${modules})\n")

    configs = [module.config for module in modules]
    config = {
        "module_dir_paths": sorted(get_module_dir_path(each, Path()).name for each in configs),
        "generation_configs": serialize_and_pack(configs),
    }
    write_whole(out / CONFIG_FILENAME, as_json(config))
    write_whole(lists, os.fsencode("\n".join(rules)))


def _portable(path: StrPath) -> str:
    return os.path.abspath(path).replace(os.sep, "/")


def _escaped(text: str) -> str:
    """`text` inside a quoted argument of a CMake command, with nothing in it expanded."""
    text = re.sub(r'[\\"$]', r"\\\g<0>", text).replace("\\$<", "$<1:\\$><")
    return text.replace(";", "$<SEMICOLON>")


def _model(module: Planned, out: Path, compiler: str, rules: list[str]) -> str:
    """The MLIR file to compile, as CMake names it."""
    path = module.source
    if module.folder == DEFAULT_SUITE.parent:  # The project outlives this installation.
        write_whole(out / "models" / path.name, path.read_bytes())
        return f"{_SOURCE}/models/{path.name}"
    source = plan_source(path, compiler)
    if not source.importer:
        return _escaped(_portable(path))
    folder = f"{_BUILD}/imported/{safe_name(module.config.imported_model.model.name)}"
    imported = f"{folder}/{_escaped(source.mlir_name)}"
    command = [*map(_escaped, source.import_argv), "-o", imported]
    depends = [_escaped(_portable(file)) for file in source.stamps]
    rules.append(_rule([imported], folder, command, depends, f"Importing {_escaped(path.name)}"))
    return imported


def _compile_rule(module: Planned, model: str, speller: FlagSpeller) -> str:
    folder = f"{_BUILD}/{ARTIFACTS_DIR}/{get_module_dir_path(module.config, Path()).name}"
    flags = resolve(speller(module.config.compile_flags), module.folder)
    arguments = [folder.join(map(_escaped, f.absolute.split(MODULE_DIR_VARIABLE))) for f in flags]
    outputs = [f"{folder}/{MODULE_FILENAME}", f"{folder}/{SCHEDULING_STATS_FILENAME}"]
    named = [_escaped(_portable(path)) for flag in flags for path in flag.inputs.values()]
    # The input's spelling is stored in the module, so it is compiled by its bare name.
    model_dir, _, name = model.rpartition("/")
    rule = _rule(
        outputs,
        folder,
        ["${IREE_COMPILE}", bare_name(name), *arguments, "-o", outputs[0]],
        [model, "${IREE_COMPILE}", *named],
        _escaped(f"Compiling {module.config.imported_model.model.name} for {module.target}"),
        model_dir,
    )
    return f'{rule}list(APPEND modules "{outputs[0]}")\n'


def _rule(
    outputs: list[str],
    folder: str,
    command: list[str],
    depends: list[str],
    comment: str,
    cwd: str = _BUILD,
) -> str:
    def quoted(words: list[str]) -> str:
        return "\n    ".join(f'"{word}"' for word in words)

    return (
        f"add_custom_command(\n  OUTPUT {quoted(outputs)}\n"
        f'  COMMAND "${{CMAKE_COMMAND}}" -E make_directory "{folder}"\n'
        f"  COMMAND {quoted(command)}\n  DEPENDS {quoted(depends)}\n"
        f'  WORKING_DIRECTORY "{cwd}"\n  COMMENT "{comment}"\n  VERBATIM\n)\n'
    )
