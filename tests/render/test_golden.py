"""Tables and Markdown, against the files in tests/data/golden. UPDATE_GOLDEN=1 rewrites them."""

import os
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from collect_stats.model.report import Measurement, Problem
from tests.support import trials
from tests.support.builders import entry, report
from tests.support.commands import cli
from tests.support.data import DATA
from tests.support.files import save, write

COMMANDS = {
    "collect": "collect e2e --commit 4f2a9c",
    "retired-report": "render e2e/expected_report.json --by component",
    "modules": "module-sizes modules/20230524",
    "top-modules": "module-sizes modules/20230524 --top 2",
    "tree": "module-sizes modules/3.14.0/x86_64.vmfb",
    "upper-bounds": "module-sizes modules/3.5.0/x86_64_stripped.vmfb",
    "kernels": "module-sizes e2e --by kernel --top 6",
    "advice": "module-sizes modules/3.14.0/x86_64.vmfb --advice",
    "log": "ninja-log e2e",
    "log-summary": "ninja-log e2e --summary",
    "diff-of-one": "diff pairs/layers/base.vmfb pairs/layers/new.vmfb",
    "diff-of-many": "diff base.json new.json",
    "diff-of-compilers": "diff old-compiler.json new-compiler.json",
    "check": "check e2e --budgets budgets.toml",
    "history-show": "history show",
    "history-changes": "history changes",
    "compare": "render compared.json",
    "compare-releases": "render swept.json",
    "tune": "render tuned.json",
}
DEVICES = {"x86_64": "x86_64-generic-linux_gnu-llvm_cpu", "cuda": "cuda-sm_70-linux_gnu-cuda"}


def suite_entry(model, target, size, **numbers):
    kernels = [
        ("main$async_dispatch_0_conv_2d_nchw_fchw_1x256x14x14x256x3x3_f32", size),
        ("main$async_dispatch_1_batch_matmul_12x128x128x32_f32", 900),
    ]
    return entry(f"{model}(onnx) [{DEVICES[target]}][{target}]", kernels, **numbers)


def measured(version, cpu_ms, fill_count):
    own = suite_entry("resnet50", "x86_64", 3000 if fill_count else 2000, dispatches=2)
    measurement = Measurement(compiler_version=version, cpu_ms=cpu_ms, peak_rss_bytes=(200 << 20,))
    return report(replace(own, measurement=measurement, stream_stats={"fill_count": fill_count}))


@pytest.fixture(autouse=True)
def _inputs():
    for folder in ("e2e", "modules", "pairs"):
        os.symlink(DATA / folder, folder)
    base = report(
        *(suite_entry(m, t, 3000, dispatches=2) for m in ("bert", "resnet50") for t in DEVICES),
        suite_entry("gone", "cuda", 100),
        commit="aaa111",
    )
    new = report(
        suite_entry("bert", "x86_64", 9000, dispatches=3),
        suite_entry("bert", "cuda", 3040, dispatches=2),
        suite_entry("resnet50", "x86_64", 1000, dispatches=2),
        commit="bbb222",
        problems=(Problem("module.vmfb", "is empty", base.compilation_statistics[3].name),),
    )
    save("base.json", base)
    for made in (trials.compared, trials.swept, trials.tuned):
        write(f"{made.__name__}.json", msgspec.json.encode(made()))
    save("new.json", new)
    save("old-compiler.json", measured("3.5.0", (4250, 4240, 4262), 4))
    save("new-compiler.json", measured("3.14.0", (5370, 5391, 5360), 0))
    write("budgets.toml", "[[budget]]\nmatch = 'Tiny*'\nfile_bytes = '22.8 KiB'\ncpu_ms = '1 s'")


@pytest.mark.parametrize(("form", "extension"), [("table", "txt"), ("markdown", "md")])
@pytest.mark.parametrize("name", COMMANDS)
def test_output_is_as_recorded(name, form, extension):
    if name.startswith("history"):
        cli("history", "add", "base.json", "new.json")
    code = {"check": 1, "diff-of-many": 3}.get(name, 0)
    out = cli(*COMMANDS[name].split(), "--format", form, env={"COLUMNS": "80"}, code=code).out
    golden = Path(DATA, "golden", f"{name}.{extension}")
    if os.environ.get("UPDATE_GOLDEN"):
        write(golden, out)
    assert out == golden.read_text(encoding="utf-8")
    if form == "table":
        assert max(map(len, out.splitlines())) <= 80
