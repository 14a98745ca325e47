"""A diff in one sentence: what happened to the total, and which metrics regressed."""

from collections import Counter
from collections.abc import Callable, Sequence

from collect_stats.model.diff import Diff, ModuleDiff
from collect_stats.model.metrics import IN_READING_ORDER, SHIPPED_BYTES, percent_change
from collect_stats.model.quantities import plural, show, show_percent
from collect_stats.render.views.diff.metrics import is_unsure, telling_changes
from collect_stats.render.views.diff.profile_changes import time_sentence


def headline(diff: Diff, label: Callable[[str], str]) -> str:
    compared = diff.compared
    clauses = [_total_and_verdict(diff, label) if compared else "Nothing was compared"]
    counts: Counter[str] = Counter(module.status for module in diff.modules)
    if removed := counts["removed"]:
        known = sum(module.base_name is not None for module in diff.modules)
        gone = f"{removed:,} of {plural(known, 'module')} {'is' if removed == 1 else 'are'} gone"
        clauses = [f"{gone}. {clauses[0]}"]
    if others := [s for s in ("failed", "added") if counts[s]]:
        clauses.append(", ".join(f"{plural(counts[s], 'module')} {s}" for s in others))
    if diff.replaced and diff.replaced.regressed:
        clauses.append(f"from the removed to the added, {_regressions([diff.replaced])}")
    if diff.failures:
        clauses.append("parameters cannot be loaded")
    if spilling := sum(module.began_to_spill for module in compared):
        clauses.append(f"{plural(spilling, 'kernel')} began to spill")
    if lacking := {each.metric for each in diff.unjudged if each.fails}:
        clauses.append(f"cannot be judged: {_titles(lacking)}")
    unsure = {k for m in compared for k, change in telling_changes(m).items() if is_unsure(change)}
    if unsure:
        clauses.append(f"too noisy to judge: {_titles(unsure)}")
    return ". ".join(filter(None, [time_sentence(compared, label), "; ".join(clauses)]))


def _total_and_verdict(diff: Diff, label: Callable[[str], str]) -> str:
    compared = diff.compared
    sizes = [size for module in compared if (size := module.size) and size.change is not None]
    before, after = sum(size.base or 0 for size in sizes), sum(size.new or 0 for size in sizes)
    if all(module.size is module.metrics.get(SHIPPED_BYTES.key) for module in compared):
        before, after = before - diff.shared_bytes[0], after - diff.shared_bytes[1]
    if len(compared) == 1:
        subject = f"{label(compared[0].name)} is"
    elif len(compared) == len(diff.modules):
        subject = f"The {len(compared):,} modules together are"
    else:
        subject = f"The {len(compared):,} modules on both sides are"
    total = f"{subject} {_growth(before, after)}{_what_is_counted(compared)}"
    if len(sizes) < len(compared):
        total = f"{subject} of unknown size"
    regressions = _regressions(compared)
    if not regressions:
        sum_regressed = diff.replaced and diff.replaced.regressed
        return total if sum_regressed else f"{total}, and no metric regressed"
    return f"{total}, {'and' if after > before else 'but'} {regressions}"


def _what_is_counted(modules: Sequence[ModuleDiff]) -> str:
    shipping = [module for module in modules if module.ships_more]
    if any(module.size is not module.metrics.get(SHIPPED_BYTES.key) for module in shipping):
        return ", not counting all that ships with it"
    return " as shipped" if shipping else ""


def _growth(before: int, after: int) -> str:
    if before == after:
        return f"unchanged in size ({show(after)})"
    word = "larger" if after > before else "smaller"
    percent = percent_change(before, after)
    if percent is None or abs(percent) < 0.1 or show(before) == show(after):
        return f"{show(abs(after - before))} {word} (now {show(after)})"
    return f"{show_percent(percent)[1:]} {word} ({show(before)} to {show(after)})"


def _regressions(modules: Sequence[ModuleDiff]) -> str:
    keys = {
        key
        for module in modules
        for key, change in telling_changes(module).items()
        if change.verdict == "regressed"
    }
    if not keys:
        return ""
    where = f" in {sum(m.regressed for m in modules):,} of them" if len(modules) > 1 else ""
    return f"{plural(len(keys), 'metric')} regressed{where}: {_titles(keys)}"


def _titles(keys: set[str]) -> str:
    return ", ".join(metric.title for metric in IN_READING_ORDER if metric.key in keys)
