"""Reading builds, logs and modules."""

import json
import shutil
import sys
from pathlib import Path

from benchmark_defs import get_module_dir_path, serialize_and_pack
from benchmark_defs.suite import Suite, SuiteModel, plan
from collect_stats.ninja.command_hash import murmur_hash
from scripts.benchmarks.timing import TOOL, median_costs, print_against_other_checkout
from tests.support import builders

DATA = Path(__file__).parents[2] / "tests" / "data"
BASELINE = Path(__file__).with_name("baseline.py")


def write_build(build, module_count, line_count):
    """A config, the zip modules of the test data in turn, and a log of mostly C++ objects."""
    rows = json.loads((DATA / "modules" / "expected.json").read_text())
    samples = [DATA / "modules" / row["file"] for row in rows if row["container"] == "zip"]
    stats = next((DATA / "e2e").rglob("scheduling_stats.json"))
    models = tuple(SuiteModel(f"net{index}.mlir") for index in range(module_count // 4))
    suite = Suite(models, ("x86_64", "riscv64", "vulkan", "cuda"))
    modules, _ = plan(suite, build)
    configs = [module.config for module in modules]
    folders = [get_module_dir_path(config, Path("e2e_test_artifacts")) for config in configs]
    for index, folder in enumerate(folders):
        (build / folder).mkdir(parents=True)
        shutil.copyfile(samples[index % len(samples)], build / folder / "module.vmfb")
        shutil.copyfile(stats, build / folder / stats.name)
    config = {
        "module_dir_paths": [folder.name for folder in folders],
        "generation_configs": serialize_and_pack(configs),
    }
    (build / "compilation_benchmark_config.json").write_text(json.dumps(config, indent=2))
    spacing = line_count // len(folders)
    with open(build / ".ninja_log", "w") as log:
        log.write("# ninja log v5\n")
        for n in range(line_count):
            output = f"compiler/src/Dialect{n % 97}/CMakeFiles/lib{n % 997}.dir/File{n}.cpp.o"
            if n % spacing == 0 and n // spacing < len(folders):
                output = folders[n // spacing] / "module.vmfb"
            end, digest = 7 * n + 900, n * 0x9E3779B97F4A7C15 % 2**64
            log.write(
                f"{7 * n}\t{end}\t{(1_798_000_000_000 + end) * 10**6}\t{output}\t{digest:x}\n"
            )
    return build


def collect(build):
    return [TOOL, "collect", build, "-o", build / "report.json"]


def against_baseline(folder):
    for lines, goal, rounds in ((10_000, "1.3, then 1", 21), (1_000_000, "0.04", 5)):
        build = write_build(folder / str(lines), 144, lines)
        theirs, ours = median_costs(
            [sys.executable, BASELINE, build], collect(build), rounds=rounds
        )
        print(f"{lines:,} lines: baseline {theirs}; collect {ours} (goal: under 80 MiB)")
        print(f"  {ours.seconds / theirs.seconds:.3g} times as long (goal: at most {goal})")
        print_against_other_checkout(*collect(build)[1:], rounds=rounds)


def every_command(folder):
    build = write_build(folder, 144, 1_000_000)
    formats = ("table", "json", "csv")
    theirs, *ours = median_costs(
        [sys.executable, BASELINE, build],
        *([TOOL, "ninja-log", build, "--all", "--format", name] for name in formats),
        rounds=3,
    )
    print(f"1,000,000 lines: baseline {theirs}")
    for name, cost in zip(formats, ours, strict=True):
        ratio = cost.seconds / theirs.seconds
        print(f"  --all as {name}: {cost} (goal: under 300 MiB); {ratio:.2f} times as long")
        print_against_other_checkout("ninja-log", build, "--all", "--format", name, rounds=3)


def write_manifest(build):
    """CMake's kinds of statement for the outputs in the log, whose module hashes are made true."""
    header, *lines = (build / ".ninja_log").read_text().splitlines()
    statements = [
        f"cmake_ninja_workdir = {build}/\n",
        "rule CXX\n  command = c++ $FLAGS -c $in -o $out\nrule CUSTOM\n  command = $COMMAND\n",
    ]
    flags = " ".join(f"-I/source/third_party/library{n}/include" for n in range(8))
    for n, line in enumerate(lines):
        *fields, output, _ = line.split("\t")
        is_module = output.endswith(".vmfb")
        if is_module or n % 10 == 0:
            command = f"compile net{n}.mlir {flags} -o {output}"
            statements.append(
                f"build {output} | ${{cmake_ninja_workdir}}{output}: CUSTOM /source/net{n}.mlir\n"
                f"  COMMAND = {command}\n  restat = 1\n"
            )
            if is_module:
                lines[n] = "\t".join([*fields, output, f"{murmur_hash(command.encode()):x}"])
        else:
            statements.append(
                f"build {output}: CXX /source/File{n}.cpp || order\n  FLAGS = {flags}\n"
            )
    # The worst case: an optional module is absent, so the whole default target is walked.
    outputs = " ".join(line.split("\t")[3] for line in lines)
    statements += [
        f"build all: phony {outputs}\n",
        "build optional.vmfb: CUSTOM\n",
        "default all\n",
    ]
    (build / "build.ninja").write_text("\n".join(statements))
    (build / ".ninja_log").write_text("\n".join([header, *lines, ""]))
    return build


def large_manifest(folder):
    plain = write_build(folder / "plain", 144, 100_000)
    checked = write_manifest(write_build(folder / "checked", 144, 100_000))
    without, with_manifest = median_costs(collect(plain), collect(checked), rounds=3)
    mib = (checked / "build.ninja").stat().st_size / 2**20
    print(f"without a manifest: {without}; with 100,000 edges in {mib:.0f} MiB: {with_manifest}")
    added, ratio = with_manifest.seconds - without.seconds, with_manifest.seconds / without.seconds
    print(f"  {added:.2f} s more (goal: under 1 s), {ratio:.1f} times as long")
    small = write_manifest(write_build(folder / "small", 144, 144))
    bare = write_build(folder / "bare", 144, 144)
    without, with_manifest = median_costs(collect(bare), collect(small), rounds=21)
    ratio = with_manifest.seconds / without.seconds
    print(f"144 modules and their manifest: {with_manifest}; {ratio:.2f} times as long as without")
    print_against_other_checkout(*collect(small)[1:], rounds=21)


def critical_path(folder):
    def costs(count):
        log = [TOOL, "ninja-log", builders.scheduled_build(folder / str(count), count, 64)]
        return median_costs([*log, "--critical-path"], [*log, "--summary"], rounds=3)

    (small, _), (large, summary) = costs(10_000), costs(100_000)
    ratio = large.seconds / small.seconds
    print(f"10,000 commands {small}; 100,000 {large}; x{ratio:.1f} (linear: at most 10)")
    print(f"  {large.seconds / summary.seconds:.1f} times as long as --summary alone")


def help_against_click(folder):
    click, ours = median_costs([sys.executable, "-c", "import click"], [TOOL, "--help"], rounds=21)
    print(
        f"import click {click}; --help {ours}: {ours.seconds / click.seconds:.2f} times (goal: 2)"
    )
    print_against_other_checkout("--help", rounds=21)


def huge_module(folder):
    code = builders.embedded_elf(builders.numbered_kernels(100))
    small = builders.write_flat_module(folder / "small.vmfb", 4096, code)
    huge = builders.write_flat_module(folder / "huge.vmfb", 40 << 30, code)
    before, after = median_costs([TOOL, "module-sizes", small], [TOOL, "module-sizes", huge])
    ratio = after.seconds / before.seconds
    print(f"40 GiB of constants: {after} (goal: 1 s, 100 MiB); {ratio:.2f} times that of 4 KiB")


def scaling(folder):
    def kernels(count):
        code = builders.embedded_elf(builders.numbered_kernels(count))
        module = builders.write_flat_module(folder / f"{count}.vmfb", code)
        return [TOOL, "module-sizes", module, "--format", "json"]

    def log(lines):
        build = write_build(folder / f"log{lines}", 144, lines)
        return [TOOL, "ninja-log", build, "--all", "--format", "json"]

    def modules(count):
        return collect(write_build(folder / f"modules{count}", count, 10_000))

    for title, command, usual in (
        ("modules", modules, 152),
        ("kernels in one module", kernels, 3000),
        ("lines with --all", log, 100_000),
    ):
        small, large = median_costs(command(usual), command(10 * usual), rounds=3)
        print(f"{usual:,} {title}: {small}; ten times as many: {large}")
        time, memory = large.seconds / small.seconds, large.mib / small.mib
        print(f"  time x{time:.1f}, memory x{memory:.1f} (linear: at most 10)")
