"""The keys that a module loads, and the files that it loads them from."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import safetensors.numpy

from collect_stats.analyse.sizes.breakdown import break_down, shipped_tree
from collect_stats.collect.entries import Extras, compiled_entry
from collect_stats.collect.reports import report_on_files
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError, FormatError
from collect_stats.model.metrics import CONSTANT_MEMORY, SHIPPED_BYTES
from collect_stats.model.quantities import show
from collect_stats.model.report import CompilationInfo
from collect_stats.model.totals import counted_twice, with_parameters_once
from collect_stats.read.parameters.formats import parse_header, read_header
from tests.support import parameter_files as sparse
from tests.support.checks import assert_adds_up
from tests.support.commands import as_data, cli, compile_module
from tests.support.compilers import EXPORT
from tests.support.data import DATA, X86

FILES = DATA / "parameters"
CALLS = FILES / "calls"
EXPECTED = json.loads((FILES / "expected.json").read_text())
NEEDED = EXPECTED["needed"]
NET = FILES / "x86_64.vmfb"
VMVX = ("--iree-hal-target-backends=vmvx", "--iree-opt-const-eval=false")
each_format = pytest.mark.parametrize("archive", EXPECTED["archives"])


def read(path, *given, detail=True):
    """The module's facts, the problems and the warnings."""
    warnings = []
    extras = Extras(detail, tuple(map(str, given)))
    report = report_on_files([path], Diagnostics(warnings.append), extras=extras)
    [entry] = report.compilation_statistics
    return entry.module, report.problems, warnings


def statuses(module):
    return {each.key: each.status for each in module.parameters}


def alone(module=NET):
    return shutil.copyfile(module, "module.vmfb")


@pytest.mark.parametrize("detail", [True, False])
@pytest.mark.parametrize("name", [each["file"] for each in EXPECTED["modules"]])
def test_keys_come_from_the_module_alone(name, detail):
    module, _, warnings = read(alone(FILES / name), detail=detail)
    assert {each.key: each.bytes for each in module.parameters} == NEEDED
    assert {(each.scope, each.status) for each in module.parameters} == {("model", "unchecked")}
    assert module.shipped_bytes == (FILES / name).stat().st_size + 8960
    assert not warnings


@pytest.mark.parametrize("path", sorted(CALLS.glob("*.vmfb")), ids=lambda path: path.stem)
def test_scopes_slices_and_repeats(path):
    module, _, _ = read(alone(path))
    assert {(p.scope, p.key): (p.bytes, p.needed_bytes) for p in module.parameters} == {
        ("encoder", "w"): (256, None),
        ("decoder", "w"): (128, None),
        ("decoder", "table"): (128, 192),
        ("decoder", "state"): (16, None),
        (None, "bias"): (32, None),
    }
    assert module.tree.child("vm").child("parameter keys").bytes == 7 * 32 + 22
    assert_adds_up(module.tree)


def test_what_is_only_written_is_not_loaded():
    module, _, _ = read(compile_module(CALLS / "scatter.mlir", "m.vmfb", *VMVX))
    assert [(each.key, each.bytes) for each in module.parameters] == [("in", 16)]


def test_computed_keys_are_unknown():
    module, _, [warning] = read(compile_module(CALLS / "computed.mlir", "m.vmfb", *VMVX))
    assert (module.parameters, module.parameter_bytes, module.shipped_bytes) == (None, None, None)
    assert "computed as it runs" in warning


def test_a_key_for_two_devices_ships_once():
    lines, kind = [], "tensor<4xf32>"
    for device in "ab":
        place = f"stream.affinity = #hal.device.promise<@{device}>"
        lines += [
            f'util.global private @w{device} {{{place}}} = #stream.parameter.named<"w"> : {kind}',
            f"util.func public @on_{device}(%x: {kind}) -> {kind} attributes {{{place}}} {{",
            f"%w = util.global.load @w{device} : {kind}",
            f"%y = arith.addf %x, %w : {kind}",
            f"util.return %y : {kind} }}",
        ]
    Path("two.mlir").write_text("\n".join(lines))
    devices = [f"--iree-hal-target-device={name}=local[{n}]" for n, name in enumerate("ab")]
    backend = "--iree-hal-local-target-device-backends=vmvx"
    module, _, _ = read(compile_module("two.mlir", "m.vmfb", *devices, backend))
    assert [(each.key, each.bytes) for each in module.parameters] == [("w", 16)]


