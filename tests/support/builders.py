"""Builds modules and reports that no compiler here can: huge, foreign, or with chosen numbers."""

import io
import itertools
import random
import struct
import zipfile

from msgspec.structs import replace

from collect_stats.collect.entries import with_shipped_bytes
from collect_stats.model.outside import Library, Parameter
from collect_stats.model.parts import Kernel, Part, sum_of
from collect_stats.model.report import (
    CompilationInfo,
    Entry,
    IrStats,
    Measurement,
    ModuleComponentSizes,
    ModuleFacts,
    Report,
)
from collect_stats.model.weights import Weight, with_weights

QUERY = b"iree_hal_executable_library_query"


def padded(data, alignment):
    return data + bytes(-len(data) % alignment)


def flatbuffer(identifier, root, prefixed=False):
    """A table is a dict by slot; a value is an int, bytes, a table, or a list of those."""
    out = bytearray(4 * prefixed + 4) + identifier

    def link(place, value):
        struct.pack_into("<I", out, place, write(value) - place)

    def write(value):
        out.extend(bytes(-len(out) % 8))
        if isinstance(value, dict):
            slots = range(max(value, default=0) + 1)
            vtable = len(out)
            places = [8 + 8 * slot if slot in value else 0 for slot in slots]
            out.extend(padded(struct.pack(f"<HH{len(slots)}H", 4 + 2 * len(slots), 0, *places), 8))
            start = len(out)
            out.extend(struct.pack("<i", start - vtable) + bytes(4 + 8 * len(slots)))
            for slot, field in value.items():
                if isinstance(field, int):
                    struct.pack_into("<Q", out, start + places[slot], field)
                else:
                    link(start + places[slot], field)
            return start
        start = len(out)
        out.extend(struct.pack("<I", len(value)))
        out.extend(value + b"\0" if isinstance(value, bytes) else bytes(4 * len(value)))
        for index, item in enumerate([] if isinstance(value, bytes) else value):
            link(start + 4 + 4 * index, item)
        return start

    link(4 * prefixed, root)
    if prefixed:
        struct.pack_into("<I", out, 0, len(out) - 4)
    return bytes(out)


def write_flat_module(path, *segments):
    """A segment is its bytes, or a length to leave as a hole in a sparse file."""
    table, end = [], 0
    for segment in segments:
        table.append({3: end + -end % 64, 4: segment if isinstance(segment, int) else len(segment)})
        end = table[-1][3] + table[-1][4]
    head = padded(flatbuffer(b"IREE", {0: b"module", 9: table, 14: b"\0" * 8}, prefixed=True), 64)
    with open(path, "wb") as file:
        file.write(head)
        for segment, row in zip(segments, table, strict=True):
            if isinstance(segment, bytes):
                file.seek(len(head) + row[3])
                file.write(segment)
        file.truncate(len(head) + end)
    return path


def with_header(executable):
    return struct.pack("<4sIQ48x", executable[4:8], 0, len(executable)) + executable


def cuda_executable(bodies):
    ptx = "".join(f".visible .entry {name}()\n{{\n{body}\n}}\n" for name, body in bodies.items())
    exports = [{0: 0, 1: name.encode()} for name in bodies]
    return with_header(flatbuffer(b"CDA1", {0: exports, 1: [{0: ptx.encode()}]}))


