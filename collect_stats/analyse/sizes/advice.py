"""What a module could lose, and how."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collect_stats.analyse.kernel_names import parse_kernel_name
from collect_stats.model.advice import Advice, Strippable, Twins
from collect_stats.model.grouping import grouped
from collect_stats.model.parts import Kernel, targets_with_variants
from collect_stats.model.quantities import plural, show, show_share
from collect_stats.model.report import ModuleComponentSizes, ModuleFacts
from collect_stats.model.weights import Weight

LARGE_CONSTANT_BYTES = 1 << 20
# --iree-parameter-export runs after most weights have been inlined, and then moves none of them.
_EXPORT_FLAG = (
    "--iree-preprocessing-pass-pipeline=builtin.module(iree-flow-outline-constants,"
    "iree-io-export-parameters{path=weights.irpa minimum-size=4096})"
)

_LEAST_KERNELS = 4
_LEAST_SHARE = 0.1
_LARGEST_TO_SMALLEST = 1.1

_NO_HOISTING = "--iree-opt-const-expr-hoisting=false"
# Releases have several flags for data tiling, and this one does not undo the others.
_OR_NO_TILING = (
    "Or leave data tiling off (--iree-opt-data-tiling=false), at the cost of slower matmuls."
)


def advise(
    name: str,
    sizes: ModuleComponentSizes,
    facts: ModuleFacts,
    strippable: Strippable,
    twins: Sequence[Twins],
) -> list[Advice]:
    """A module's advice: flags by what they save, and then findings that no flag settles."""
    kernels = facts.kernels or ()
    varied = targets_with_variants((kernel.target, kernel.variant) for kernel in kernels)
    by_place = grouped(
        (_place(kernel.target, kernel.variant, varied), kernel) for kernel in kernels
    )
    savings = [*_flags(strippable), *_weight_advice(facts.weights or ())]
    found = [
        *sorted(savings, key=lambda advice: -(advice.saving_bytes or 0)),
        *_large_constants(sizes, facts),
        *_static_library(facts),
        *_dominant_kernels(by_place),
        *(each for place, own in by_place.items() for each in _similar_kernels(place, own)),
        *_identical_kernels(twins, varied),
    ]
    return [replace(each, module=name) for each in found]


def _finding(kind: str, finding: str, remedy: str, moved_bytes: int | None = None) -> Advice:
    """Advice on what no flag takes away."""
    return Advice("", kind, finding, None, False, None, remedy, moved_bytes)


def _saving(kind: str, finding: str, size: int, flag: str, trade_off: str) -> Advice:
    """Advice on what a flag takes away."""
    return Advice("", kind, finding, size, False, flag, trade_off)


def _flags(strippable: Strippable) -> Iterator[Advice]:
    if saving := strippable.debug_symbol_bytes:
        advice = _saving(
            "debug_symbols",
            "debug symbols in CPU executables",
            saving,
            "--iree-llvmcpu-debug-symbols=false",
            "Profilers and debuggers lose source lines and unwind tables. Kernel sizes here "
            "become upper bounds, and up to IREE 3.10 kernels lose their names.",
        )
        yield replace(advice, lower_bound=True)
    if saving := strippable.source_map_bytes:
        yield _saving(
            "source_map",
            "the VM source map",
            saving,
            "--iree-vm-bytecode-module-strip-source-map=true",
            "Runtime errors no longer give source locations or the names of internal functions.",
        )
    if saving := strippable.zip_wrapper_bytes:
        yield _saving(
            "zip_wrapper",
            "the zip wrapper",
            saving,
            "--iree-vm-emit-polyglot-zip=false",
            "unzip no longer opens the module, and its segments lose their names. "
            "collect-stats still reads it.",
        )


def _large_constants(sizes: ModuleComponentSizes, facts: ModuleFacts) -> Iterator[Advice]:
    size = sizes.const_component_bytes
    if size >= LARGE_CONSTANT_BYTES and facts.kernels_inside != "const":
        share = f" ({show_share(size, sizes.file_bytes)} of the file)" if sizes.file_bytes else ""
        advice = _saving(
            "large_constants",
            f"up to {show(size)} of constants{share} can move to a parameter file. That is no "
            "saving, since the file ships too, but several modules can share it",
            0,
            _EXPORT_FLAG,
            "The program must load weights.irpa too, and the compiler can no longer fold or repack "
            "those weights. Older compilers may also need --iree-opt-const-eval=false.",
        )
        yield replace(advice, moved_bytes=size)


def _static_library(facts: ModuleFacts) -> Iterator[Advice]:
    if facts.library:
        size = facts.library_bytes
        amount = "its code" if size is None else f"{show(size)} of its code and tables"
        yield _finding(
            "static_library",
            f"a static library holds {amount}. That is no saving, since the library ships too",
            "Only the object's allocated sections are counted. Its debug sections and symbols "
            "never reach the device, so stripping them saves nothing there.",
            size,
        )