@pytest.mark.parametrize("zipped", ["true", "false"])
def test_external_tables_are_no_pools(zipped):
    keys = [f"layer{n:03}.attention.weight" for n in range(200)]
    lines = [
        f'util.global public @g{n} = #stream.parameter.named<"{key}"> : tensor<4xf32>'
        for n, key in enumerate(keys)
    ]
    Path("many.mlir").write_text("\n".join(lines))
    compile_module("many.mlir", "m.vmfb", *VMVX, f"--iree-vm-emit-polyglot-zip={zipped}")
    module, _, _ = read("m.vmfb")
    assert sorted(statuses(module)) == keys
    tables = [(each.kind, each.bytes) for each in module.tree.child("const").children]
    assert sorted(tables) == [("key table", 200 * 24), ("key table", 200 * 25)]
    sparse.irpa("w.irpa", dict.fromkeys(keys[10:], 16))
    shown = cli("module-sizes", "m.vmfb").out
    assert "and 7 more" in shown
    assert len(shown.splitlines()) < 60


@each_format
@pytest.mark.parametrize("beside", [True, False])
def test_statuses_and_dead_weight(archive, beside):
    if beside:
        shutil.copyfile(FILES / archive, archive)
        shutil.copyfile(FILES / "incomplete.safetensors", "incomplete.safetensors")
    module, problems, warnings = read(alone(), *([] if beside else [f"model={FILES / archive}"]))
    assert statuses(module) == dict.fromkeys(NEEDED, "found") | {"spare.weight": "unused"}
    [file] = module.parameter_files
    spare = safetensors.numpy.load_file(FILES / "net.safetensors")["spare.weight"].nbytes
    assert (Path(file.path).name, file.unused_bytes) == (archive, spare)
    assert not problems
    assert not warnings


def test_too_small_missing_and_too_long():
    sparse.irpa("w.irpa", {"fc0.weight": 2559, "fc2.weight": 1300})
    module, _, warnings = read(alone())
    assert list(statuses(module).values()) == ["too small", "missing", "found"]
    assert module.parameter_files[0].unused_bytes == 20
    assert "(missing): model::fc1.weight" in warnings[0]
    assert "has 2,559 of 2,560 bytes" in warnings[1]


def test_each_scope_gets_its_own_file():
    sparse.irpa("a.irpa", {"w": 128, "table": 191, "state": 16})
    sparse.irpa("b.irpa", {"w": 256, "bias": 32})
    path = alone(CALLS / "load_3.10.0.vmfb")
    for given in ([], ["a.irpa", "b.irpa"], ["decoder=a.irpa", "encoder=b.irpa", "=b.irpa"]):
        keys = read(path, *given)[0].parameters
        assert {p.scope: p.file for p in keys if p.key == "w"} == {
            "encoder": "b.irpa",
            "decoder": "a.irpa",
        }
        assert [p.key for p in keys if p.status != "found"] == ["table"]
    assert "the scope 'encoder'" in " ".join(read(path, "decoder=a.irpa")[2])


def test_another_models_file_is_not_used():
    sparse.irpa("other.irpa", {"fc0.weight": 4, "conv": 64})
    module, _, [warning] = read(alone())
    assert set(statuses(module).values()) == {"unchecked"}
    assert "under half" in warning


def test_a_splat_stores_nothing():
    module, _, _ = read(alone(), CALLS / "splats.irpa")
    assert [p.status for p in module.parameters] == ["found"] * 3 + ["unused"]
    assert module.parameter_files[0].unused_bytes == 0
    own, _, [warning] = read(CALLS / "splats.irpa")
    assert own.tree.child("const").bytes == 2560 + 1280
    assert "2 keys (splats)" in warning


