"""Writes a CMake project that builds a suite, with the benchmark config that describes it."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmark_defs import get_module_dir_path, serialize_and_pack
from benchmark_defs.origins import Download, Origin
from benchmark_defs.paths import (
    CONFIG_FILENAME,
    MODULE_DIR_VARIABLE,
    MODULE_FILENAME,
    SCHEDULING_STATS_FILENAME,
    safe_name,
)
from benchmark_defs.suite import DEFAULT_SUITE, Planned
from benchmark_defs.target_flags import (
    LINK_STATIC_FLAG,
    OLD_ROCM_TARGET_FLAG,
    ROCM_TARGET_FLAG,
    STATIC_LIBRARY_FLAG,
    flag_name,
)
from collect_stats.compile.downloads import ModelStore
from collect_stats.compile.own_files import OwnFiles, head_of
from collect_stats.digests import digest_of, file_digest
from collect_stats.errors import FileError
from collect_stats.files import (
    StrPath,
    as_text,
    for_system,
    naming,
    replacing,
    require_regular,
    write_whole,
)
from collect_stats.model.log import ARTIFACTS_DIR
from collect_stats.render.formats.data import as_json
from collect_stats.toolchain.compiler import Toolchain, find_compiler
from collect_stats.toolchain.flags import Flag, bare_name, suite_flags
from collect_stats.toolchain.import_flags import ImportFlags, suite_import_flags
from collect_stats.toolchain.importers import Source, importer_of, plan_source
from collect_stats.weights.onnx import read_outline

_MARK_START = "# Written by `collect-stats generate`."
_MARK = f"{_MARK_START} Edit the suite, not this file."
_LISTS = "CMakeLists.txt"
_BUILD = "${CMAKE_CURRENT_BINARY_DIR}"
_SOURCE = "${CMAKE_CURRENT_SOURCE_DIR}"
_HELPERS = "collect_stats.cmake"
_SCRIPTS = "importers"
_RECORD = "${record}"  # A list, which may be empty, and so the one word that is not quoted.
_OBJECT_SEARCH_FLAG = "--iree-hal-executable-object-search-path"
_HEADER = f"""{_MARK}
cmake_minimum_required(VERSION 3.20)
project(iree_compile_stats NONE)

if(NOT DEFINED IREE_COMPILE)
  set(IREE_COMPILE "@COMPILER@")
