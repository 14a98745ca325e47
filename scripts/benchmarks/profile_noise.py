"""How often a comparison of profiles takes noise for a finding, and finds a slowed kernel."""

import itertools
import statistics
import subprocess
from pathlib import Path

import onnx
from msgspec.structs import replace

from collect_stats.analyse.diff.time_changes import time_changes
from collect_stats.read.report import read_report
from scripts.benchmarks.timing import TOOL

SQUEEZENET = Path(onnx.__file__).parent / "backend/test/data/light/light_squeezenet.onnx"
REPEATS, KERNELS, STEPS = 15, 12, 8
# The kernels that are slowed, by their function, and how many steps they get instead.
SLOWED = {"f3": 16, "f5": 24, "f8": 48}


def chains(steps_by_function):
    """A function and a kernel for each chain of exp and tanh."""
    functions = []
    for index in range(KERNELS):
        kind = f"tensor<{64 * (index + 1)}x64xf32>"
        steps = steps_by_function.get(f"f{index}", STEPS)
        body = "\n".join(
            f"%v{n + 1} = math.{'tanh' if n % 2 else 'exp'} %v{n} : f32" for n in range(steps)
        )
        functions.append(f"""func.func @f{index}(%a: {kind}) -> {kind} {{
          %r = linalg.map ins(%a : {kind}) outs(%a : {kind}) (%v0: f32, %out: f32) {{
            {body}
            linalg.yield %v{steps} : f32 }}
          return %r : {kind} }}""")
    return "\n".join(functions)


def of_repeats(profile, chosen):
    """The profile that only these repeats would have given."""
    middle = sorted(chosen, key=profile.cpu_ms_samples.__getitem__)[len(chosen) // 2]

    def cut(part):
        samples = part.cpu_ms_samples
        return replace(
            part, cpu_ms=samples[middle], cpu_ms_samples=tuple(samples[n] for n in chosen)
        )

    splits = ("phases", "kernels", "outside_kernels")
    return replace(cut(profile), **{key: tuple(map(cut, getattr(profile, key))) for key in splits})


def split(profile, size):
    starts = range(0, len(profile.cpu_ms_samples) - size + 1, size)
    return [of_repeats(profile, range(start, start + size)) for start in starts]


def report_false_findings(name, profile, size):
    changes = [time_changes(a, b, ()) for a, b in itertools.combinations(split(profile, size), 2)]
    false = sum(change.has_findings for change in changes)
    print(f"{name} against itself, {size} a side: a finding in {false} of {len(changes)}")


def report_slowed(plain, slowed, size):
    sides = itertools.product(split(plain, size), split(slowed, size))
    found = [
        {delta.name.partition("_")[0] for delta in time_changes(a, b, ()).kernels if delta.finding}
        for a, b in sides
    ]
    for function in SLOWED:
        base, new = (
            statistics.median(kernel.cpu_ms_samples)
            for profile in (plain, slowed)
            for kernel in profile.kernels
            if kernel.name.startswith(f"{function}_")
        )
        count = sum(function in names for names in found)
        print(f"{base:.0f} ms to {new:.0f} ms, {size} a side: found in {count} of {len(found)}")
    others = sum(bool(names - set(SLOWED)) for names in found)
    print(f"another kernel named, {size} a side: in {others} of {len(found)}")


def findings(folder):
    """The three models compile at once, and so are each other's load."""
    (folder / "plain.mlir").write_text(chains({}))
    (folder / "slowed.mlir").write_text(chains(SLOWED))
    models = (SQUEEZENET, folder / "plain.mlir", folder / "slowed.mlir")
    reports = [folder / f"{model.stem}.json" for model in models]
    options = ["--target", "x86_64", "--no-cache", "--repeat", str(REPEATS)]
    running = [
        subprocess.Popen([TOOL, "profile", model, *options, "-o", report])
        for model, report in zip(models, reports, strict=True)
    ]
    codes = [process.wait() for process in running]
    if any(codes):
        raise SystemExit("a profile failed")
    squeezenet, plain, slowed = (
        read_report(str(report)).compilation_statistics[0].profile for report in reports
    )
    for size in (1, 5):
        for name, profile in (("SqueezeNet", squeezenet), ("plain", plain), ("slowed", slowed)):
            report_false_findings(name, profile, size)
        report_slowed(plain, slowed, size)
