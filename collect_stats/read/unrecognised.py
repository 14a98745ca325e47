"""Says what a file is, when it is of no kind that can be sized."""

import re

from collect_stats.read.binary.window import Source

_RECOMPILE = "compile it with --output-format=vm-bytecode, the default, to get one"
TOO_OLD = "too old to read; compile it again with IREE 20230209 or later"
# Until May 2022 no size stood before the FlatBuffer, and until May 2021 its identifier was BMOD.
_UNPREFIXED_MODULE = rb"(?s).{3}\0(IREE|BMOD)"
_LOOKS = (
    (rb"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull`"),
    (rb"ML\xefR", "MLIR bytecode", "compile it to the end, without --compile-to"),
    (rb"IRPA", "an IREE parameter archive", "give the module that uses it"),
    (rb"\x1f\x8b", "gzip data", "unpack it first"),
    (rb"\x7fELF", "an ELF file", "give the module that holds it"),
    (rb"\s*[{\[]\s*[\"{\[\]}]", "JSON text", "drop --iree-vm-bytecode-module-output-format"),
    (rb"(?s).*#\s*(ifndef|include|define|pragma)\b", "C source text", _RECOMPILE),
    (rb"(?i)\s*<(!doctype|html|\?xml)", "an HTML or XML page", "did a download fail?"),
    (
        rb"(?ms).*^\s*(\"?(vm\.|builtin\.)?module\b|(func|util)\.(func|global)\b|#\w+ = )",
        "MLIR text",
        _RECOMPILE,
    ),
)


def describe(data: Source, expected: str) -> str:
    """`expected` is what the file should have been, with its article."""
    head = data[:512]
    if not head:
        return "is empty; the compile that writes it may have failed"
    if re.match(_UNPREFIXED_MODULE, head):
        return f"is an IREE module from before June 2022, which is {TOO_OLD}"
    for pattern, kind, remedy in _LOOKS:
        if re.match(pattern, head.removeprefix(b"\xef\xbb\xbf")):
            return f"is {kind}, not {expected}; {remedy}"
    if len(head) < 12:
        return f"is truncated, or not {expected}: it has only {len(head)} bytes"
    kind = "unknown data" if b"\0" in head else "text"
    return f"is not {expected}: it is {kind} that starts with {head[:16]!r}"
