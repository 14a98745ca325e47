"""The data for the charts of a diff's page, which `diff.js` and `profile.js` draw."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from collect_stats.model.diff import Diff, KernelPair, ModuleDiff
from collect_stats.model.metrics import METRICS
from collect_stats.model.parts import targets_with_variants
from collect_stats.model.quantities import show_percent
from collect_stats.render.views.diff.metrics import is_unsure, telling_changes
from collect_stats.render.views.sizes.weight_tables import what_happened


class _SizeChange(NamedTuple):
    """A bar. `place` tells it from others of its name; `also` is more for the filter to match."""

    name: str
    place: str
    base_bytes: float | None
    new_bytes: float | None
    remark: str = ""
    exact: bool = True
    also: tuple[str | None, ...] = ()


def charts_of(diff: Diff, label: Callable[[str], str]) -> dict[str, object]:
    is_alone = len(diff.modules) == 1
    sizes: dict[str, list[_SizeChange]] = {"module": [], "part": [], "weight": [], "kernel": []}
    for module in diff.modules:
        own = label(module.name)
        if is_alone:
            sizes["part"] += (
                _SizeChange(each.name, "", each.base_bytes, each.new_bytes, also=(own,))
                for each in (*module.explanation, *module.outside_explanation)
                if each.change_bytes
            )
        else:
            sizes["module"] += _module_change(module, own)
        sizes["weight"] += _weight_changes(module, own, is_alone)
        sizes["kernel"] += _kernel_changes(module, own, is_alone)
    times = [{"label": label(m.name), "change": m.profile} for m in diff.modules if m.profile]
    verdicts = [each for module in diff.judged for each in _verdicts(module, label(module.name))]
    return {
        "time_change": times,
        "verdicts": {"changes": verdicts, "is_alone": is_alone},
        "diff": sizes,
    }


def _verdicts(module: ModuleDiff, label: str) -> Iterator[dict[str, object]]:
    for key, change in telling_changes(module).items():
        is_judged = change.verdict in ("regressed", "improved") and not change.moved
        if change.change is not None and (is_judged or is_unsure(change)):
            yield {
                "module": label,
                "metric": METRICS[key].title,
                "unit": METRICS[key].unit,
                "amount": change.change,
                "verdict": change.verdict if is_judged else "too noisy to judge",
                "percent": change.percent,
                "percent_text": str(show_percent(change.percent)),
            }


def _module_change(module: ModuleDiff, label: str) -> Iterator[_SizeChange]:
    """A module's bar, if any. A size unknown on one side is no change from or to nothing."""
    size = module.size
    if size and module.status in ("added", "removed") and (size.base or size.new):
        yield _SizeChange(label, "", size.base, size.new, module.status, not size.lower_bound)
    elif size and module.status == "changed" and size.change:
        targets = tuple({pair.target: None for pair in module.kernels or ()})
        yield _SizeChange(label, "", size.base, size.new, "", not size.lower_bound, targets)


def kernel_places(pairs: Sequence[KernelPair]) -> Iterator[list[str]]:
    """For each pair, its target and its variant, as far as the module has several."""
    several_targets = len({pair.target for pair in pairs}) > 1
    varied = targets_with_variants((pair.target, pair.variant) for pair in pairs)
    for pair in pairs:
        place = [pair.target] if several_targets else []
        yield [*place, pair.variant] if pair.variant and pair.target in varied else place


def _kernel_changes(module: ModuleDiff, label: str, is_alone: bool) -> Iterator[_SizeChange]:
    pairs = module.kernels or ()
    for pair, place in zip(pairs, kernel_places(pairs), strict=True):
        if pair.base_bytes == pair.new_bytes:
            continue
        yield _SizeChange(
            pair.new or pair.base or "",
            " ".join(place if is_alone else [label, *place]),
            pair.base_bytes,
            pair.new_bytes,
            pair.match if pair.match in ("added", "removed") else "",
            pair.exact,
            (label, pair.target, None if pair.base == pair.new else pair.base),
        )


def _weight_changes(module: ModuleDiff, label: str, is_alone: bool) -> Iterator[_SizeChange]:
    for each in module.weights or ():
        yield _SizeChange(
            each.node or each.name,
            "" if is_alone else label,
            each.base_bytes,
            each.new_bytes,
            what_happened(each),
            also=(label, each.name),
        )
