"""The stack frame of a CPU kernel, from the instructions of its prologue.

The unwind tables cannot tell: IREE keeps a frame pointer, so they stop counting once that is set.
"""

import re
import struct
from collections.abc import Callable, Iterator

from collect_stats.read.binary import elf

# LLVM moves a prologue past an early return, but not far.
_BYTES_SEARCHED = 1024
_LONGEST_GAP = 32  # Instructions between two that move the stack pointer.
# On x86-64, a function that does not align its stack may use so much below the stack pointer.
_RED_ZONE_BYTES = 128

_X86_PROLOGUE = re.compile(
    rb"\x55\x48?\x89\xe5(?P<pushes>(?:\x41?[\x50-\x57]){0,16})"
    rb"(?:\x48?(?:\x83\xe4(?P<mask8>.)|\x81\xe4(?P<mask32>....)))?"
    rb"(?:\x48?(?:\x83\xec(?P<size8>.)|\x81\xec(?P<size32>....)|(?P<add128>\x83\xc4\x80)))?",
    re.DOTALL,
)


def frame_bytes(image: elf.Elf, offset: int, size: int, *, is_thumb: bool) -> int | None:
    """The most that a kernel takes below its caller's stack pointer, or None if that is unsure."""
    start = image.data[offset : offset + min(size, _BYTES_SEARCHED)]
    if image.machine in (elf.X86_64, elf.X86_32):
        return _x86(start, image.pointer_bytes)
    if elf.is_big_endian(image.data):
        return None
    if image.machine == elf.AARCH64:
        return _followed(_Frame(31, 16), _words(start), _aarch64)
    if image.machine == elf.RISCV:
        return _followed(_Frame(2, 16), _riscv_instructions(start), _riscv)
    if image.machine == elf.ARM32 and is_thumb:
        return _followed(_Frame(13, 8), _thumb_instructions(start), _thumb)
    return _followed(_Frame(13, 8), _words(start), _arm) if image.machine == elf.ARM32 else None


def _realigned(depth: int, alignment: int, usual: int) -> int:
    """The depth at its worst, since the caller's stack has only the `usual` alignment."""
    return depth + -depth % min(usual, alignment) + max(alignment - usual, 0)


def _x86(code: bytes, word: int) -> int | None:
    if not (found := _X86_PROLOGUE.search(code)):
        return None
    # The return address and the frame pointer come first.
    depth = word * (2 + len(found["pushes"].replace(b"\x41", b"")))
    mask = int.from_bytes(found["mask8"] or found["mask32"] or b"\xff", "little", signed=True)
    size = int.from_bytes(found["size8"] or found["size32"] or b"", "little", signed=True)
    if found["add128"]:  # Adding -128 is shorter than subtracting 128.
        size = 128
    if word == 8 and mask == -1:
        size += _RED_ZONE_BYTES
    return _realigned(depth, -mask, 16) + size if mask < 0 <= size else None


class _Frame:
    """The registers that point into the stack, by their depth, and those that hold a number."""

    def __init__(self, stack_pointer: int, alignment: int) -> None:
        self.sp, self._alignment = stack_pointer, alignment
        self.depths = {stack_pointer: 0}
        self.numbers = {0: 0}  # Only RISC-V needs them, whose register 0 is always 0.

    def push(self, size: int) -> None:
        self.add(self.sp, self.sp, -size)

    def add(self, to: int, source: int, amount: int | None) -> None:
        """An `amount` that is not known leaves `to` unknown."""
        depth, number = self.depths.get(source), self.numbers.get(source)
        self.forget(to)
        if amount is not None and depth is not None:
            self.depths[to] = depth - amount
        elif amount is not None and number is not None and to:
            self.numbers[to] = number + amount

    def align(self, to: int, source: int, alignment: int) -> None:
        depth = self.depths.get(source)
        self.forget(to)
        if depth is not None and alignment > 0:
            self.depths[to] = _realigned(depth, alignment, self._alignment)

    def forget(self, register: int) -> None:
        self.depths.pop(register, None)
        if register:
            self.numbers.pop(register, None)


def _followed(
    frame: _Frame, instructions: Iterator[int], apply: Callable[[_Frame, int], bool]
) -> int | None:
    """The deepest that the stack gets before the next branch. `apply` tells of a branch."""
    deepest = gap = 0
    for instruction in instructions:
        branches = apply(frame, instruction)
        if (depth := frame.depths.get(frame.sp)) is None:
            return None  # As for a frame that depends on the length of the vectors.
        gap = gap + 1 if depth == deepest else 0
        if depth < deepest or (depth and (branches or gap > _LONGEST_GAP)):
            break
        deepest = depth
    return deepest or None


