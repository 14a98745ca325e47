"""Sparse parameter files from each key's length, in forms that their makers' tools do not write."""

import json
import struct
from pathlib import Path


def _sparse(path, header, data_bytes):
    with open(path, "wb") as file:
        file.write(header)
        file.truncate(len(header) + data_bytes)
    return Path(path)


def irpa(path, lengths, external=None):
    """With `external`, the data is in the file of that name."""
    entries, names, offset = b"", (external or "").encode(), 0
    for key, length in lengths.items():
        body = struct.pack("<QQ", offset, length)
        if external:
            body = struct.pack("<QQ", 0, len(external)) + body
        kind = 3 if external else 2
        entries += struct.pack("<QI8xQQ24x", 60 + len(body), kind, len(names), len(key))
        entries += body + bytes(4)
        names += key.encode()
        offset += length
    stored, end = 0 if external else offset, 88 + len(entries)
    ranges = (88, len(entries), end, len(names), end + len(names), stored)
    header = struct.pack("<4s4xQ16xQ6Q", b"IRPA", 88, len(lengths), *ranges)
    return _sparse(path, header + entries + names, stored)


def safetensors(path, lengths):
    described, offset = {}, 0
    for key, size in lengths.items():
        described[key] = {"dtype": "U8", "shape": [size], "data_offsets": [offset, offset + size]}
        offset += size
    header = json.dumps(described).encode()
    return _sparse(path, struct.pack("<Q", len(header)) + header, offset)


def gguf(path, lengths, version=3, kinds=None, order="<", metadata=b""):
    """Tensors are F32, or have the type and the number of elements that `kinds` gives them."""
    count = "I" if version == 1 else "Q"
    header = struct.pack(f"{order}4sI2{count}", b"GGUF", version, len(lengths), bool(metadata))
    header, offset = header + metadata, 0
    for key, length in lengths.items():
        kind, elements = (kinds or {}).get(key, (0, length // 4))
        layout = f"{order}{count}{len(key)}sI{count}IQ"
        header += struct.pack(layout, len(key), key.encode(), 1, elements, kind, offset)
        offset += length
    return _sparse(path, header + bytes(-len(header) % 32), offset)


def chained_irpa(path, first, second):
    head = bytearray(irpa(path, first).read_bytes())
    head += bytes(-len(head) % 16)
    struct.pack_into("<Q", head, 16, len(head))
    return _sparse(path, head + irpa(path, second).read_bytes(), 0)


def patched(path, offset, byte):
    content = bytearray(path.read_bytes())
    content[offset] = byte
    return _sparse(path, content, 0)
