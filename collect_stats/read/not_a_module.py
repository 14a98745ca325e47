"""Says what a file is, when it is not the module that its name promises."""

import re

_RECOMPILE = "compile it with --output-format=vm-bytecode, the default, to get one"
_KINDS = (
    (rb"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull`"),
    (rb"ML\xefR", "MLIR bytecode", "compile it to the end, without --compile-to"),
    (rb"IRPA", "an IREE parameter archive", "give the .vmfb that uses it"),
    (rb"\x1f\x8b", "gzip data", "unpack it first"),
    (rb"\x7fELF", "an ELF file", "give the .vmfb that holds it"),
    (rb"\s*[{\[]\s*[\"{\[\]}]", "JSON text", "drop --iree-vm-bytecode-module-output-format"),
    (rb"(?s).*#\s*(ifndef|include|define|pragma)\b", "C source text", _RECOMPILE),
    (rb"(?i)\s*<(!doctype|html|\?xml)", "an HTML or XML page", "did a download fail?"),
    (
        rb"(?ms).*^\s*(\"?(vm\.|builtin\.)?module\b|(func|util)\.(func|global)\b|#\w+ = )",
        "MLIR text",
        _RECOMPILE,
    ),
)


def describe(head: bytes) -> str:
    if not head:
        return "is empty; the compile that writes it may have failed"
    for pattern, kind, remedy in _KINDS:
        if re.match(pattern, head.removeprefix(b"\xef\xbb\xbf")):
            return f"is {kind}, not an IREE module; {remedy}"
    if len(head) < 12:
        return f"is truncated, or not an IREE module: it has only {len(head)} bytes"
    kind = "unknown data" if b"\0" in head else "text"
    return f"is not an IREE module: it is {kind} that starts with {head[:16]!r}"
