"""The targets of scripts/fuzz. Any exception but our own refusal is a find, as is a bad sum."""

import contextlib
import io
import pickle
import sys
import zipfile
from pathlib import Path, PurePath

import atheris

with atheris.instrument_imports(include=["collect_stats", "benchmark_defs"]):
    from collect_stats.errors import FormatError
    from collect_stats.ninja.builds import doubt_about, last_has_timeline
    from collect_stats.ninja.command_hash import murmur_hash, rapid_hash
    from collect_stats.ninja.discovered import DepsLog, parse_depfile
    from collect_stats.ninja.lines import LogLines
    from collect_stats.ninja.log import module_lines, parse_log
    from collect_stats.ninja.manifest import Manifest
    from collect_stats.ninja.timeline import timeline
    from collect_stats.read.binary.window import Window
    from collect_stats.read.embedded.c_output import read_c_output
    from collect_stats.read.embedded.hosts import read_modules
    from collect_stats.read.executables import metal, recognise, vulkan
    from collect_stats.read.parameters import artifact, formats, gguf, irpa, safetensors  # noqa: F401
    from collect_stats.read.settings.config import parse_config
    from collect_stats.read.static_library import as_part, read_object
    from collect_stats.read.unrecognised import describe
    from collect_stats.read.vmfb.container import open_container
    from collect_stats.read.vmfb.segments import ExecutableSegment, Segments, read_segments
    from collect_stats.read.vmfb.tree import dissect, find_waste
    from collect_stats.runtime.model_arguments import graph_inputs
    from collect_stats.runtime.signatures import signature_in
    from collect_stats.weights import tflite_tensors
    from collect_stats.weights.mlir_tensors import tensors_in
    from collect_stats.weights.onnx_skeleton import skeleton_of
    from collect_stats.weights.pickles import read_pickle

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
# The types of an array of 32 floats, and a workgroup variable that holds one.
SPIRV_TILE = bytes(20) + bytes.fromhex(
    "16000300 01000000 20000000  2b000400 09000000 02000000 20000000"
    "1c000400 03000000 01000000 02000000  20000400 04000000 04000000 03000000"
    "3b000400 04000000 05000000 04000000"
)
METAL_TILE = b"\nstruct _2\n{\n spvUnsafeArray<float, 32> _m0;\n};\n threadgroup _2 a[2];"
MANIFEST = b"""x = a$ b
rule r
  command = c $in ${y} $
    $out
build o | ${x}/o: r ./i | j || k |@ v
  y = $x$$
subninja sub
\fbuild p$:q s: phony o
"""


def check(segments):
    tree = dissect("module", "module", segments).tree
    find_waste(segments, tree)
    for part in (part for level in tree.levels() for part in level):
        assert part.bytes >= 0
        assert not part.children or part.bytes == sum(child.bytes for child in part.children)


def container(data):
    check(read_segments(data))


def flatbuffer(data):
    """As the whole of a flat module, so that mutations are not spent on its segments."""
    body = data[4:] + bytes(-max(len(data), 4) % 64)
    container(len(body).to_bytes(4, "little") + body)


def signatures(data):
    if bytecode := open_container(data).bytecode:
        for function in list(bytecode.exports())[:8]:
            signature_in(bytecode, function)


def executable(data):
    if found := recognise(data):
        only = ExecutableSegment("executable", found[1], len(data), found[0], data)
        check(Segments("flat", len(data), 0, None, 0, 0, (), (only,), ()))


def shared_memory(data):
    for language in (vulkan, metal):
        assert (language.shared_bytes(data, 0, len(data)) or 0) >= 0


def parameter_file(data):
    if formats.format_of(data) != formats.INDEX:  # That would open the files that it names.
        for tensor in formats.parse_header(data, "file").tensors:
            assert tensor.file != "file" or tensor.offset + tensor.stored_bytes <= len(data)
        [entry] = artifact.KIND.read(data, "file", "file")
        assert 0 <= entry.facts(detail=True).overhead_bytes <= len(data)


def c_output(data):
    module = read_c_output(data, "module", "module")
    tree = module.facts(detail=True).tree
    assert tree.bytes == sum(child.bytes for child in tree.children)
    module.waste()
    module.shapes()


def host(data):
    describe(data, "a module")
    for module in read_modules(data, "host", "host"):
        assert module.sizes.remainder >= 0


def c_array(name, data):
    return b"static const uint8_t %b[] = {%b};\n" % (name, b", ".join(b"%d" % x for x in data))


def c_outputs():
    end = rb"""t m_descriptor_ = {{"m", 1}}; f("#hal.executable.target<\"a\", \"b\""); #endif"""
    end = (
        b"""v1 = v0->rodata_buffers; v2 = &v1[0]; iree_vm_ref_assign(v2, v3); v4 = v0->imports;
    v5 = &v4[0]; f(v0, v5, v3, v3, v3, v3, v3, v3, v3, v3, v3);
    IREE_VM_NATIVE_IMPORT_REQUIRED, {"io_parameters.gather"}; """
        + end
    )
    return [c_array(b"m_x_b", data) + end for data in (b"1", min(executables("CPU ELF"), key=len))]


