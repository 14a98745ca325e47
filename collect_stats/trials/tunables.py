"""The table of flags that `tune` tries, and which of them suit a compiler and a target."""

import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from benchmark_defs.target_flags import flag_name
from collect_stats.digests import stamp
from collect_stats.toolchain.compiler import Toolchain, output_of, unwrapped

Goal = Literal["latency", "size", "ram", "compile time"]
Allowance = Literal["hardware", "precision"]


class Tunable(NamedTuple):
    """One idea for a better build, and the flags that carry it out."""

    choices: tuple[tuple[str, ...], ...]  # Mutually exclusive; the likeliest to help is first.
    purpose: str
    serves: frozenset[Goal]
    suits: frozenset[str]  # Names in `Entry.targets`, or "cpu" or "gpu"; empty for all.
    needs: Allowance | None = None


def _tunable(
    purpose: str, *choices: str, serves: set[Goal], suits: str = "", needs: Allowance | None = None
) -> Tunable:
    """An entry whose choices and targets are written with spaces between the words."""
    flags = tuple(tuple(choice.split()) for choice in choices)
    return Tunable(flags, purpose, frozenset(serves), frozenset(suits.split()), needs)


def _preprocessing(*passes: str) -> str:
    names = ",".join(f"iree-preprocessing-{name}" for name in passes)
    return f"--iree-preprocessing-pass-pipeline=builtin.module(util.func({names}))"


_CPU, _FEATURES = "--iree-llvmcpu-target-cpu", "--iree-llvmcpu-target-cpu-features"
_VECTOR_BYTES = "--iree-llvmcpu-target-vector-width-in-bytes"
_DEMOTE = "--iree-global-opt-demote-contraction-inputs"
_GPUS = frozenset({"vulkan", "cuda", "rocm", "metal", "webgpu"})

