"""Reports whose names try to be markup."""

from tests.support.builders import entry, report
from tests.support.files import save, write

HOSTILE = [
    "<img src=x onerror=alert(1)></code></details></script><!--",
    "@everyone #12 https://example.com www.example.com a@example.com :smile:",
    "a|b`c``*d*_e_~~f~~[g](h)![i](j)$x$&amp;\\",
    "line\nbreak\x1b[31m\x07\x9b\u202e",
]


def hostile_report(growth=0):
    kernels = [(name, 100 + growth) for name in HOSTILE]
    return report(*(entry(name, kernels, time=5) for name in HOSTILE), commit=HOSTILE[1])


def hostile_commands():
    base, new = save("base.json", hostile_report()), save("new.json", hostile_report(900))
    budgets = write("b.toml", "[[budget]]\nfile_bytes = 1")
    return [
        (["render", new], 0),
        (["render", new, "--tree"], 0),
        (["diff", base, new], 0),
        (["check", new, "--budgets", budgets], 1),
    ]