def hosts():
    seeds = []
    for module in files("no_dispatch.vmfb")[-1:] + files("x86_64_flat.vmfb")[-1:]:
        image = min(executables("CPU ELF"), key=len) + module
        seeds += [
            c_array(b"m", module),
            image,
            b"!<arch>\n%-48b%-10d`\n" % (b"m/", len(image)) + image,
        ]
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
                archive.writestr("m", module)
            seeds.append(buffer.getvalue())
    return seeds


def static_object(data):
    if content := read_object(data):
        children = as_part("object", [content]).children
        assert content.allocated_bytes <= len(data)
        assert not children or sum(each.bytes for each in children) == content.allocated_bytes


def log(data):
    halves = [data[: len(data) // 2], data[len(data) // 2 :]]
    module_lines(LogLines(iter(halves)))
    log = parse_log(iter(halves))[0]
    last_has_timeline(log)
    for each in timeline(log, doubt_about(log)).slices:
        assert 0 <= (each.weighted_ms or 0) <= (each.duration_ms or 0)


def manifest(data):
    """Every included file is the second half, so that scopes and cycles are reached."""
    top, _, included = data.partition(b"\f")
    parsed = Manifest(b"build.ninja", lambda path: top if path == b"build.ninja" else included)
    for word in set(data.replace(b":", b" ").split()):
        if edge := parsed.edge(word):
            assert word in edge.outputs
            for command in (edge.command(), edge.command(on_windows=True)):
                assert max(murmur_hash(command), rapid_hash(command)) < 2**64


def discovered_inputs(data):
    parse_depfile(data)
    DepsLog(b"# ninjadeps\n\4\0\0\0" + data).inputs_of(b"out")


def config(data):
    for each in parse_config(data, PurePath("artifacts"), lambda _: None):
        assert Path(each.module_path).parent.parent == Path("artifacts")


def files(pattern):
    return [path.read_bytes() for path in sorted(DATA.rglob(pattern))]


def executables(*formats):
    modules = map(read_segments, files("*.vmfb"))
    return [
        each.data for module in modules for each in module.executables if each.format in formats
    ]


def as_file(data):
    return Window(lambda size, offset: data[offset : offset + size], 0, len(data))


def mlir_constants(data):
    for tensor in tensors_in(data, as_file(data)).tensors:
        assert len(tensor.data[:]) == len(tensor.data)


MLIR = b"""util.global @g = dense<"0x0000803F00000040"> : tensor<2xf32>
%a = arith.constant dense<[[1.5, 0x7FC0], [-2.0e0, 3.0]]> : tensor<2x2xbf16> // dense<[
%b = arith.constant dense_resource<blob> : tensor<2xsi8>
{-# dialect_resources: { builtin: { blob: "0x010000000102" } } #-}"""


PARSERS = {
    "flatbuffer": (
        flatbuffer,
        lambda: (
            [read_segments(m).flatbuffer for m in files("no_dispatch.vmfb")] + executables("VMVX")
        ),
    ),
    "container": (container, lambda: files("*.vmfb")),
    "elf": (executable, lambda: executables("CPU ELF")),
    "hsaco": (executable, lambda: executables("ROCm")),
    "shared_memory": (shared_memory, lambda: [SPIRV_TILE, METAL_TILE]),
    "static": (static_object, lambda: files("static/*.o")),
    "declared": (container, lambda: files("static/*.vmfb")),
    "wasm": (executable, lambda: executables("WebAssembly")),
    "ptx": (executable, lambda: executables("CUDA")),
    "spirv": (executable, lambda: executables("Vulkan", "Metal")),
    "keys": (container, lambda: files("calls/*_flat.vmfb")),
    "signatures": (signatures, lambda: files("signatures/*.vmfb") + files("*_flat.vmfb")),
    "onnx_inputs": (graph_inputs, lambda: files("conv.onnx")),
    "irpa": (parameter_file, lambda: files("*.irpa")),
    "safetensors": (parameter_file, lambda: files("*.safetensors")),
    "gguf": (parameter_file, lambda: files("*.gguf")),
    "c_output": (c_output, c_outputs),
    "host": (host, hosts),
    "mlir": (mlir_constants, lambda: [MLIR]),
    "tflite": (
        lambda data: tflite_tensors.tensors_in(data, as_file(data)),
        lambda: files("*.tflite"),
    ),
    "onnx_skeleton": (lambda data: skeleton_of(as_file(data)), lambda: files("mlp_wide.onnx")),
    "pickle": (lambda data: read_pickle(io.BytesIO(data)), lambda: [pickle.dumps({"w": (1, [2])})]),
    "log": (log, lambda: files("*.log")),
    "manifest": (manifest, lambda: [MANIFEST]),
    "deps": (discovered_inputs, lambda: [b"out: a\\ b \\\n c$$\n", b"\10\0\0\0out\0\0\0\0\0"]),
    "config": (config, lambda: files("compilation_benchmark_config.json")),
}

if len(sys.argv) == 1:
    print(*PARSERS)
    sys.exit()
target, seeds = PARSERS[sys.argv[1]]
corpus = ROOT / ".fuzz" / sys.argv[1]
corpus.mkdir(parents=True, exist_ok=True)
for index, seed in enumerate(seeds()):
    (corpus / f"seed-{index}").write_bytes(seed)


def try_one(data):
    with contextlib.suppress(FormatError):
        target(data)


atheris.Setup([sys.argv[0], str(corpus), *sys.argv[2:]], try_one)
atheris.Fuzz()