# The largest usual gain comes first, and entries that help together follow each other. Where
# releases differ in a flag's name or default, an entry has a choice for each.
TUNABLES: tuple[Tunable, ...] = (
    _tunable(
        "Uses the vector instructions of newer x86 processors.",
        f"{_CPU}=x86-64-v3", f"{_CPU}=x86-64-v4", f"{_CPU}=x86-64-v2",
        serves={"latency", "size"}, suits="x86_64", needs="hardware",
    ),
    _tunable(
        "Uses newer Arm instructions for int8, f16 and bf16.",
        f"{_FEATURES}=+dotprod,+fullfp16", f"{_FEATURES}=+dotprod,+fullfp16,+i8mm,+bf16",
        serves={"latency"}, suits="aarch64", needs="hardware",
    ),
    _tunable(
        "Uses RISC-V's vector extension.",
        f"{_FEATURES}=+v", f"{_FEATURES}=+v,+zvl256b",
        serves={"latency", "size"}, suits="riscv64", needs="hardware",
    ),
    _tunable(
        "Uses RISC-V's vector extension for embedded cores.",
        f"{_FEATURES}=+zve32f,+zvl128b",
        serves={"latency", "size"}, suits="riscv32", needs="hardware",
    ),
    _tunable(
        "Uses WebAssembly's vector instructions.",
        f"{_FEATURES}=+simd128",
        serves={"latency", "size"}, suits="wasm32", needs="hardware",
    ),
    _tunable(
        "Sets whether matrices are repacked into tiles, which trades RAM for speed.",
        "--iree-opt-data-tiling",
        "--iree-opt-experimental-early-data-tiling",
        "--iree-global-opt-data-tiling",
        "--iree-opt-data-tiling=false",  # It is on by default in 3.5.
        serves={"latency", "size", "ram", "compile time"}, suits="cpu vmvx rocm",
    ),
    _tunable(
        "Turns convolutions into matrix multiplications, which data tiling speeds up.",
        "--iree-global-opt-use-im2col-for-convs",
        serves={"latency"},
    ),
    _tunable(
        "Rearranges convolutions so that they vectorise better.",
        _preprocessing("convert-conv-to-channels-last"),
        # Releases without the flag for im2col have it as a pass.
        _preprocessing("convert-conv2d-to-img2col"),
        _preprocessing("convert-conv-to-channels-last", "convert-conv2d-to-img2col"),
        serves={"latency", "size"}, suits="cpu",
    ),
    _tunable(
        "Rearranges convolutions and matrices to fit the GPU's instructions.",
        "--iree-preprocessing-pass-pipeline="
        "builtin.module(iree-preprocessing-transpose-convolution-pipeline)",
        "--iree-preprocessing-pass-pipeline=builtin.module(iree-preprocessing-pad-to-intrinsics)",
        serves={"latency", "size"}, suits="gpu",
    ),
    _tunable(
        "Sets how wide the kernels' vectors are; narrow ones take less code and fewer registers.",
        f"{_VECTOR_BYTES}=16", f"{_VECTOR_BYTES}=32", f"{_VECTOR_BYTES}=64", f"{_VECTOR_BYTES}=8",
        serves={"latency", "size", "compile time"}, suits="cpu",
    ),
    _tunable(
        "Lets LLVM unroll loops.",
        "--iree-llvmcpu-loop-unrolling",
        serves={"latency"}, suits="cpu",
    ),
    _tunable(
        "Calls the runtime's native routines in place of interpreted loops.",
        "--iree-vmvx-enable-microkernels",
        serves={"latency", "size"}, suits="vmvx",
    ),
    _tunable(
        "Feeds matrix multiplications and convolutions with 16-bit floats, halving their weights.",
        f"{_DEMOTE}-type=f16 {_DEMOTE}-operations=all",
        f"{_DEMOTE}-type=bf16 {_DEMOTE}-operations=all",
        "--iree-global-opt-enable-demote-contraction-inputs-to-bf16=all",
        serves={"latency", "size", "ram"}, suits="cpu cuda rocm", needs="precision",
    ),
    _tunable(
        "Leaves out the kernels' debug symbols.",
        "--iree-llvmcpu-debug-symbols=false",
        serves={"size", "compile time"}, suits="cpu",
    ),
    _tunable(
        "Leaves out the source locations that run-time errors show.",
        "--iree-vm-bytecode-module-strip-source-map=true",
        serves={"size"},
    ),
    _tunable(
        "Leaves out the wrapper that lets zip tools open the module.",
        "--iree-vm-emit-polyglot-zip=false",
        serves={"size"},
    ),
    _tunable(
        "Fuses more operations, reorders sums and drops the model's assertions.",
        "--iree-opt-level=O3", "--iree-opt-level=O2",
        serves={"latency", "size", "ram"},
    ),
    _tunable(
        "Sets whether IREE's hand-written inner loops replace generated ones.",
        "--iree-llvmcpu-enable-ukernels=all", "--iree-llvmcpu-enable-ukernels=none",
        serves={"latency", "size", "compile time"}, suits="cpu",
    ),
    _tunable(
        "Splits kernels into fewer pieces, which suits a run on one thread.",
        "--iree-llvmcpu-disable-distribution", "--iree-llvmcpu-number-of-threads=1",
        serves={"latency", "size"}, suits="cpu",
    ),
    _tunable(
        "Lets LLVM vectorise the loops that IREE left scalar.",
        "--iree-llvmcpu-loop-vectorization",
        serves={"latency"}, suits="cpu",
    ),
    _tunable(
        "Sets how loops handle sizes that are no multiple of the vector's.",
        "--iree-llvmcpu-disable-vector-peeling", "--iree-llvmcpu-vector-pproc-strategy=mask",
        serves={"latency", "size", "compile time"}, suits="cpu",
    ),
    _tunable(
        "Keeps expanded or repacked copies of the weights out of the module.",
        "--iree-opt-const-expr-hoisting=false",
        "--iree-opt-const-expr-max-size-increase-threshold=0",
        serves={"size", "ram", "compile time"},
    ),
    _tunable(
        "Does the arithmetic of quantised layers in integers, which rounds differently.",
        "--iree-global-opt-enable-qdq-to-integer-math",
        "--iree-global-opt-enable-quantized-matmul-reassociation",
        serves={"latency", "ram"}, needs="precision",
    ),
    _tunable(
        "Merges matrix multiplications that share an operand.",
        "--iree-dispatch-creation-enable-fuse-horizontal-contractions",
        serves={"latency", "size", "ram"},
    ),
    _tunable(
        "Pads inside the kernel that reads the data, in place of making a copy.",
        "--iree-dispatch-creation-enable-fuse-padding-into-linalg-consumer-ops",
        serves={"latency", "ram"}, suits="gpu",
    ),
    _tunable(
        "Spreads long sums over more workgroups.",
        "--iree-dispatch-creation-enable-split-reduction",
        serves={"latency"}, suits="gpu",
    ),
    _tunable(
        "Runs convolutions directly, and not as matrix multiplications.",
        "--iree-codegen-llvmgpu-use-direct-convolution", "--iree-codegen-llvmgpu-use-igemm=false",
        serves={"latency", "size"}, suits="cuda rocm",
    ),
    _tunable(
        "Lets independent kernels run at the same time.",
        "--iree-stream-partitioning-favor=max-concurrency",
        serves={"latency"}, suits="gpu",
    ),
    _tunable(
        "Runs kernels strictly in turn, so that fewer buffers are alive at once.",
        "--iree-stream-partitioning-favor=debug",
        serves={"ram"}, suits="cpu vmvx",
    ),
    _tunable(
        "Drops the checks that the model makes at run time.",
        "--iree-opt-strip-assertions",
        serves={"size"},
    ),
    _tunable(
        "Records the commands at each call, in place of keeping them.",
        "--iree-hal-indirect-command-buffers=false", "--iree-hal-memoization=false",
        serves={"size"},
    ),
    _tunable(
        "Passes each buffer to a kernel by itself, in place of merging them.",
        "--iree-scheduling-optimize-bindings=false",
        serves={"size", "ram"},
    ),
    _tunable(
        "Skips the compiler's check of its own work after each pass.",
        "--verify=false",
        serves={"compile time"},
    ),
    _tunable(
        "Compiles on one thread, which takes less CPU time in all.",
        "--mlir-disable-threading",
        serves={"compile time"},
    ),
)  # fmt: skip


