"""Says what a file is, when it is of no kind that can be sized."""

import re
from collections.abc import Sequence

from collect_stats.read.binary import zip_directory
from collect_stats.read.binary.window import Source

_RECOMPILE = "compile it with --output-format=vm-bytecode, the default, to get one"
TOO_OLD = "too old to read; compile it again with IREE 20230209 or later"
# Until May 2022 no size stood before the FlatBuffer, and until May 2021 its identifier was BMOD.
_UNPREFIXED_MODULE = rb"(?s).{3}\0(IREE|BMOD)"
_HEAD_BYTES = 1 << 16
_BOM = b"\xef\xbb\xbf"
# After any comments: a directive, or a word that a declaration starts with and a `;` or `{` soon.
_C_SOURCE = (
    rb"(?s)(?:\s++|//[^\r\n]*+|/\*.*?\*/)*+(?:#(?:include\s*[<\"]|(?:ifn?def|if|define|pragma)\s)"
    rb"|(?:static|const|constexpr|extern|unsigned|signed|char|int|void|u?int\d+_t|typedef|struct"
    rb"|namespace|inline|alignas|_Alignas|__attribute__|__declspec)\b[^;{\0]{0,400}[;{])"
)
_COMPILE = "compile it first, or give it to `collect-stats run`"
_IMPORT = "import it to MLIR and compile that"
_GIVE_USER = "give the module that uses it"
_UNPACK = "unpack it first"
_NOT_SEARCHED = "of programs, only ELF files are searched for modules"
_LOOKS = (
    (rb"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull`"),
    (rb"ML\xefR", "MLIR bytecode", "compile it to the end, without --compile-to"),
    (rb"IRPA", "an IREE parameter archive", _GIVE_USER),
    (rb"GGUF", "a GGUF parameter file", _GIVE_USER),
    (rb'(?s).{4}\0{4}\{\s*"', "a safetensors parameter file", _GIVE_USER),
    # The IR version, and then another field of ModelProto.
    (rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", "an ONNX model", _COMPILE),
    (rb"(?s).{4}TFL3", "a TensorFlow Lite model", _IMPORT),
    (rb"\x80[\x02-\x05][\x8a\x95c}\](]", "a Python pickle, such as a PyTorch checkpoint", _IMPORT),
    (rb"\x89HDF\r\n", "an HDF5 file, such as a Keras model", _IMPORT),
    (rb"\x93NUMPY", "a NumPy array", "give a compiled model"),
    (rb"SQLite format 3\0", "an SQLite database", "`collect-stats history` reads a history"),
    (rb"\x1f\x8b", "gzip data", _UNPACK),
    (rb"\xfd7zXZ\0|BZh\d1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf", "compressed data", _UNPACK),
    (rb"(?s).{257}ustar(\0| {2}\0)", "a tar archive", _UNPACK),
    (rb"PK\x05\x06", "an empty zip", "build it again"),
    (rb"!<thin>\n", "a thin archive", "give the object files that it lists"),
    (rb"!<arch>\n", "a static archive", "`module-sizes` finds the modules in one"),
    (rb"\x7fELF", "an ELF file", "`module-sizes` finds the modules in one"),
    (rb"[\xce\xcf]\xfa\xed\xfe", "a Mach-O file", _NOT_SEARCHED),
    (rb"(?s)MZ.{0,62}\0", "a Windows program or DLL", _NOT_SEARCHED),
    (rb"\0asm", "a WebAssembly file", _NOT_SEARCHED),
    (rb"BC\xc0\xde", "LLVM bitcode", "give the linked ELF file"),
    (rb":[0-9A-F]{10,}\r?\n|S0[0-9A-F]{8,}\r?\n", "a firmware image", "give the linked ELF file"),
    (rb"\xff\xfe[\t-~]\0|\xfe\xff\0[\t-~]", "UTF-16 or UTF-32 text", "save C source as UTF-8"),
    (
        rb'(?s)\s*\{.*"(schema_version|compilation_statistics)"',
        "a JSON report",
        "`diff`, `check` and `render` read those",
    ),
    (
        rb"\s*[{\[]\s*[\"{\[\]}]",
        "JSON text",
        "if iree-compile wrote it, drop --iree-vm-bytecode-module-output-format",
    ),
    (rb"(?i)\s*<(!doctype|html|\?xml)", "an HTML or XML page", "did a download fail?"),
    (
        rb"(?ms).*^[ \t]*(\"?(vm\.|builtin\.)?module *([@{\"]|attributes|public|private)"
        rb"|(func|util)\.(func|global)\b|#\w+ = )",
        "MLIR text",
        _RECOMPILE,
    ),
)
_OTHER_DATA = ("MLIR bytecode", "a NumPy array", "an SQLite database", "LLVM bitcode")
_ELF_TYPES = {1: "an object file", 2: "a linked ELF program", 3: "an ELF program or shared library"}


def is_c_source(data: Source) -> bool:
    head = data[:_HEAD_BYTES].removeprefix(_BOM)
    return b"\0" not in head[:512] and re.match(_C_SOURCE, head) is not None


def describe(data: Source, expected: str) -> str:
    """Says what a file is in place of `expected`, a noun with its article, and what to do."""
    head = data[:4096]
    if not head:
        return "is empty; the compile that writes it may have failed"
    if re.match(_UNPREFIXED_MODULE, head):
        return f"is an IREE module from before June 2022, which is {TOO_OLD}"
    if is_c_source(data):
        return f"is C source text, not {expected}; `module-sizes` sizes the modules in it"
    for pattern, kind, remedy in _LOOKS:
        if re.match(pattern, head.removeprefix(_BOM)):
            return f"is {kind}, not {expected}; {remedy}"
    if len(head) < 12 and (zip_directory.MAGIC.startswith(head) or not _is_text(head)):
        return f"is truncated, or not {expected}: it has only {len(head)} bytes"
    kind = "text" if _is_text(head) else "unknown data"
    return f"is not {expected}: it is {kind} that starts with {head[:16]!r}"


def describe_binary(head: bytes) -> str | None:
    """Says what model or other data was given in place of text. None if of no such kind."""
    for pattern, kind, remedy in _LOOKS:
        if re.match(pattern, head):
            is_data = remedy in (_COMPILE, _IMPORT, _UNPACK, _NOT_SEARCHED) or kind in _OTHER_DATA
            return f"is {kind}, not text; {remedy}" if is_data else None
    return None


def _is_text(head: bytes) -> bool:
    # The last character may be cut in two.
    text = head.decode("utf-8", "replace").removesuffix("\ufffd")
    return re.search("[\0-\x08\x0e-\x1a\x1c-\x1f\x7f\ufffd]", text) is None


def describe_host(data: Source) -> str:
    """Says what an ELF file, an archive or C source is, in which no module was found."""
    head = data[:18]
    if head.startswith(b"!<arch>"):
        return "is a static archive, and no IREE module was found in its ELF objects"
    if not head.startswith(b"\x7fELF"):
        return "is C source, but not vm-c output, and no array of numbers in it is an IREE module"
    kind = _ELF_TYPES.get(sum(head[16:]), "an ELF file")
    return f"is {kind} with no IREE module in it; for a vm-c build, give the C source"


def describe_zip(names: Sequence[str]) -> str:
    """Says what a zip is, in which no module was found."""
    if any(name.endswith("/data.pkl") for name in names):
        return f"is a PyTorch checkpoint, not an IREE module; {_IMPORT}"
    if names and all(name.endswith(".npy") for name in names):
        return "is a zip of NumPy arrays, not an IREE module; give a compiled model"
    return "is a zip without module.fb, so not an IREE module, and no member of it holds one"