def _field(word: int, low: int, count: int) -> int:
    return word >> low & (1 << count) - 1


def _gathered(word: int, *fields: tuple[int, int, int]) -> int:
    """A number whose bits are scattered. Each field has its start, its width and its place."""
    return sum(_field(word, low, count) << place for low, count, place in fields)


def _signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def _words(code: bytes) -> Iterator[int]:
    return (word for (word,) in struct.iter_unpack("<I", code[: len(code) & ~3]))


def _halves(code: bytes) -> Iterator[int]:
    return (half for (half,) in struct.iter_unpack("<H", code[: len(code) & ~1]))


def _aarch64(frame: _Frame, word: int) -> bool:
    to, source = word & 31, word >> 5 & 31
    if word & 0xBF800000 == 0x91000000:  # add or sub, of a number
        amount = _field(word, 10, 12) << 12 * _field(word, 22, 1)
        frame.add(to, source, -amount if _field(word, 30, 1) else amount)
    elif word & 0x3BC003E0 == 0x298003E0:  # stp ..., [sp, #n]!
        scale = 4 << (word >> 30 if _field(word, 26, 1) else word >> 31)
        frame.push(-_signed(_field(word, 15, 7), 7) * scale)
    elif word & 0x3B200FE0 == 0x38000FE0:  # str ..., [sp, #n]!
        frame.push(-_signed(_field(word, 12, 9), 9))
    elif word & 0xFFC0001F == 0x9240001F:  # and sp, ...
        frame.align(to, source, 1 << 63 - _field(word, 10, 6))
    elif word & 0xFFA0F000 == 0x04205000 or word & 0xBFE00000 == 0x8B200000:
        frame.forget(to)  # addvl, or add or sub of a register
    return word & 0x1C000000 == 0x14000000 and word >> 24 != 0xD5


def _rotated(value: int, bits: int) -> int:
    return (value >> bits | value << 32 - bits) & 0xFFFFFFFF


def _arm(frame: _Frame, word: int) -> bool:
    to, source = _field(word, 12, 4), _field(word, 16, 4)
    number = _rotated(word & 255, 2 * _field(word, 8, 4))
    if word >> 16 == 0xE92D:  # push
        frame.push(4 * (word & 0xFFFF).bit_count())
    elif word & 0xFFFF0FFF == 0xE52D0004:  # push, of one register
        frame.push(4)
    elif word & 0xFFBF0E00 == 0xED2D0A00:  # vpush
        frame.push(4 * (word & 255))
    elif word >> 20 in (0xE24, 0xE28):  # sub or add, of a number
        frame.add(to, source, -number if word >> 20 == 0xE24 else number)
    elif word & 0xFFFF0FF0 == 0xE1A00000:  # mov
        frame.add(to, word & 15, 0)
    elif word & 0xFFE00FFF == 0xE7C0001F:  # bfc
        frame.align(to, to, 2 << _field(word, 16, 5))
    elif word >> 20 == 0xE3C:  # bic
        frame.align(to, source, number + 1)
    elif word >> 20 in (0xE04, 0xE08):  # sub or add, of a register
        frame.forget(to)
    return word & 0x0E000000 == 0x0A000000 or word & 0x0FFF0000 == 0x08BD0000  # b, or pop


def _thumb_instructions(code: bytes) -> Iterator[int]:
    halves = _halves(code)
    return (half << 16 | next(halves, 0) if half >= 0xE800 else half for half in halves)


def _thumb(frame: _Frame, word: int) -> bool:
    if word <= 0xFFFF:
        return _short_thumb(frame, word)
    to, source = _field(word, 8, 4), _field(word, 16, 4)
    plain = _field(word, 26, 1) << 11 | _field(word, 12, 3) << 8 | word & 255
    number = _rotated(0x80 | plain & 0x7F, plain >> 7) if plain >> 10 else plain
    operation = word & 0xFBF08000
    if word >> 16 == 0xE92D:  # push.w
        frame.push(4 * (word & 0xFFFF).bit_count())
    elif word & 0xFFFF0FFF == 0xF84D0D04:  # push.w, of one register
        frame.push(4)
    elif word & 0xFFBF0E00 == 0xED2D0A00:  # vpush
        frame.push(4 * (word & 255))
    elif operation in (0xF1A00000, 0xF1000000):  # sub.w or add.w
        frame.add(to, source, -number if operation == 0xF1A00000 else number)
    elif operation in (0xF2A00000, 0xF2000000):  # subw or addw
        frame.add(to, source, -plain if operation == 0xF2A00000 else plain)
    elif word & 0xFFFFF0E0 == 0xF36F0000:  # bfc
        frame.align(to, to, 2 << (word & 31))
    elif word >> 20 in (0xEBA, 0xEB0):  # sub.w or add.w, of a register
        frame.forget(to)
    return word & 0xF8008000 == 0xF0008000 or word >> 16 == 0xE8BD  # b.w, or pop.w