def test_chained_headers_and_external_entries():
    sparse.chained_irpa("chain.irpa", {"fc0.weight": 2560}, {"fc0.weight": 8, "fc1.weight": 5120})
    sparse.irpa("pointer.irpa", {"fc2.weight": 1280}, external="data.bin")
    Path("data.bin").write_bytes(bytes(1280))
    module, _, _ = read(alone())
    assert [p.file for p in module.parameters[:3]] == ["chain.irpa", "chain.irpa", "data.bin"]
    assert "pointer.irpa has an entry in another file" in module.parameters[2].reason
    assert sum(file.unused_bytes for file in module.parameter_files) == 8
    Path("data.bin").write_bytes(bytes(1279))
    assert [problem.path for problem in read("module.vmfb")[1]] == ["data.bin"]


W, WX = {"w": 256}, {"w": 256, "x": 256}
NESTED = struct.pack("<Q1sIIQIQ", 1, b"a", 9, 9, 1, 0, 0)
FLAT = struct.pack("<Q1sIIQB", 1, b"a", 9, 0, 1, 0)
# How to write a file with the key `w`, and why IREE refuses it, if it does.
LOADABLE_OR_NOT = {
    "irpa": (lambda: sparse.irpa("w.irpa", WX), None),
    "capitals": (lambda: sparse.safetensors("w.SafeTensors", WX), None),
    "gguf 2": (lambda: sparse.gguf("w.gguf", WX, 2, metadata=FLAT), None),
    "q8_0": (lambda: sparse.gguf("w.gguf", WX, kinds={"x": (8, 32)}), None),
    "iq2 fits": (lambda: sparse.gguf("w.gguf", WX, kinds={"x": (16, 256)}), None),
    "iq3": (lambda: sparse.gguf("w.gguf", WX, kinds={"x": (18, 256)}), "type IQ3_XXS (x)"),
    "iq1": (lambda: sparse.gguf("w.gguf", WX, kinds={"x": (19, 256)}), "type IQ1_S (x)"),
    "bf16": (lambda: sparse.gguf("w.gguf", WX, kinds={"x": (30, 64)}), "type BF16 (x)"),
    "q2_0": (lambda: sparse.gguf("w.gguf", WX, kinds={"x": (42, 64)}), "type Q2_0 (x)"),
    "big": (lambda: sparse.gguf("w.gguf", W, order=">"), "big-endian"),
    "gguf 1": (lambda: sparse.gguf("w.gguf", W, 1), "version 1"),
    "nested": (lambda: sparse.gguf("w.gguf", W, metadata=NESTED), "nested arrays"),
    "external": (lambda: sparse.irpa("w.irpa", W, external="data.bin"), "in another file"),
    "chain": (lambda: sparse.chained_irpa("w.irpa", {"a": 64, "b": 64}, W), "chained headers"),
    "minor": (lambda: sparse.patched(sparse.irpa("w.irpa", W), 6, 1), "version 0.1"),
    "header": (lambda: sparse.patched(sparse.irpa("w.irpa", W), 8, 96), "header of 96 bytes"),
    "extension": (lambda: sparse.irpa("w.bin", W), "does not end in .irpa"),
    "misnamed": (lambda: sparse.safetensors("w.gguf", W), "does not end in .safetensors"),
    "other escaped": (lambda: sparse.safetensors("w.safetensors", W | {'"é': 4}), None),
}


def module_that_loads(key):
    text = f'util.global private @w = #stream.parameter.named<"{key}"> : T\n'
    text += "func.func @main() -> T { %w = util.global.load @w : T\nreturn %w : T }"
    Path("m.mlir").write_text(text.replace("T", "tensor<64xf32>"), encoding="utf-8")
    return compile_module("m.mlir", "m.vmfb", *VMVX)


def iree_loads(module, path):
    argv = ["iree-run-module", f"--module={module}", f"--parameters={path}", "--function=main"]
    return subprocess.run([*argv, "--device=local-sync"], capture_output=True).returncode == 0


def test_a_key_is_found_just_where_iree_loads_it():
    module = module_that_loads("w")
    Path("data.bin").write_bytes(bytes(256))
    for name, (write, cause) in LOADABLE_OR_NOT.items():
        path = write()
        key = read(module, path)[0].parameters[0]
        assert iree_loads(module, path) == (cause is None), name
        assert key.status == ("unloadable" if cause else "found"), name
        assert cause in key.reason if cause else key.reason is None, name


