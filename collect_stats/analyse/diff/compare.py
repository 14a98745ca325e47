"""Compares two reports."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.analyse.diff.calls import (
    call_notes,
    kernel_time_changes,
    requirement_changes,
    requirement_notes,
)
from collect_stats.analyse.diff.explain import (
    explain,
    explain_outside,
    resource_changes,
    weight_changes,
)
from collect_stats.analyse.diff.kernel_matching import as_records, match_kernels
from collect_stats.analyse.diff.memory_changes import buffer_changes, memory_notes
from collect_stats.analyse.diff.notes import comparison_notes, load_notes
from collect_stats.analyse.diff.renames import Rename, find_renames
from collect_stats.analyse.diff.time_changes import time_changes
from collect_stats.analyse.diff.verdicts import judge, metric_changes, unjudged
from collect_stats.model.diff import Diff, ModuleDiff, Side, Status
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import LATENCY, METRICS, SHIPPED_BYTES, Threshold, gated_samples_of
from collect_stats.model.outcomes import is_broken
from collect_stats.model.quantities import plural
from collect_stats.model.report import Entry, Problem, Report
from collect_stats.model.totals import counted_twice, with_loaded_only

_Pair = tuple[Entry | None, Entry | None]
_Sides = tuple[Sequence[Entry], Sequence[Entry]]
_STATUS_ORDER = ("failed", "changed", "added", "removed", "unchanged")
_RENAMES_NAMED = 5
_FILES_ON_ONE_SIDE = (
    "Only one side has its parameter files at hand, so on both sides only what is loaded "
    "from them counts as shipped."
)


def compare(
    base: Report,
    new: Report,
    thresholds: Mapping[str, Threshold],
    *,
    sources: tuple[str, str] = ("base", "new"),
    interleaved: bool = False,
) -> Diff:
    """The diff of two reports. Regressed modules come first, then by their change in size."""
    base_failures, new_failures = _failures(base), _failures(new)
    pairs, renames = _with_renames(_pair_up(base, new), base_failures, new_failures)
    gone, came = _unpaired(pairs, base_failures, new_failures)
    replaced = _compare_sums(gone, came, thresholds) if gone and came else None
    modules = []
    for before, after in pairs:
        if before and after:
            modules.append(compare_entries(before, after, thresholds, interleaved))
        elif before:
            failure = new_failures.pop(before.name, None)
            modules.append(_one_sided(before, None, failure, "new"))
        elif after:
            modules.append(_one_sided(None, after, base_failures.pop(after.name, None), "base"))
    for name, failure in {**base_failures, **new_failures}.items():
        where = [s for s, f in (("base", base_failures), ("new", new_failures)) if name in f]
        problem = f"failed in {' and '.join(where)}: {failure.message}"
        modules.append(ModuleDiff(name, "failed", where == ["new"], problem=problem))
    modules.sort(key=_importance)
    compared = [module for module in modules if module.status in ("changed", "unchanged")]
    both = [(a, b) for a, b in pairs if a and b]
    judged = [*compared, *([replaced] if replaced else [])]
    alike = [_counted_alike([a], [b]) for a, b in both]
    base_shared, new_shared = (
        counted_twice(SHIPPED_BYTES, [pair[side][0] for pair in alike]) for side in (0, 1)
    )
    sides = [*(([a], [b]) for a, b in both), (gone, came)]
    guessed = {each.base.name for each in renames if each.is_guess}
    renamed = {each.base.name for each in renames}
    return Diff(
        regressed=any(module.regressed for module in (*modules, *judged)),
        base=Side(sources[0], base.commit, base.commit_time, base.compiler_versions),
        new=Side(sources[1], new.commit, new.commit_time, new.compiler_versions),
        notes=(
            *requirement_notes(compared),
            *comparison_notes(base, new, both, interleaved),
            *call_notes(both),
            *memory_notes(both),
            *([_FILES_ON_ONE_SIDE] if any(_has_files_on_one_side(*s) for s in sides) else []),
            *_rename_notes(renames),
            *load_notes(compared),
        ),
        modules=tuple(modules),
        unjudged=tuple(unjudged(judged, thresholds)),
        missing=tuple(
            a.name
            for a, b in pairs
            if a and (a.name in guessed if a.name in renamed else b is None or _is_another(a, b))
        ),
        replaced=replaced,
        failures=tuple(text for each in new.compilation_statistics for text in each.load_failures),
        shared_bytes=(base_shared, new_shared),
    )


def pairs_of(base: Report, new: Report) -> list[_Pair]:
    """Which modules a diff holds against each other. One that has no partner has None."""
    return _with_renames(_pair_up(base, new), _failures(base), _failures(new))[0]


def _unpaired(
    pairs: Sequence[_Pair], base_failures: Container[str], new_failures: Container[str]
) -> tuple[list[Entry], list[Entry]]:
    """The modules that went and those that came. One that failed on the other side did neither."""
    gone = [a for a, b in pairs if a and not b and a.name not in new_failures]
    return gone, [b for a, b in pairs if b and not a and b.name not in base_failures]


def _with_renames(
    pairs: Sequence[_Pair], base_failures: Container[str], new_failures: Container[str]
) -> tuple[list[_Pair], list[Rename]]:
    stayed = [b for a, b in pairs if a and b]
    renames = find_renames(*_unpaired(pairs, base_failures, new_failures), stayed)
    paired = {id(entry) for each in renames for entry in (each.base, each.new)}
    rest = [(a, b) for a, b in pairs if id(a) not in paired and id(b) not in paired]
    return [*rest, *((each.base, each.new) for each in renames)], renames


def _compare_sums(
    gone: Sequence[Entry], came: Sequence[Entry], thresholds: Mapping[str, Threshold]
) -> ModuleDiff:
    changes = metric_changes(*_counted_alike(gone, came), thresholds, interleaved=False)
    return ModuleDiff(
        f"[{len(came):,} added for {len(gone):,} removed]",
        "changed" if any(change.change for change in changes.values()) else "unchanged",
        any(change.verdict == "regressed" for change in changes.values()),
        metrics=changes,
        ships_more=any(entry.ships_otherwise for entry in (*gone, *came)),
    )


def _has_files_on_one_side(base: Sequence[Entry], new: Sequence[Entry]) -> bool:
    keys = [[key for entry in side for key in entry.loaded_parameters] for side in (base, new)]
    checked = [own for own in keys if all(key.status != "unchecked" for key in own)]
    return len(checked) == 1 and any(key.file for key in checked[0])


def _counted_alike(base: Sequence[Entry], new: Sequence[Entry]) -> _Sides:
    """The sides, with only what they load unless both have their parameter files at hand."""
    if _has_files_on_one_side(base, new):
        return list(map(with_loaded_only, base)), list(map(with_loaded_only, new))
    return base, new


def _rename_notes(renames: Sequence[Rename]) -> Iterator[str]:
    for base, new, is_guess in renames[:_RENAMES_NAMED]:
        yield f"{base.name} {'seems to be' if is_guess else 'is'} renamed to {new.name}."
    if more := len(renames[_RENAMES_NAMED:]):
        yield f"The same goes for {plural(more, 'more module')}."


def _config_id(entry: Entry) -> str | None:
    return entry.compilation_info.gen_config_id


def _is_another(base: Entry, new: Entry) -> bool:
    """Whether the configs of two lone modules, which are always compared, say that they differ."""
    ids = {_config_id(base), _config_id(new)}
    return base.name != new.name and None not in ids and len(ids) > 1


def _failures(report: Report) -> dict[str, Problem]:
    return {problem.name: problem for problem in report.problems if problem.name}


def _place_in_file(entry: Entry) -> str | None:
    """`:model`, for `firmware.elf:model`."""
    path = entry.module and entry.module.path
    return entry.name.removeprefix(path) if path and entry.name.startswith(f"{path}:") else None


def _pair_up(base: Report, new: Report) -> list[_Pair]:
    before, after = list(base.compilation_statistics), list(new.compilation_statistics)
    if len(before) == len(after) == 1 and not _failures(base) and not _failures(new):
        return [(before[0], after[0])]
    pairs: list[_Pair] = []
    are_two_files = all(
        len({entry.module and entry.module.path for entry in side}) == 1 for side in (before, after)
    )
    keys: tuple[Callable[[Entry], str | None], ...] = (
        lambda entry: entry.name,
        _config_id,
        lambda entry: _place_in_file(entry) if are_two_files else None,
        # Reports from before 2023-02 have neither a stored name nor an id.
        lambda entry: (
            entry.compilation_info.model_name and entry.compilation_info.descriptive_name()
        ),
    )
    for tier, key_of in enumerate(keys):
        waiting = grouped((key_of(entry), entry) for entry in before)
        unpaired = []
        for entry in after:
            candidates = waiting.get(key) if (key := key_of(entry)) else None
            if candidates and (tier < 3 or not (_config_id(candidates[0]) and _config_id(entry))):
                pairs.append((candidates.pop(0), entry))
            else:
                unpaired.append(entry)
        before, after = [entry for group in waiting.values() for entry in group], unpaired
    return [*pairs, *((entry, None) for entry in before), *((None, entry) for entry in after)]


def compare_entries(
    base: Entry, new: Entry, thresholds: Mapping[str, Threshold], interleaved: bool
) -> ModuleDiff:
    """The diff of two modules. Their compiles were `interleaved`, or not."""
    [base], [new] = _counted_alike([base], [new])
    changes = metric_changes([base], [new], thresholds, interleaved=interleaved)
    kernels = None
    if base.kernels is not None and new.kernels is not None:
        kernels = match_kernels(base.kernels, new.kernels)
    explanation = explain(base, new, kernels or ())
    outside = explain_outside(base, new, kernels or ())
    weights = weight_changes(base.weights, new.weights)
    resources = resource_changes(kernels or ())
    profile = None
    if base.profile and new.profile:
        profile = time_changes(base.profile, new.profile, kernels or ())
    required = tuple(requirement_changes(base, new))
    latency = changes.get(LATENCY.key)
    times = kernel_time_changes(base.execution, new.execution, kernels or (), latency)
    changed = (
        bool(resources or explanation or outside or weights or required)
        or _fault_of(base) != _fault_of(new)
        or any(each.finding for each in times or ())
        or (profile is not None and profile.has_findings)
        or any(match != "exact" for _, _, match in kernels or ())
        or any(
            change.verdict in ("regressed", "improved") if METRICS[name].noisy else change.change
            for name, change in changes.items()
        )
    )
    module = ModuleDiff(
        new.name,
        "changed" if changed else "unchanged",
        any(change.verdict == "regressed" for change in changes.values()),
        base.name,
        changes,
        None if kernels is None else tuple(as_records(kernels)),
        explanation,
        outside_explanation=outside,
        resource_changes=resources,
        profile=profile,
        ships_more=base.ships_otherwise or new.ships_otherwise,
        weights=weights,
        buffer_changes=buffer_changes(base, new),
        execution=new.execution,
        base_execution=base.execution,
        kernel_times=times,
        requirement_changes=required,
    )
    return replace(module, regressed=True) if module.is_newly_broken else module


def _fault_of(entry: Entry) -> str | None:
    return entry.execution.status if entry.execution and entry.execution.is_broken else None


def _one_sided(
    base: Entry | None, new: Entry | None, failure: Problem | None, absent_side: str
) -> ModuleDiff:
    entry = base or new
    assert entry
    changes = {
        name: judge(name, samples if base else None, samples if new else None, {})
        for name, samples in gated_samples_of(entry).items()
    }
    kernels = None
    if entry.kernels is not None and not failure:
        sides = (entry.kernels, ()) if base else ((), entry.kernels)
        kernels = tuple(as_records(match_kernels(*sides)))
    status: Status = "failed" if failure else "removed" if base else "added"
    return ModuleDiff(
        entry.name,
        status,
        bool(failure and base) or is_broken(new.execution if new else None),
        base.name if base else None,
        changes,
        kernels,
        problem=f"failed in {absent_side}: {failure.message}" if failure else None,
        ships_more=entry.ships_otherwise,
        execution=new.execution if new else None,
        base_execution=base.execution if base else None,
    )


def _importance(module: ModuleDiff) -> tuple[bool, bool, int, float]:
    size = module.size
    change = abs(size.change or 0) if size else 0
    return (
        not module.is_newly_broken,
        not module.regressed,
        _STATUS_ORDER.index(module.status),
        -change,
    )