endif()
configure_file({CONFIG_FILENAME} {CONFIG_FILENAME} COPYONLY)
include({_HELPERS})
set(modules)
"""
_ROCM_SPELLING = f"spell_flag(rocm_target {ROCM_TARGET_FLAG} {OLD_ROCM_TARGET_FLAG})\n"


def generate(
    modules: Sequence[Planned], out_dir: StrPath, chosen_compiler: StrPath | None, store: ModelStore
) -> None:
    out, compiler = Path(out_dir), find_compiler(chosen_compiler)
    for path in (out / _LISTS, out / _HELPERS):
        if os.path.lexists(path) and not head_of(path).startswith(_MARK_START.encode()):
            raise FileError(as_text(path), "is not ours to replace; choose another --out")
    origins = dict.fromkeys(module.origin for module in modules if module.origin)
    files = {origin: _files_of(origin, store.path_of(origin)) for origin in origins}
    # The project gets its own copy of these, since it outlives the cache and this installation.
    copies = {name: path for each in files.values() for name, path in each.items()}
    copies |= {f"models/{each.source.name}": each.source for each in modules if _is_built_in(each)}
    for path in dict.fromkeys(module.source for module in modules if not module.origin):
        with naming(path):
            require_regular(path)
    for model in dict.fromkeys(module.source for module in modules):
        importer = importer_of(model)
        if importer and (tool := importer.find(Toolchain(compiler))) and tool.script:
            copies[f"{_SCRIPTS}/{tool.script.name}"] = tool.script
    flags = [suite_flags(module) for module in modules]

    config = _config(modules)
    digests = {name: file_digest(path) for name, path in copies.items()}
    digests[CONFIG_FILENAME] = hashlib.sha256(config).hexdigest()
    own = OwnFiles(out, lambda name: name == CONFIG_FILENAME and _config_is_of_project(out))
    own.check(digests)
    for name, path in copies.items():
        if not (out / name).is_file() or file_digest(out / name) != digests[name]:
            with naming(out / name, "written"), replacing(out / name) as draft:
                shutil.copyfile(path, draft)
    modules = [
        each._replace(source=Path(os.path.abspath(out), next(iter(files[each.origin]))))
        if each.origin
        else each
        for each in modules
    ]
    rules = [_HEADER.replace("@COMPILER@", _escaped(_portable(compiler)))]
    if any(flag_name(flag.given) == ROCM_TARGET_FLAG for each in flags for flag in each):
        rules.append(_ROCM_SPELLING)
    models: dict[tuple[Path, ImportFlags], tuple[Source, str]] = {}
    for module, own_flags in zip(modules, flags, strict=True):
        import_flags = suite_import_flags(module)
        if (key := (module.source, import_flags)) not in models:
            source = plan_source(module.source, Toolchain(compiler), chosen=import_flags)
            models[key] = source, _model(module, source, rules)
        rules.append(_compile_rule(module, *models[key], own_flags))
    rules.append("add_custom_target(iree-modules ALL DEPENDS ${modules})\n")

    own.note(digests)
    write_whole(out / CONFIG_FILENAME, config)
    write_whole(out / _HELPERS, Path(__file__).with_name(_HELPERS).read_bytes())
    lines = "\n".join(rules).split("\n")
    write_whole(out / _LISTS, os.fsencode("\n".join(map(for_system, lines))))
    own.settle(digests)


def _config(modules: Sequence[Planned]) -> bytes:
    configs = [module.config for module in modules]
    return as_json(
        {
            "module_dir_paths": sorted(get_module_dir_path(each, Path()).name for each in configs),
            "generation_configs": serialize_and_pack(configs),
        }
    )


def _config_is_of_project(out: Path) -> bool:
    """Whether the config in `out` lists just the modules that our project there builds."""
    built = re.findall(rf"/{ARTIFACTS_DIR}/([^/\n]+)/".encode(), (out / _LISTS).read_bytes())
    try:
        listed = json.loads((out / CONFIG_FILENAME).read_bytes())["module_dir_paths"]
        return set(listed) == set(map(os.fsdecode, built))
    except (ValueError, LookupError, TypeError):
        return False


def _is_built_in(module: Planned) -> bool:
    return module.folder == DEFAULT_SUITE.parent and not module.origin


def _files_of(origin: Origin, model: Path) -> dict[str, Path]:
    """The model and then its external data, by their paths in the project."""
    names = [model.name]
    if isinstance(origin, Download):
        names += (file.name for file in origin.external_data)
    elif model.suffix.lower() == ".onnx":
        named = (Path(os.fsdecode(name)) for name in read_outline(model).weight_files)
        names += (str(path) for path in named if not path.anchor and ".." not in path.parts)
    digests = {name: file_digest(model.parent / name) for name in names}
    return {f"models/{digest_of(digests)[:12]}/{name}": model.parent / name for name in names}


def _portable(path: StrPath) -> str:
    return os.path.abspath(path).replace(os.sep, "/")


def _escaped(text: str) -> str:
    """`text` inside a quoted argument of a CMake command, with nothing in it expanded."""
    text = re.sub(r'[\\"$]', r"\\\g<0>", text).replace("\\$<", "$<1:\\$><")
    return text.replace(";", "$<SEMICOLON>")


def _model(module: Planned, source: Source, rules: list[str]) -> str:
    """The MLIR file to compile, as CMake names it."""
    path = module.source
    if _is_built_in(module):
        return f"{_SOURCE}/models/{path.name}"
    if not source.importer:
        return _escaped(_portable(path))
    name = module.config.imported_model.model.name
    folder = f"{_BUILD}/imported/{safe_name(name)}"
    if not name.isascii():
        folder += f"-{digest_of(as_text(name))[:8]}"  # Or two such names could share it.
    if chosen := module.config.imported_model.import_config.import_flags:
        folder += f"-{digest_of(chosen)[:8]}"  # A model may be imported in several ways.
    imported = f"{folder}/{_escaped(source.mlir_name)}"
    outputs = [imported]
    if source.parameter_file:
        outputs.append(f"{folder}/{_escaped(source.parameter_file)}")
    program, tool = _escaped(_portable(source.importer.program)), ["${importer}"]
    if script := source.importer.script:
        tool.append(f"{_SOURCE}/{_SCRIPTS}/{script.name}")
        rules.append(f'set(importer "{program}")')
    else:
        rules.append(f'find_beside_compiler(importer "{program}")')
    command = [*tool, *map(_escaped, source.import_argv[len(tool) :]), "-o", imported]
    depends = [*(_escaped(_portable(file)) for file in source.stamps), *tool]
    rules.append(_rule(outputs, folder, [command], depends, f"Importing {_escaped(path.name)}"))
    return imported


def _compile_rule(module: Planned, source: Source, model: str, flags: Sequence[Flag]) -> str:
    """The compiler runs in the module's folder, so that whatever it writes is the module's own."""
    folder_name = get_module_dir_path(module.config, Path()).name
    folder = f"{_BUILD}/{ARTIFACTS_DIR}/{folder_name}"
    outputs = [f"{folder}/{MODULE_FILENAME}", f"{folder}/{SCHEDULING_STATS_FILENAME}"]
    arguments = [_argument(flag, folder) for flag in flags]
    if not all(map(os.path.isabs, source.objects)):
        arguments.append(_escaped(f"{_OBJECT_SEARCH_FLAG}={_portable(source.path.parent)}"))

    # The input's spelling is stored in the module, so it is compiled by its bare name.
    name = model.rpartition("/")[2]
    links = {_escaped(k): _escaped(_portable(v)) for flag in flags for k, v in flag.links.items()}
    links[name] = model
    cmake = ["${CMAKE_COMMAND}", "-E"]
    written_in = [_escaped(each) for flag in flags for each in flag.output_folders]
    commands = [
        *([*cmake, "make_directory", f"{folder}/{each}"] for each in written_in),
        *([*cmake, "${link}", target, f"{folder}/{link}"] for link, target in links.items()),
        [_RECORD, "${IREE_COMPILE}", bare_name(name), *arguments, "-o", outputs[0]],
        [*cmake, "rm", "-f", *(f"{folder}/{link}" for link in links)],
    ]
    if library := _static_library(flags):
        outputs.append(f"{folder}/{_escaped(library)}")
        # A model without dispatches yields none, and would be built again every time.
        commands.append([*cmake, "touch", outputs[-1]])
    if source.parameter_file:
        parameters = _escaped(source.parameter_file)
        outputs.append(f"{folder}/{parameters}")
        commands.append([*cmake, "copy", f"{model.rpartition('/')[0]}/{parameters}", outputs[-1]])

    named = [path for flag in flags for path in flag.paths]
    named += filter(None, (shutil.which(word) for flag in flags for word in flag.programs))
    named += (os.path.join(source.path.parent, path) for path in source.objects)
    paths = " ".join(f'"{_escaped(_portable(path))}"' for path in dict.fromkeys(named))
    listing = f"list_inputs(inputs {folder_name} {paths})\n" if named else ""
    depends = [model, "${compiler_files}", *(["${inputs}"] if named else [])]
    comment = _escaped(f"Compiling {module.config.imported_model.model.name} for {module.target}")
    rule = _rule(outputs, folder, commands, depends, comment)
    return f'{listing}{rule}list(APPEND modules "{outputs[0]}")\n'


def _static_library(flags: Sequence[Flag]) -> str | None:
    """The object that a compile writes in its own folder."""
    words = [flag.absolute for flag in flags]
    if not {LINK_STATIC_FLAG, f"{LINK_STATIC_FLAG}=true"}.intersection(words):
        return None
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if flag_name(word) == STATIC_LIBRARY_FLAG:
            path = (word.partition("=")[2] or following).removeprefix(f"{MODULE_DIR_VARIABLE}/")
            return None if os.path.isabs(path) else path
    return None


def _argument(flag: Flag, folder: str) -> str:
    if flag.given.startswith("-") and flag_name(flag.given) == ROCM_TARGET_FLAG:
        _, equals, value = flag.absolute.partition("=")
        return "${rocm_target}" + _escaped(equals + value)
    return folder.join(map(_escaped, flag.absolute.split(MODULE_DIR_VARIABLE)))


def _rule(
    outputs: list[str], folder: str, commands: list[list[str]], depends: list[str], comment: str
) -> str:
    def quoted(words: list[str]) -> str:
        return "\n    ".join(word if word == _RECORD else f'"{word}"' for word in words)

    steps = "".join(f"  COMMAND {quoted(command)}\n" for command in commands)
    return (
        f'file(MAKE_DIRECTORY "{folder}")\n'
        f"add_custom_command(\n  OUTPUT {quoted(outputs)}\n{steps}  DEPENDS {quoted(depends)}\n"
        f'  WORKING_DIRECTORY "{folder}"\n  COMMENT "{comment}"\n  VERBATIM\n)\n'
    )