def test_a_key_that_json_escapes_is_not_found_by_iree():
    module, path = module_that_loads("größe"), sparse.safetensors("w.safetensors", {"größe": 256})
    assert not iree_loads(module, path)
    assert "JSON escapes" in read(module, path)[0].parameters[0].reason
    safetensors.numpy.save_file({"größe": np.zeros(64, np.float32)}, path)
    assert iree_loads(module, path)
    assert statuses(read(module, path)[0]) == {"größe": "found"}


def test_an_unloadable_file_fails_both_gates_unless_a_good_one_lies_beside_it():
    sparse.gguf("a.gguf", NEEDED, order=">")
    Path("b.toml").write_text('[[budget]]\nfile_bytes = "1M"\n')
    assert "a.gguf is big-endian" in cli("check", alone(), "--budgets", "b.toml", code=1).err
    failed = cli("diff", "module.vmfb", "module.vmfb", "--fail-on-regression", code=1)
    assert failed.out.startswith("Parameters cannot be loaded. ")
    sparse.gguf("z.gguf", NEEDED)
    assert {each.file for each in read("module.vmfb")[0].parameters} == {"z.gguf"}


@each_format
def test_a_file_ships_whole(archive):
    module, _, _ = read(alone(), FILES / archive)
    assert module.shipped_bytes == NET.stat().st_size + (FILES / archive).stat().st_size
    assert module.parameter_bytes == sum(NEEDED.values())
    assert module.unused_parameter_bytes == module.parameter_files[0].unused_bytes > 0


def test_a_saved_report_counts_the_file_that_it_is_checked_against():
    large, small = sparse.irpa("large.irpa", NEEDED | {"x": 1 << 20}), FILES / "net.gguf"
    Path("b.toml").write_text('[[budget]]\nshipped_bytes = "1M"\n')
    cli("module-sizes", alone(), "--parameters", small, "-o", "r.json")
    check = ("check", "r.json", "--budgets", "b.toml", "--parameters", large)
    [result] = as_data(*check, code=1).json["results"]
    assert result["used"] == NET.stat().st_size + large.stat().st_size
    assert result["largest_parts"][0]["name"] == "unused parameters"


def test_a_report_that_counted_only_what_is_loaded_is_recounted():
    sparse.irpa("w.irpa", NEEDED | {"x": 1 << 20})
    old = as_data("module-sizes", alone()).json
    module = old["compilation_statistics"][0]["module"]
    for key in ("unused_parameter_bytes", "parameter_header_bytes"):
        module["shipped_bytes"] -= module.pop(key)
    Path("old.json").write_text(json.dumps(old))
    [same] = as_data("diff", "old.json", "module.vmfb").json["modules"]
    assert same["status"] == "unchanged"
    assert same["metrics"]["shipped_bytes"]["base"] > 1 << 20


def test_a_file_that_only_one_side_has_is_no_change_and_one_that_grew_is():
    cli("module-sizes", alone(), "-o", "without.json")
    sparse.irpa("w.irpa", NEEDED | {"x": 1 << 20})
    cli("module-sizes", "module.vmfb", "-o", "with.json")
    for sides in (["without.json", "with.json"], ["with.json", "without.json"]):
        result = as_data("diff", *sides).json
        assert result["modules"][0]["status"] == "unchanged"
        assert "Only one side has its parameter files" in result["notes"][0]
    sparse.irpa("w.irpa", NEEDED | {"x": 3 << 20})
    gate = ("diff", "with.json", "module.vmfb", "--fail-on-regression")
    [row] = as_data(*gate, code=1).json["modules"][0]["outside_explanation"]
    assert (row["name"], row["change_bytes"]) == ("unused parameters", 2 << 20)
    assert [each["name"] for each in row["children"]] == ["x"]