def _short_thumb(frame: _Frame, half: int) -> bool:
    high_register = half >> 4 & 8 | half & 7
    if half & 0xFE00 == 0xB400:  # push
        frame.push(4 * (half & 0x1FF).bit_count())
    elif half >> 8 == 0xB0:  # sub sp or add sp
        frame.push(4 * (half & 127) * (1 if half & 128 else -1))
    elif half >> 11 == 0x15:  # add ..., sp, #n
        frame.add(_field(half, 8, 3), frame.sp, 4 * (half & 255))
    elif half >> 8 == 0x46:  # mov
        frame.add(high_register, _field(half, 3, 4), 0)
    elif half >> 8 == 0x44:  # add, of a register
        frame.forget(high_register)
    elif half >> 9 == 0x0F:  # subs, of a small number
        frame.add(half & 7, _field(half, 3, 3), -_field(half, 6, 3))
    elif half >> 12 == 0:  # lsls or lsrs
        frame.forget(half & 7)
    return half >> 12 in (0xD, 0xE) or half & 0xF500 == 0xB100 or half & 0xFE00 == 0xBC00


def _riscv_instructions(code: bytes) -> Iterator[int]:
    halves = _halves(code)
    return (half | next(halves, 0) << 16 if half & 3 == 3 else half for half in halves)


def _riscv(frame: _Frame, word: int) -> bool:
    if word & 3 != 3:
        return _short_riscv(frame, word)
    opcode, to, source = word & 0x7F, _field(word, 7, 5), _field(word, 15, 5)
    number = _signed(word >> 20, 12)
    if word & 0x7077 == 0x13:  # addi or addiw
        frame.add(to, source, number)
    elif opcode == 0x37:  # lui
        frame.add(to, 0, _signed(word & ~0xFFF, 32))
    elif word & 0x707F == 0x7013:  # andi
        frame.align(to, source, -number)
    elif word & 0xBE00707F == 0x33:  # add or sub
        other = frame.numbers.get(_field(word, 20, 5))
        frame.add(to, source, -other if other and word >> 30 else other)
    elif opcode in (0x67, 0x6F) and to == 5:  # A call that saves registers on the stack.
        frame.forget(frame.sp)
    elif opcode in (0x03, 0x13, 0x17, 0x1B, 0x33, 0x3B, 0x73):  # Others that write a register.
        frame.forget(to)
    return opcode in (0x63, 0x67, 0x6F)


def _short_riscv(frame: _Frame, half: int) -> bool:
    operation, to = half & 0xE003, _field(half, 7, 5)
    number = _signed(_field(half, 12, 1) << 5 | _field(half, 2, 5), 6)
    if operation in (0x0001, 0x2001):  # c.addi or c.addiw
        frame.add(to, to, number)
    elif operation == 0x6001 and to == frame.sp:  # c.addi16sp
        amount = _gathered(half, (12, 1, 9), (3, 2, 7), (5, 1, 6), (2, 1, 5), (6, 1, 4))
        frame.push(-_signed(amount, 10))
    elif operation in (0x4001, 0x6001):  # c.li or c.lui
        frame.add(to, 0, number if operation == 0x4001 else number << 12)
    elif operation == 0x0000 and half:  # c.addi4spn, which sets the frame pointer
        amount = _gathered(half, (7, 4, 6), (11, 2, 4), (5, 1, 3), (6, 1, 2))
        frame.add(8 + _field(half, 2, 3), frame.sp, amount)
    elif half & 0xFF03 == 0xB802 and not frame.depths[frame.sp]:  # cm.push
        frame.forget(frame.sp)
    elif operation in (0x0002, 0x8002):  # c.slli, c.mv or c.add
        frame.forget(to)
    return operation in (0xA001, 0xC001, 0xE001) or half & 0xE07F == 0x8002