def tunables_for(
    toolchain: Toolchain, targets: Iterable[str], own_flags: Sequence[str], goals: Iterable[Goal]
) -> list[Tunable]:
    """The entries that serve a goal and suit a target, with the choices that the compiler takes.

    `own_flags` are all of the module's, with each `@FILE` expanded. An entry is left out if they
    set one of its flags. Only a hardware choice may name such a flag, and is meant to replace it.
    """
    kinds = {kind for target in targets for kind in (target, _kind_of(target))}
    wanted, own = set(goals), _values_by_name(own_flags)
    offered = []
    for tunable in TUNABLES:
        if not tunable.serves & wanted or (tunable.suits and not tunable.suits & kinds):
            continue
        choices = [c for c in _beside_own(tunable, own) if _accepts(toolchain, c)]
        if choices:
            offered.append(tunable._replace(choices=tuple(choices)))
    return offered


def _kind_of(target: str) -> str:
    if target in _GPUS:
        return "gpu"
    return "cpu" if re.match(r"x86|aarch64|arm|riscv|wasm|elf_machine", target) else target


def _values_by_name(flags: Sequence[str]) -> dict[str, str]:
    """What follows each flag: the text after its `=`, or else the next word."""
    return {
        flag_name(flag): flag.partition("=")[2] if "=" in flag else after
        for flag, after in zip(flags, [*flags[1:], ""], strict=False)
        if flag.startswith("-")
    }


def _beside_own(tunable: Tunable, own: Mapping[str, str]) -> Sequence[tuple[str, ...]]:
    """The choices that undo nothing that the user chose."""
    if tunable.needs != "hardware":
        is_set = any(flag_name(flag) in own for choice in tunable.choices for flag in choice)
        return () if is_set else tunable.choices
    features = [feature for feature in own.get(_FEATURES, "").split(",") if feature]
    if not (own.get(_CPU) or "generic").startswith("generic") or "host" in features:
        return ()
    raised: list[tuple[str, ...]] = []
    for (flag,) in tunable.choices:
        name, _, value = flag.partition("=")
        added = [feature for feature in value.split(",") if feature not in features]
        if name == _CPU:
            raised.append((flag,))
        elif added and not any(f"-{feature[1:]}" in features for feature in added):
            raised.append((f"{name}={','.join([*features, *added])}",))
    return raised


def _accepts(toolchain: Toolchain, choice: tuple[str, ...]) -> bool:
    if toolchain.lacks(choice):
        return False
    has_named_value = any(re.search(r"=(?!true$|false$)[A-Za-z]", flag) for flag in choice)
    compiler = toolchain.compiler
    return not has_named_value or _knows_values(compiler, stamp(compiler), choice)


@functools.lru_cache
def _knows_values(compiler: str, _stamp: str, flags: tuple[str, ...]) -> bool:
    """Whether the compiler knows the names that `flags` have as values, tried on an empty module.

    The help lists no passes, and an unknown one is skipped with an exit code of 0.
    """
    answer = output_of([unwrapped(compiler), os.devnull, "--compile-to=preprocessing", *flags])
    return not re.search(r"for the --\S+ option:|does not refer to a registered pass", answer)
