"""Cut and mutated input, round trips, and the limits."""

import contextlib
import gzip
import json
import random
import resource
import struct
import zipfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import benchmark_defs as defs
from collect_stats import CollectStatsError, ModuleComponentSizes, limits, load_report, read_module
from collect_stats.analyse.diff.compare import compare
from collect_stats.ninja.log import read_log, read_module_lines
from collect_stats.read.executables import FORMATS
from collect_stats.read.settings.config import read_config
from tests.support import builders
from tests.support.checks import assert_adds_up
from tests.support.commands import cli
from tests.support.data import (
    CONFIG,
    DATA,
    E2E,
    EXPECTED,
    EXPECTED_MODULES,
    MODULES,
    X86,
    each_module,
)
from tests.support.files import save, write

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
MODULE_BYTES = [(MODULES / row["file"]).read_bytes() for row in EXPECTED_MODULES]
LOG_BYTES = [path.read_bytes() for path in sorted((DATA / "ninja").glob("*.log"))]


@st.composite
def damaged(draw, originals):
    data = bytearray(originals[draw(st.integers(0, len(originals) - 1))])
    chance = draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(0, 30))):
        at = chance.randrange(len(data))
        patch = chance.choice([b"\0", b"\xff" * 4, b"\t", b"\n", b"9", chance.randbytes(2)])
        data[at : at + len(patch)] = patch
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


@contextlib.contextmanager
def refused_by_name_or_sound():
    try:
        yield
    except CollectStatsError as error:
        message = str(error)
    else:
        return
    assert message.startswith("input: ")


@seeded
@given(damaged(MODULE_BYTES))
def test_damaged_module_is_refused_or_adds_up(data):
    with refused_by_name_or_sound():
        module = read_module(write("input", data))
        assert module.tree.bytes == len(data)
        assert_adds_up(module.tree)
        assert all(kernel.bytes > 0 for kernel in module.kernels or ())
        assert min(msgspec.structs.astuple(module.waste()[0])) >= 0


@each_module
def test_damage_to_constants_or_past_the_end_changes_no_component(expected):
    whole = read_module(MODULES / expected["file"])
    data = bytearray((MODULES / expected["file"]).read_bytes())
    chance = random.Random(expected["file"])
    for pool in whole.tree.of_kind("pool"):
        data[pool.offset : pool.offset + pool.bytes] = chance.randbytes(pool.bytes)
    extra = chance.randbytes(9 if expected["container"] == "flat" else 0)
    module = read_module(write("input", bytes(data) + extra))
    assert [part.bytes for part in module.tree.children] == [
        expected["vm_component_bytes"],
        expected["const_component_bytes"],
        expected["total_dispatch_component_bytes"],
        expected["overhead_bytes"] + len(extra),
    ]
    assert module.kernels == whole.kernels


@settings(seeded, max_examples=100)
@given(st.randoms(use_true_random=True))
def test_damage_inside_an_executable_leaves_the_file_readable(chance):
    with zipfile.ZipFile(X86) as archive:
        code = archive.read("mlp_linked_embedded_elf_x86_64.so")
    hurt = bytearray(code)
    # What makes it an executable, the ELF header's machine and the exported name, comes before.
    first = code.index(builders.QUERY) + len(builders.QUERY) + 1
    for _ in range(chance.randint(1, 30)):
        hurt[chance.randrange(first, len(code))] = chance.randrange(256)
    module = read_module(write("input", X86.read_bytes().replace(code, hurt)))
    assert module.sizes == ModuleComponentSizes(22420, 6460, 10240, 5120)
    assert module.kernels or "sized whole" in module.warnings[0]
    assert_adds_up(module.tree)