def test_a_file_that_modules_share_counts_once_in_every_sum():
    modules = [alone(), shutil.copyfile(NET, "twin.vmfb"), module_that_loads("w")]
    path = sparse.irpa("w.irpa", NEEDED | {"w": 256, "spare": 4096})
    whole = sum(Path(each).stat().st_size for each in (*modules, path))
    Path("b.toml").write_text("[[budget]]\nsum = true\nshipped_bytes = '1M'\n")
    Path("u.toml").write_text("[[budget]]\nsum = true\nunused_parameter_bytes = '1M'\n")
    inputs = (modules[0], Path("twin.vmfb").absolute(), modules[2])
    results = as_data("check", *inputs, "--budgets", "b.toml", "--budgets", "u.toml").json[
        "results"
    ]
    assert [each["used"] for each in results] == [whole, 4096]
    entries = report_on_files(["."], Diagnostics(print)).compilation_statistics
    for by in ("tree", "module", "component", "section"):
        assert break_down(entries, by, None).total_bytes == whole
    for entry in with_parameters_once(entries):
        assert_adds_up(shipped_tree(entry))
    assert f"unchanged in size ({show(whole)})" in cli("diff", ".", ".").out


def test_constant_memory_counts_parameters_whose_keys_lie_among_the_pools():
    lines = [
        f'util.global public @g{n} = #stream.parameter.named<"{n:030}"> : tensor<64xf32>'
        for n in range(200)
    ]
    Path("many.mlir").write_text("\n".join(lines))
    dump = "--iree-scheduling-dump-statistics"
    compile_module("many.mlir", "m.vmfb", *VMVX, f"{dump}-format=json", f"{dump}-file=s.json")

    def constant_memory():
        return CONSTANT_MEMORY.read(compiled_entry("m.vmfb", "s.json", CompilationInfo("m")))

    assert constant_memory() == 200 * (256 + 30)  # This compiler counts the keys as constants.
    Path("s.json").write_text(Path("s.json").read_text().replace(": 6000", ": 0"))
    assert constant_memory() == 200 * 256


