"""Inputs for the tests of pages, and ways to read a page in Chromium."""

from tests.support.builders import entry, numbered_kernels, report
from tests.support.commands import cli
from tests.support.data import E2E
from tests.support.files import save, write

LABELS = [f"{model} [{target}]" for model in ("attention", "mlp") for target in ("cuda", "x86_64")]
NAMES = [
    f"{model}(linalg) [{device}][default-flags]"
    for model in ("attention", "mlp")
    for device in ("cuda-sm_80-linux_gnu-cuda", "x86_64-cascadelake-linux_gnu-llvm_cpu")
]
KERNELS = numbered_kernels(32)


def texts(page, selector):
    return page.locator(f"{selector} >> visible=true").all_inner_texts()


def table(name):
    return f"[data-id='table-{name}']:visible"


def names_in(page, name):
    return texts(page, f"{table(name)} td:first-child > :first-child")


def column(page, name, title):
    return texts(page, f"{table(name)} td[data-column='{title}']")


def sort_by(page, name, title):
    page.click(f"{table(name)} th button:text-is('{title}')")


def suite(name="r.json", shrink=0, slow=None):
    """Four modules with the same kernels."""
    kernels = [(kernel, size - shrink) for kernel, size in KERNELS]
    entries = (
        entry(each, kernels, const=9000 + 1000 * i, time=9000 if i == slow else 2000)
        for i, each in enumerate(NAMES)
    )
    return save(name, report(*entries))


def many_modules():
    """144 modules: eighteen models of very different sizes, each for eight settings."""
    devices = ("cuda-sm_80-linux_gnu-cuda", "x86_64-cascadelake-linux_gnu-llvm_cpu")
    return [
        entry(f"Net{model}_fp32(tflite) [{device}][{tags}]", KERNELS[:2], const=10**7 // model)
        for model in range(1, 19)
        for device in devices
        for tags in ("default-flags", "fuse-padding", "mmt4d", "ukernels")
    ]


def history():
    """`near` grows at c4 to just beneath `flat`, and is not measured at c6. All else stays."""
    for i in range(8):
        near = [entry("near", KERNELS[: 12 * (i > 3)], time=70)] if i != 6 else []
        flat = entry("flat", const=840, time=70)
        save(f"{i}.json", report(flat, *near, commit=f"c{i}"))
    cli("history", "add", *(f"{i}.json" for i in range(8)))


def every_page():
    history()
    base, new = suite("base.json"), suite("new.json", shrink=9, slow=2)
    budgets = write("b.toml", "[[budget]]\nfile_bytes = 17000")
    return [
        (["collect", E2E], 0),
        (["render", base, "--tree"], 0),
        (["diff", base, new], 0),
        (["check", new, "--budgets", budgets], 1),
        (["history", "show"], 0),
        (["ninja-log", E2E], 0),
    ]
