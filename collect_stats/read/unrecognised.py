"""Says what a file is and what to do, when it is not of the kind that was asked for."""

import re
from collections.abc import Mapping, Sequence

from collect_stats.errors import FormatError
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
_EXPORT = (
    "load it in PyTorch, save it with `torch.export.save(torch.export.export(model, inputs), "
    '"model.pt2")`, and give that to `collect-stats run`'
)
_CONVERT = "convert the model to .tflite or .onnx, and give that to `collect-stats run`"
_GIVE_COMPILED = "give a compiled model"
_GIVE_USER = "give the module that uses it"
_UNPACK = "unpack it first"
_COPY_AGAIN = "copy it again"
_PULL, _DOWNLOAD = "run `git lfs pull`", "did a download fail?"
_NOT_SEARCHED = "of programs, only ELF files are searched for modules"
ONNX, TFLITE = "an ONNX model", "a TensorFlow Lite model"
TORCH_EXPORT = "a torch.export archive"
_MLIR_TEXT, _MLIR_BYTECODE = "MLIR text", "MLIR bytecode"
_WIDE_TEXT = "UTF-16 or UTF-32 text"
_LOOKS = (
    (rb"version https://git-lfs", "a Git LFS pointer", _PULL),
    (rb"ML\xefR", _MLIR_BYTECODE, "compile it to the end, without --compile-to"),
    (rb"IRPA", "an IREE parameter archive", _GIVE_USER),
    (rb"GGUF", "a GGUF parameter file", _GIVE_USER),
    (rb'(?s).{4}\0{4}\{\s*"', "a safetensors parameter file", _GIVE_USER),
    # The IR version, and then another field of ModelProto.
    (rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", ONNX, _COMPILE),
    (rb"(?s).{4}TFL3", TFLITE, _COMPILE),
    (rb"\x80[\x02-\x05][\x8a\x95c}\](]", "a Python pickle, such as a PyTorch checkpoint", _EXPORT),
    (rb"\x89HDF\r\n", "an HDF5 file, such as a Keras model", _CONVERT),
    (rb"(?s).{4}ET\d\d", "an ExecuTorch program", _EXPORT),
    (rb"\x93NUMPY", "a NumPy array", _GIVE_COMPILED),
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
    (rb"\xff\xfe[\t-~]\0|\xfe\xff\0[\t-~]", _WIDE_TEXT, "save C source as UTF-8"),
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
    (rb"(?i)\s*<(!doctype|html|\?xml)", "an HTML or XML page", _DOWNLOAD),
    (
        rb"(?ms).*^[ \t]*(\"?(vm\.|builtin\.)?module *([@{\"]|attributes|public|private)"
        rb"|(func|util)\.(func|global)\b|#\w+ = )",
        _MLIR_TEXT,
        _RECOMPILE,
    ),
)
# Zips, by the name of a member. TorchScript has a data.pkl too.
_ZIP_LOOKS = (
    (r"[^/]*/data/aotinductor/.*", "a package that AOTInductor compiled", _EXPORT),
    (r"[^/]*/models/[^/]*\.json|serialized_exported_program\.json", TORCH_EXPORT, _COMPILE),
    (r"[^/]*/constants\.pkl", "a TorchScript archive", _EXPORT),
    (r".*/data\.pkl", "a PyTorch checkpoint", _EXPORT),
    (r"model\.weights\.(h5|npz)", "a Keras model", _CONVERT),
)
_ONLY_WEIGHTS = (
    "it holds weights but no program, so export the model as .pt2 or .onnx, and give this file "
    "with --weights or --parameters"
)
_MODELS = "a model (MLIR, ONNX, .pt2 or .tflite)"
_FOR_DATA = (_COMPILE, _EXPORT, _CONVERT, _UNPACK, _NOT_SEARCHED)
_OTHER_DATA = (_MLIR_BYTECODE, "a NumPy array", "an SQLite database", "LLVM bitcode")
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
    if look := _look_of(data):
        kind, remedy = look
        if remedy == _EXPORT and expected == "a parameter file":
            remedy = "save its tensors with `safetensors.torch.save_file`"
        return f"is {kind}, not {expected}; {remedy}"
    if len(head) < 12 and (zip_directory.MAGIC.startswith(head) or not _is_text(head)):
        return f"is truncated, or not {expected}: it has only {len(head)} bytes"
    kind = "text" if _is_text(head) else "unknown data"
    return f"is not {expected}: it is {kind} that starts with {head[:16]!r}"


def describe_non_model(
    data: Source, promised: str | None, suffixes: Mapping[str, str]
) -> str | None:
    """Says what was given to compile. None if it may be of the `promised` kind, or else MLIR.

    `suffixes` are those of the kinds that are imported.
    """
    head = data[:4096]
    if _is_compiled(data):
        return "is a compiled module, not a model; `collect-stats module-sizes` sizes it"
    kind, remedy = _look_of(data) or (None, "")
    if kind is None:
        # Neither ONNX nor MLIR text has a mark that every file starts with.
        if promised == ONNX or (promised is None and b"\0" not in head[:16]):
            return None
        return describe(data, promised or _MODELS) if head else "is empty"
    if kind in ((promised,) if promised else (_MLIR_TEXT, _MLIR_BYTECODE)):
        return None
    if suffix := {**suffixes, _MLIR_TEXT: ".mlir", _MLIR_BYTECODE: ".mlirbc"}.get(kind):
        return f"is {kind}; give it a name that ends in {suffix}"
    if kind == _WIDE_TEXT:
        remedy = "save it as UTF-8"
    elif remedy == _GIVE_USER:
        remedy = _ONLY_WEIGHTS
    elif remedy not in (_EXPORT, _CONVERT, _UNPACK, _COPY_AGAIN, _PULL, _DOWNLOAD):
        return f"is {kind}, not {promised or _MODELS}"
    return f"is {kind}, which cannot be compiled; {remedy}"


def _is_compiled(data: Source) -> bool:
    return data[6:12] == b"\0\0IREE" or "module.fb" in _zip_names(data)


def _look_of(data: Source) -> tuple[str, str] | None:
    """What kind of file it is, and what to do with one."""
    head = data[:4096].removeprefix(_BOM)
    if head.startswith(zip_directory.MAGIC):
        return _look_of_zip(_zip_names(data))
    return next(((kind, todo) for pattern, kind, todo in _LOOKS if re.match(pattern, head)), None)


def _zip_names(data: Source) -> list[str]:
    """The names of its members, if it is a zip."""
    if data[:4] != zip_directory.MAGIC:
        return []
    from collect_stats.read.embedded.archives import Zip

    try:
        return [each.filename for each in Zip(data).members]
    except FormatError:
        return []


def _look_of_zip(names: Sequence[str]) -> tuple[str, str]:
    for pattern, kind, remedy in _ZIP_LOOKS:
        if any(re.fullmatch(pattern, name) for name in names):
            return kind, remedy
    if not names:
        return "a zip that is cut short or damaged", _COPY_AGAIN
    if all(name.endswith(".npy") for name in names):
        return "a zip of NumPy arrays", _GIVE_COMPILED
    if "module.fb" in names:
        return "an IREE module", "`module-sizes` sizes one"
    return "a zip", _UNPACK


def describe_binary(head: bytes) -> str | None:
    """Says what model or other data was given in place of text. None if of no such kind."""
    for pattern, kind, remedy in _LOOKS:
        if re.match(pattern, head):
            is_data = remedy in _FOR_DATA or kind in _OTHER_DATA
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
    kind, remedy = _look_of_zip(names)
    if remedy in (_COMPILE, _EXPORT, _CONVERT, _GIVE_COMPILED):
        return f"is {kind}, not an IREE module; {remedy}"
    return "is a zip without module.fb, so not an IREE module, and no member of it holds one"