def _place(target: str, variant: str | None, varied: set[str]) -> str:
    return f"{target} {variant}" if variant and target in varied else target


def _dominant_kernels(by_place: dict[str, list[Kernel]]) -> Iterator[Advice]:
    for place, own in by_place.items():
        total = sum(kernel.owned_bytes for kernel in own)
        top = max(own, key=lambda kernel: kernel.owned_bytes)
        # Of two kernels, one is nearly always more than half.
        if len(own) > 1 and top.bytes > total * (0.5 if len(own) > 2 else 0.75):
            yield _finding(
                "dominant_kernel",
                f"one kernel is most of the {place} code: {top.name} has "
                f"{'' if top.exact else 'up to '}{show(top.bytes)}, {show_share(top.bytes, total)}",
                "Look at its unrolling and tile sizes first. Smaller code may run more slowly.",
            )


def _identical_kernels(twins: Sequence[Twins], varied: set[str]) -> Iterator[Advice]:
    for group in sorted(twins, key=lambda group: -group.spare_bytes):
        place = _place(group.target, group.variant, varied)
        yield _finding(
            "identical_kernels",
            f"{plural(len(group.names), f'{place} kernel')} have identical code, and the "
            f"spare copies take {show(group.spare_bytes)}: {_first(group.names, 4)}",
            "No flag merges them. IREE keeps one copy only of dispatches whose IR is the same.",
        )


def _similar_kernels(place: str, kernels: Sequence[Kernel]) -> Iterator[Advice]:
    """Finds kernels of one `place` that do the same work on one shape, each with its own code."""
    described = ((parse_kernel_name(k.name)[2], k.bytes) for k in kernels if k.owned_bytes)
    by_description = grouped((description, size) for description, size in described if description)
    total = sum(kernel.owned_bytes for kernel in kernels)
    groups = {description: _most_alike(sizes) for description, sizes in by_description.items()}
    for description, sizes in sorted(groups.items(), key=lambda group: -sum(group[1])):
        if len(sizes) >= _LEAST_KERNELS and sum(sizes) >= _LEAST_SHARE * total:
            yield _finding(
                "similar_kernels",
                f"{len(sizes):,} {place} kernels are all {description}, of about {show(sizes[-1])} "
                f"each and {show_share(sum(sizes), total)} of the kernels' code; one would do with "
                f"{show(sum(sizes[:-1]))} less",
                "They probably differ only in a scalar that is compiled into each, such as a "
                "quantisation scale. No flag merges them: pass it in as an operand or a tensor.",
            )


def _most_alike(sizes: list[int]) -> list[int]:
    """The longest run of sizes that are nearly the same, smallest first."""
    sizes = sorted(sizes)
    start, best = 0, (0, 0)
    for end, size in enumerate(sizes, 1):
        while size > _LARGEST_TO_SMALLEST * sizes[start]:
            start += 1
        if end - start >= best[1] - best[0]:
            best = (start, end)
    return sizes[best[0] : best[1]]


def _weight_advice(weights: Sequence[Weight]) -> Iterator[Advice]:
    """Why weights take more room than in the source. Each byte has one cause, so savings add up."""
    copies = grouped((each.name, each) for each in sorted(weights, key=lambda each: each.bytes))
    kept = [own[0] for own in copies.values()]

    if spare := [copy for own in copies.values() for copy in own[1:]]:
        yield _saving(
            "weights_stored_twice",
            f"{plural(len({each.name for each in spare}), 'weight')} stored twice, once for each "
            f"layout: {_named(spare)}",
            sum(each.bytes for each in spare),
            _NO_HOISTING,
            f"The other layout is then made at run time, on every call. {_OR_NO_TILING}",
        )
    if widened := [each for each in kept if each.bytes - each.padding_bytes > each.source_bytes]:
        source = sum(each.source_bytes for each in widened)
        stored = sum(each.bytes - each.padding_bytes for each in widened)
        types = dict.fromkeys(f"{each.source_type} to {each.type}" for each in widened)
        yield _saving(
            "weights_widened",
            f"{plural(len(widened), 'weight')} expanded from {', '.join(types)}, so that "
            f"{show(source)} take {show(stored)}: {_named(widened)}",
            stored - source,
            _NO_HOISTING,
            "They are then converted at run time, on every call, which takes time and some code.",
        )
    if padded := [each for each in kept if each.padding_bytes]:
        yield _saving(
            "weights_padded",
            f"{plural(len(padded), 'weight')} padded with zeros to whole tiles: {_named(padded)}",
            sum(each.padding_bytes for each in padded),
            _NO_HOISTING,
            f"They are then tiled at run time, on every call. {_OR_NO_TILING}",
        )


def _named(weights: Sequence[Weight]) -> str:
    largest_first = sorted(weights, key=lambda weight: -weight.bytes)
    return _first(list(dict.fromkeys(each.node or each.name for each in largest_first)), 3)


def _first(names: Sequence[str], count: int) -> str:
    return ", ".join([*names[:count], "..."] if names[count:] else names)