@pytest.mark.parametrize("write", [sparse.safetensors, sparse.gguf])
def test_shards(write):
    names = [f"w-0000{n}-of-00003.{write.__name__}" for n in (1, 2, 3)]
    for name, key in zip(names, NEEDED, strict=True):
        write(name, {key: NEEDED[key]})
    for given in ([], [names[1]]):
        assert [p.file for p in read(alone(), *given)[0].parameters] == names
    Path(names[2]).unlink()
    module, [problem], _ = read("module.vmfb")
    assert list(statuses(module).values()) == ["found", "found", "unchecked"]
    assert problem.path == names[2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_index_of_shards(encoding):
    names = {key: f"{key}.bin" for key in NEEDED}
    for key, name in names.items():
        sparse.safetensors(name, {key: NEEDED[key]})
    index = Path("model.safetensors.index.json")
    index.write_text(json.dumps({"metadata": {}, "weight_map": names}), encoding)
    assert {p.key: p.file for p in read(alone())[0].parameters} == names
    tree = read(index)[0].tree
    assert {each.name: each.bytes for each in tree.of_kind("parameter")} == NEEDED
    assert tree.bytes == sum(Path(each).stat().st_size for each in (index, *names.values()))
    both = report_on_files(["module.vmfb", index], Diagnostics(print)).compilation_statistics
    assert counted_twice(SHIPPED_BYTES, both) == tree.bytes - index.stat().st_size


@each_format
def test_offsets_lead_to_the_tensors(archive):
    weights = safetensors.numpy.load_file(FILES / "net.safetensors")
    data, tensors = (FILES / archive).read_bytes(), read_header(str(FILES / archive)).tensors
    assert {t.key: data[t.offset : t.offset + t.length] for t in tensors} == {
        key: array.tobytes() for key, array in weights.items()
    }
    if archive != "net.irpa":
        assert {(t.key, t.element_type, t.shape) for t in tensors} == {
            (key, "F32", array.shape) for key, array in weights.items()
        }


@pytest.mark.parametrize("order", list(gguf.GGUFEndian))
def test_gguf_agrees_with_its_makers(order):
    writer = gguf.GGUFWriter("all.gguf", "test", endianess=order)
    writer.add_custom_alignment(64)
    writer.add_array("tokens", [f"token{n}" for n in range(10_000)])
    writer.add_array("scores", [0.5, 1.5])
    for kind, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items():
        if kind <= gguf.GGMLQuantizationType.MXFP4:
            writer.add_tensor(kind.name, np.zeros((3, 2 * block_bytes), np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert [(t.element_type, t.offset, t.length) for t in read_header("all.gguf").tensors] == [
        (t.name, t.data_offset, t.n_bytes) for t in gguf.GGUFReader("all.gguf").tensors
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_older_gguf(version):
    tensors = read_header(str(sparse.gguf("w.gguf", NEEDED, version))).tensors
    assert {each.key: each.length for each in tensors} == NEEDED


@each_format
def test_a_cut_file_is_refused(archive):
    data = (FILES / archive).read_bytes()
    whole = parse_header(data, archive).tensors
    end = max(each.offset + each.length for each in whole)
    for size in (*range(700), end - 1):
        with pytest.raises(FormatError):
            parse_header(data[:size], archive)


def test_counts_past_the_limit_are_refused():
    Path("w.gguf").write_bytes(struct.pack("<4sIQQ", b"GGUF", 3, 2**40, 0))
    with pytest.raises(FileError, match="keys is past the limit"):
        read_header("w.gguf")


@each_format
def test_a_damaged_file_hides_nothing_else(archive):
    Path(archive).write_bytes((FILES / archive).read_bytes()[:3000])
    module, [problem], _ = read(alone())
    assert (problem.path, module.parameter_bytes) == (archive, 8960)
    assert "truncated" in problem.message
    assert set(statuses(module).values()) == {"unchecked"}
    assert not read(alone(X86))[1]


@each_format
def test_a_named_file_is_an_entry(archive):
    module, _, _ = read(FILES / archive)
    assert_adds_up(module.tree)
    assert module.shipped_bytes == module.tree.bytes == (FILES / archive).stat().st_size
    assert module.tree.child("const").child("fc1.weight").bytes == 5120


def test_a_search_adds_no_entries_for_them():
    shutil.copyfile(FILES / "net.irpa", "net.irpa")
    assert read(Path(alone()).parent)[0].parameter_files


def test_files_are_explained_by_key_and_get_no_advice():
    sparse.irpa("a.irpa", {"kept": 64, "grown": 64})
    sparse.safetensors("b.safetensors", {"kept": 64, "grown": 1 << 30})
    shown = cli("diff", "a.irpa", "b.safetensors").out
    assert "grown" in shown
    assert "kept" not in shown
    assert as_data("module-sizes", "b.safetensors", "--advice").json["advice"] == []


def test_a_missing_key_fails_check_also_in_a_saved_report():
    Path("b.toml").write_text('[[budget]]\nshipped_bytes = "1M"\n')
    check = ("check", "--budgets", "b.toml")
    incomplete = ("--parameters", FILES / "incomplete.safetensors")
    assert "fc1.weight" in cli(*check, alone(), *incomplete, code=1).out
    cli("module-sizes", "module.vmfb", "-o", "unchecked.json")
    assert "fc1.weight" in cli(*check, "unchecked.json", *incomplete, code=1).out
    cli("module-sizes", "module.vmfb", *incomplete, "-o", "missing.json")
    assert "fc1" not in cli(*check, "missing.json", "--parameters", FILES / "net.gguf").err
    assert "absent.irpa" in cli(*check, "missing.json", "--parameters", "absent.irpa", code=3).err


def test_run_finds_the_exported_file_where_it_is_kept():
    weights = f"dense<{list(map(float, range(2048)))}>"
    Path("net.mlir").write_text(
        "func.func @main(%x: T) -> T {\n"
        f"%w = arith.constant {weights} : T\n"
        "%y = arith.addf %x, %w : T\nreturn %y : T }".replace("T", "tensor<2048xf32>")
    )
    run = ("run", "net.mlir", "--target", "vmvx", f"--flag={EXPORT}")
    for more in ([], ["--out-dir", "out"], ["--no-cache"]):
        [entry] = as_data(*run, *more).entries.values()
        module = entry["module"]
        [file] = module["parameter_files"]
        assert {(p["status"], p["file"]) for p in module["parameters"]} == {("found", file["path"])}
        if module["path"]:
            assert Path(file["path"]).samefile(Path(module["path"]).with_name("weights.irpa"))
        else:
            assert file["path"].startswith("weights.irpa of net")
