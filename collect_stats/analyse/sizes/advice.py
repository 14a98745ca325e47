"""What a module could lose, and how."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collect_stats.analyse.kernel_names import parse_kernel_name
from collect_stats.analyse.sizes.parameter_advice import (
    doubled_parameters,
    shared_weights,
    unused_parameters,
)
from collect_stats.analyse.sizes.weight_advice import growth_advice, precision_advice
from collect_stats.analyse.sizes.wording import comparison, first_few, model_among, renamed
from collect_stats.model.advice import Advice, Evidence, Strippable, Twins
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import median
from collect_stats.model.parts import Kernel, targets_with_variants
from collect_stats.model.quantities import plural, show, show_share
from collect_stats.model.report import Entry, ModuleFacts
from collect_stats.model.totals import with_parameters_once

LARGE_CONSTANT_BYTES = 1 << 20
# --iree-parameter-export runs after most weights have been inlined, and then moves none of them.
_EXPORT_FLAG = (
    "--iree-preprocessing-pass-pipeline=builtin.module(iree-flow-outline-constants,"
    "iree-io-export-parameters{path=weights.irpa minimum-size=4096})"
)

_LEAST_KERNELS = 4
_LEAST_SHARE = 0.1
_LARGEST_TO_SMALLEST = 1.1

# What the compiler takes to parse one, within a factor of two or so on today's machines.
_DECIMAL_MS = 0.001
_LEAST_DECIMAL_SHARE, _LEAST_DECIMAL_MS = 0.25, 250
_NEWER_X86 = "--iree-llvmcpu-target-cpu=x86-64-v3"


def advise(cases: Sequence[tuple[Entry, Evidence]]) -> tuple[Advice, ...]:
    """Each module's advice: first by the share that it saves, and then the other findings."""
    shared = grouped((each.module, each) for each in shared_weights(cases))
    owners = with_parameters_once([entry for entry, _ in cases], files_count=False)
    advice = []
    for (entry, evidence), owner in zip(cases, owners, strict=True):
        found = [*shared.get(entry.name, ()), *unused_parameters(owner), *_of_one(entry, evidence)]
        found.sort(key=lambda each: -_share_saved(each, entry))
        advice += [replace(each, module=entry.name) for each in found]
    return tuple(advice)


def _of_one(entry: Entry, evidence: Evidence) -> list[Advice]:
    kernels, facts = evidence.kernels, entry.module or ModuleFacts()
    varied = targets_with_variants((kernel.target, kernel.variant) for kernel in kernels)
    by_place = grouped(
        (_place(kernel.target, kernel.variant, varied), kernel) for kernel in kernels
    )
    return [
        *_generic_cpu(entry, evidence),
        *precision_advice(entry, evidence),
        *growth_advice(entry, evidence),
        *doubled_parameters(entry, evidence),
        *_decimal_constants(entry, evidence),
        *_flags(evidence.strippable),
        *_large_constants(evidence.pool_bytes, entry.module_component_sizes.file_bytes, facts),
        *_static_library(facts),
        *_dominant_kernels(by_place),
        *(each for place, own in by_place.items() for each in _similar_kernels(place, own)),
        *_identical_kernels(evidence.twins, varied),
    ]


def _compile_ms(entry: Entry) -> int | None:
    samples = entry.measurement.cpu_ms if entry.measurement else ()
    return median(samples) if samples else None


def _share_saved(advice: Advice, entry: Entry) -> float:
    if advice.saving_ms:
        return advice.saving_ms / (_compile_ms(entry) or 2 * advice.saving_ms)
    return (advice.saving_bytes or 0) / max(sum(part.bytes for part in entry.shipped_parts), 1)


def _decimal_constants(entry: Entry, evidence: Evidence) -> Iterator[Advice]:
    source = entry.module and entry.module.source
    count, whole = (source and source.decimal_numbers) or 0, _compile_ms(entry)
    time = round(count * _DECIMAL_MS)
    if time >= max(_LEAST_DECIMAL_MS, _LEAST_DECIMAL_SHARE * (whole or 0)):
        model = model_among(evidence.sources) or "MODEL"
        new = renamed(model, "", ".mlirbc")
        advice = _finding(
            "decimal_constants",
            f"its MLIR spells out {count:,} numbers in decimal, which every compile parses again",
            "Bytecode cannot be read by eye, or by an older compiler. Without --emit-bytecode, "
            "iree-opt writes text with large constants in hexadecimal, which is nearly as quick.",
        )
        yield replace(
            advice,
            saving_ms=min(time, round(0.9 * whole)) if whole else time,
            step=shlex.join(["iree-opt", model, "--emit-bytecode", "-o", new]),
            check=comparison(entry, [model, new]),
        )


def _generic_cpu(entry: Entry, evidence: Evidence) -> Iterator[Advice]:
    """Advice where a target has only code for a generic CPU. One with features was chosen so."""
    variants = grouped((kernel.target, kernel.variant) for kernel in evidence.kernels)
    for target in ("x86_64", "aarch64"):
        if set(variants.get(target, ())) == {"generic"}:
            advice = _finding(
                "generic_cpu",
                f"its kernels are for a generic {target} CPU, and may be several times slower "
                "than for the real one",
                "The module then runs only on that CPU and newer ones.",
            )
            if target == "x86_64":
                price = (
                    "The module then needs AVX2 and FMA, as most CPUs since 2013 have. "
                    "Name the real CPU if you know it."
                )
                model = model_among(evidence.sources)
                check = model and comparison(entry, [model], _NEWER_X86)
                yield replace(advice, flag=_NEWER_X86, trade_off=price, check=check)
            else:
                step = "Name the CPU with --iree-llvmcpu-target-cpu, such as cortex-a76."
                yield replace(advice, step=step)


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


def _large_constants(size: int, file_bytes: int | None, facts: ModuleFacts) -> Iterator[Advice]:
    if size >= LARGE_CONSTANT_BYTES and facts.kernels_inside != "const":
        share = f" ({show_share(size, file_bytes)} of the file)" if file_bytes else ""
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
            f"spare copies take {show(group.spare_bytes)}: {first_few(group.names, 4)}",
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