@pytest.mark.parametrize(
    "name", ["3.14.0/no_dispatch.vmfb", "3.5.0/vmvx_flat.vmfb", "20241104/vmvx.vmfb"]
)
def test_cut_module_is_always_refused(name):
    data = (MODULES / name).read_bytes()
    assert read_module(write("input", data)).sizes.file_bytes == len(data)
    for size in range(len(data) - 1, 0, -(len(data) // 800)):
        with pytest.raises(CollectStatsError, match="truncated"):
            read_module(write("input", data[:size]))


def test_segment_that_ends_with_or_soon_after_a_magic_number_is_a_constant():
    marks = [mark for each in FORMATS.values() for mark in each.marks]
    stubs = [bytes(offset) + magic + bytes(extra) for offset, magic in marks for extra in range(9)]
    module = read_module(builders.write_flat_module("m.vmfb", *stubs))
    assert module.sizes.const_component_bytes == sum(map(len, stubs))


@seeded
@given(damaged(LOG_BYTES))
def test_damaged_log_is_refused_or_has_no_negative_time(data):
    with refused_by_name_or_sound():
        commands = read_log(write("input", data), lambda _: None).commands
        assert all((command.duration_ms or 0) >= 0 for command in commands)
        full = {path: command.duration_ms for command in commands for path in command.modules}
        quick = {line.path: line.duration_ms for line in read_module_lines("input", lambda _: None)}
        assert full.items() <= quick.items()


@settings(seeded, max_examples=100)
@given(st.randoms(use_true_random=True))
def test_damaged_log_line_loses_only_its_own_time(chance):
    times = {f"m{index}.vmfb": 100 + index for index in range(8)}
    lines = [f"5\t{5 + time}\t0\t{path}\t{time:x}\n" for path, time in times.items()]
    hurt = chance.randrange(len(lines))
    lines[hurt] = lines[hurt].replace("\t", chance.choice(["", " ", "x\t"]), chance.randint(1, 4))
    del times[f"m{hurt}.vmfb"]
    path, warnings = write("input", "# ninja log v5\n" + "".join(lines)), []
    commands = read_log(path, warnings.append).commands
    assert {command.label: command.duration_ms for command in commands} == times
    assert warnings == [f"input: skipped 1 unusable line, the first at line {hurt + 2}"]
    quick = read_module_lines(path, lambda _: None)
    assert {line.path: line.duration_ms for line in quick} == times


def test_log_cut_at_every_length_gives_only_true_times():
    data = (DATA / "ninja" / "cmake-twins-v5.log").read_bytes()
    whole = list(read_log(write("input", data), pytest.fail).commands)
    for size in range(15, len(data)):
        commands = read_log(write("input", data[:size]), lambda _: None).commands
        assert [c.duration_ms for c in commands] == [c.duration_ms for c in whole[: len(commands)]]
    assert len(commands) == len(whole) > 1


@seeded
@given(damaged([(E2E / CONFIG).read_bytes()]))
def test_damaged_config_is_refused_or_stays_in_its_folder(data):
    with refused_by_name_or_sound():
        listed = read_config(write("input", data), E2E, lambda _: None)
        assert all(Path(each.module_path).parent.parent == E2E for each in listed)


@pytest.mark.parametrize("harm", [b"{", b'\n\t {"unknown": [null],'], ids=["none", "unknown key"])
def test_harmlessly_changed_config_lists_every_module(harm):
    data = (E2E / CONFIG).read_bytes().replace(b"{", harm, 1)
    listed = read_config(write("input", data), E2E / "e2e_test_artifacts", pytest.fail)
    assert [each.info.name for each in listed] == [e["compilation_info"]["name"] for e in EXPECTED]
    assert [Path(each.module_path).stat().st_size for each in listed] == [
        each["module_component_sizes"]["file_bytes"] for each in EXPECTED
    ]


names, counts = st.text(min_size=1, max_size=12), st.integers(0, 2**50)
entries = st.builds(
    builders.entry,
    names,
    st.lists(st.tuples(names, counts), max_size=4),
    const=counts,
    time=st.none() | counts,
    dispatches=st.none() | counts,
    cpu=st.lists(counts, max_size=3),
)


@settings(seeded, max_examples=60)
@given(st.lists(entries, max_size=4), st.none() | names)
def test_report_survives_a_round_trip_and_equals_itself(some, commit):
    report = builders.report(*some, commit=commit)
    loaded = load_report(save("input", report))
    assert msgspec.structs.asdict(loaded) == msgspec.structs.asdict(report)
    diff = compare(report, loaded, {})
    assert not diff.regressed
    assert [(m.status, m.explanation) for m in diff.modules] == [("unchanged", ())] * len(some)


texts = st.lists(names, max_size=2)
sources = [defs.ModelSourceType.EXPORTED_TFLITE, defs.ModelSourceType.EXPORTED_LINALG_MLIR]
models = st.builds(defs.Model, names, names, texts, st.sampled_from(sources), names, names, texts)
targets = st.builds(
    defs.CompileTarget,
    *map(st.sampled_from, (defs.DeviceArchitecture, defs.TargetBackend, defs.TargetABI)),
)


@settings(seeded, max_examples=60)
@given(models, names, texts, st.lists(targets, max_size=2))
def test_config_survives_a_round_trip(model, config_id, tags, some):
    config = defs.CompileConfig.build(config_id, tags, some)
    built = [defs.ModuleGenerationConfig.build(defs.ImportedModel.from_model(model), config)]
    packed = json.loads(json.dumps(defs.serialize_and_pack(built)))
    assert defs.unpack_and_deserialize(packed, list[defs.ModuleGenerationConfig]) == built


def under_a_memory_cap(*arguments, code=3):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    return cli(*arguments, code=code, preexec_fn=cap).err


def test_text_past_a_limit_is_refused():
    megabyte = gzip.compress(b" " * limits.MIB)
    deep_tree = '{"name": "", "bytes": 0, "children": [' * 40 + "]}" * 40
    shallow = msgspec.json.encode(builders.report(builders.entry("m"))).decode()
    for command, content, cause in (
        (["ninja-log"], gzip.compress(b"# ninja log v7\n") + megabyte * 9, "bytes in one line"),
        (["render"], megabyte * 4096, "limit of 512 MiB"),
        (["render"], '{"x": ' + "[" * 10**6, "nested past the limit"),
        (["render"], shallow.replace('"children":[]', f'"children":[{deep_tree}]'), "32 levels"),
        (["generate", "--out", "out"], "a = " + "[" * 10**5, "nested past the limit"),
        (["generate", "--out", "out"], megabyte * 17, "limit of 16 MiB"),
    ):
        assert cause in under_a_memory_cap(*command, write("input", content))


def test_counts_in_a_module_decide_no_allocation():
    count = limits.SEGMENTS + 1
    head = builders.flatbuffer(b"IREE", {0: b"m", 14: b"x", 9: bytes(4 * count)}, prefixed=True)
    head = head.replace(struct.pack("<I", 4 * count), struct.pack("<I", count))
    assert "segments is past the limit" in under_a_memory_cap(
        "module-sizes", write("m.vmfb", builders.padded(head, 64))
    )

    with open(write("m.vmfb", b"\0\0\0\xf0\x08\0\0\0IREE"), "r+b") as file:
        file.truncate(8 << 30)
    assert "in one piece is past the limit" in under_a_memory_cap("module-sizes", "m.vmfb")

    code = builders.embedded_elf([("k", 16)] * 77).replace(
        struct.pack("<Q", 77), struct.pack("<Q", 2**31)
    )
    builders.write_flat_module("m.vmfb", 40 << 30, code)
    assert "kernels is past the limit" in under_a_memory_cap("module-sizes", "m.vmfb", code=0)


def test_modules_nest_one_level_deep():
    inner = (MODULES / "3.14.0" / "vmvx.vmfb").read_bytes()
    for _ in range(1200):
        inner = builders.write_flat_module(Path("m.vmfb"), inner).read_bytes()
    assert read_module("m.vmfb").sizes.total_dispatch_component_bytes == 0