def embedded_elf(kernels, version=6):
    """An x86_64 library like IREE's. `kernels` are (name, size), or None for the last code."""
    count, base = len(kernels), 0x1000
    names = b"".join(name.encode() + b"\0" for name, _ in kernels)
    text, addresses, frames = bytearray(), [], bytearray(struct.pack("<II", 16, 0))
    frames += b"\x01zR\0\x01\x78\x10\x01\x1b\0\0\0"
    rodata_at, frames_at, text_at, data_at = (base << shift for shift in (12, 13, 14, 17))
    for index, (_, size) in enumerate(kernels):
        addresses.append(addresses[-1] if size is None else text_at + len(text))
        if size is not None:
            distance = addresses[-1] - (frames_at + len(frames) + 8)
            frames += struct.pack("<IIiI", 12, len(frames) + 4, distance, size)
            text += padded((struct.pack("<I", index) * size)[:size], 16)
    header, library, functions, labels = 0, 16, 144, 144 + 8 * count
    data = bytearray(labels + 8 * count)
    struct.pack_into("<I", data, header, version)
    struct.pack_into("<I", data, library + 24, count)
    pointers = [(8, rodata_at), (library, data_at), (library + 32, data_at + functions)]
    pointers.append((library + 64, data_at + labels))
    name_at = rodata_at
    for index, (name, _) in enumerate(kernels):
        pointers += [(functions + 8 * index, addresses[index]), (labels + 8 * index, name_at)]
        name_at += len(name.encode()) + 1
    relocations = b"".join(struct.pack("<QQQ", data_at + at, 8, to) for at, to in pointers)
    sections = [
        (".dynstr", 3, 2, base, b"\0" + QUERY + b"\0"),
        (".rela.dyn", 4, 2, 2 * base, relocations),
        (".rodata", 1, 2, rodata_at, names),
        (".eh_frame", 1, 2, frames_at, bytes(frames)),
        (".text", 1, 6, text_at, bytes(text)),
        (".data.rel.ro", 1, 3, data_at, bytes(data)),
    ]
    titles = b"\0" + b"".join(title.encode() + b"\0" for title, *_ in sections) + b".shstrtab\0"
    body, table = bytearray(64), bytearray(64)
    for title, kind, flags, address, content in [*sections, (".shstrtab", 3, 0, 0, titles)]:
        name = titles.index(title.encode() + b"\0")
        table += struct.pack("<IIQQQQ24x", name, kind, flags, address, len(body), len(content))
        body += padded(content, 8)
    fields = (b"\x7fELF\x02\x01", 62, len(body), 64, len(sections) + 2, len(sections) + 1)
    struct.pack_into("<6s12xH20xQ10xHHH", body, 0, *fields)
    return bytes(body + table)


def windows_dll(export=QUERY, machine=0x8664):
    out = bytearray(1024)
    struct.pack_into("<2s58xI", out, 0, b"MZ", 128)
    struct.pack_into("<4sHH12xH2xH", out, 128, b"PE\0\0", machine, 1, 240, 0x20B)
    struct.pack_into("<II", out, 128 + 24 + 112, 0x1000, 128)
    struct.pack_into("<8sIIII", out, 128 + 24 + 240, b".rdata", 512, 0x1000, 512, 512)
    out[560 : 560 + len(export)] = export
    return bytes(out)


def macos_dylib(export=QUERY):
    head = struct.pack("<IIIII12x", 0xFEEDFACF, 0x0100000C, 0, 6, 1)
    return head + struct.pack("<6I", 2, 24, 0, 0, 56, len(export) + 2) + b"_" + export + b"\0"


def numbered_kernels(count):
    return [(f"main_dispatch_{i}_matmul_{i + 2}x64x32_f32", 64 + i % 900) for i in range(count)]


def entry(
    name,
    kernels=(),
    *,
    executable=True,
    const=0,
    time=None,
    dispatches=None,
    cpu=None,
    config_id=None,
):
    """A consistent entry for x86_64, with `kernels` as (name, size)."""
    leaves = (Part(*kernel, (), "kernel", "x86_64") for kernel in kernels)
    sections = [
        sum_of("kernels", leaves, "section", "x86_64"),
        Part("[other]", 1000, (), "rest", "x86_64"),
    ]
    target = sum_of(
        "x86_64", [sum_of("lib.so", sections, "executable", "x86_64")], "target", "x86_64"
    )
    dispatch = sum_of("dispatch", [target] if executable else [], "component")
    vm, constants, overhead = (
        Part(component, size, (), "component")
        for component, size in (("vm", 5000), ("const", const), ("overhead", 500))
    )
    tree = sum_of(name, [vm, constants, dispatch, overhead], "module")
    listed = tuple(Kernel(kernel, "x86_64", size, True) for kernel, size in kernels)
    return Entry(
        CompilationInfo(name, gen_config_id=config_id),
        ModuleComponentSizes(tree.bytes, 5000, const, dispatch.bytes),
        time,
        IrStats(dispatches),
        None,
        ModuleFacts(name, "zip", 500, {"x86_64": dispatch.bytes}, listed, tree),
        Measurement(cpu_ms=tuple(cpu)) if cpu else None,
    )


def shipping(plain, keys=None, file=None, library=None):
    """The entry with `keys` and their sizes, and a `library` of (name, size) or "not found"."""
    status = "found" if file else "unchecked"
    parameters = tuple(
        Parameter(key, size, status, file=file) for key, size in (keys or {}).items()
    )
    module = replace(
        plain.module,
        parameters=parameters,
        parameter_bytes=sum(each.bytes for each in parameters),
        library_bytes=0,
    )
    if library == "not found":
        module = replace(module, library=Library("net"), library_bytes=None, kernels=None)
    elif library:
        leaves = (Part(*kernel, (), "kernel", "arm32") for kernel in library)
        tree = sum_of(
            "net.o", [sum_of("kernels", leaves, "section", "arm32")], "executable", "arm32"
        )
        module = replace(
            module,
            library=Library("net", "net.o", tree),
            library_bytes=tree.bytes,
            kernels=tuple(Kernel(name, "arm32", size, True) for name, size in library),
        )
    return with_shipped_bytes(replace(plain, module=module))


def with_layers(plain, count):
    """The entry, which has no constants, with `count` layers of ten named weights each."""
    weights = []
    for layer, index in itertools.product(range(count), range(10)):
        name = f"model.layers.{layer}.{'attention' if index < 4 else 'mlp'}.w{index}"
        shape = (1024 * (index + 1) + 32 * layer,)
        size = 4 * shape[0]
        weights.append(
            Weight(name, size, size, "verbatim", "f32", "f32", shape, "const", "pool", 0)
        )
    total = sum(weight.bytes for weight in weights)
    const = with_weights(Part("const", total, (), "component"), weights)
    children = [const if part.name == "const" else part for part in plain.module.tree.children]
    tree = sum_of(plain.name, children, "module")
    sizes = replace(
        plain.module_component_sizes, file_bytes=tree.bytes, const_component_bytes=total
    )
    module = replace(plain.module, tree=tree, weights=tuple(weights))
    return replace(plain, module_component_sizes=sizes, module=module)


def report(*entries, **fields):
    return Report(compilation_statistics=entries, **fields)


def noisy_series(random, commits, step_at=None):
    """Times with 8% noise and 1% threefold spikes, that rise by 25% at `step_at`."""
    levels = (1.25 if step_at is not None and i >= step_at else 1 for i in range(commits))
    spike = lambda: 3 if random.random() < 0.01 else 1  # noqa: E731
    return [round(10_000 * level * random.gauss(1, 0.08) * spike()) for level in levels]


def zipped(members, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def scheduled_build(folder, count, jobs, seed=1):
    """Writes the manifest and log of a build of C++ libraries, a compiler, and then modules."""
    chance, statements, lines = random.Random(seed), ["rule make\n  command = true\n"], []
    free, done = [0] * jobs, {}

    def add(output, inputs, duration_ms):
        ready = max((done[each] for each in inputs), default=0)
        job = max((each for each in free if each <= ready), default=min(free))
        start = max(job, ready)
        done[output] = free[free.index(job)] = start + 1 + int(duration_ms)
        statements.append(f"build {output}: make {' '.join(inputs)}\n")
        lines.append((done[output], f"{start}\t{done[output]}\t0\t{output}\t{len(lines):x}\n"))
        return output

    libraries, parts = [], ("Flow", "Stream", "HAL", "Codegen", "Vector")
    header = add("include/Dialect/Ops.h.inc", [], 4000)
    for n in range(count // 21):
        place = f"compiler/src/Dialect/{parts[n % 5]}{n}/CMakeFiles/objects.dir"
        objects = [
            add(f"{place}/{parts[i % 5]}Pass{n}_{i}.cpp.o", [header], chance.lognormvariate(8, 0.9))
            for i in range(19)
        ]
        libraries.append(add(f"lib/libDialect{n}.a", objects, 300))
    compiler = add("tools/iree-compile", libraries, 25_000)
    modules = [add("models/llama_x86_64.vmfb", [compiler], done[compiler])]
    while len(lines) < count - 1:
        name = f"models/net{len(modules)}_{chance.choice(['cuda', 'riscv64'])}.vmfb"
        modules.append(add(name, [compiler], chance.lognormvariate(9.5, 0.8)))
    add("models.tar", modules, 9000)
    folder.mkdir(exist_ok=True)
    (folder / "build.ninja").write_text("".join(statements))
    log = ["# ninja log v7\n", *(line for _, line in sorted(lines))]
    (folder / ".ninja_log").write_text("".join(log))
    return folder


def timed_history(commits, rise_at, modules=12, commit_form="c{}"):
    """Reports whose times have 2% noise. The last module's is 40% higher from `rise_at` on."""
    chance = random.Random(commits)

    def timed(module, commit):
        has_risen = module == modules - 1 and rise_at is not None and commit >= rise_at
        level = 2800 if has_risen else 2000
        return entry(f"m{module}", time=round(level * chance.gauss(1, 0.02)))

    return [
        report(*(timed(module, i) for module in range(modules)), commit=commit_form.format(i))
        for i in range(commits)
    ]
