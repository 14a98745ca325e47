"""A diff's headline: what is broken, what happened to the total, and what regressed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.diff import Diff, MetricChange, ModuleDiff
from collect_stats.model.metrics import IN_READING_ORDER, LATENCY, SHIPPED_BYTES, percent_change
from collect_stats.model.outcomes import is_broken, run_outcomes
from collect_stats.model.quantities import Amount, plural, show, show_percent
from collect_stats.render.views.diff.metrics import is_unsure, telling_changes
from collect_stats.render.views.diff.profile_changes import time_sentence
from collect_stats.render.views.outcomes import broken_sentence, sentences, unrun_clauses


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
    if spilling := sum(module.began_to_spill for module in compared):
        clauses.append(f"{plural(spilling, 'kernel')} began to spill")
    if lacking := {each.metric for each in diff.unjudged if each.fails}:
        clauses.append(f"cannot be judged: {_titles(lacking)}")
    unsure = {k for m in compared for k, change in telling_changes(m).items() if is_unsure(change)}
    if unsure:
        clauses.append(f"too noisy to judge: {_titles(unsure)}")
    clauses += [*_other_outputs(compared), *unrun_clauses(diff.outcomes)]
    working = [module for module in compared if not module.is_broken]
    return sentences(
        "Parameters cannot be loaded" if diff.failures else "",
        *_broken_sentences(diff.modules, label),
        _runtime_sentence(compared),
        time_sentence(working, label),
        "; ".join(clauses),
    )


def _broken_sentences(modules: Sequence[ModuleDiff], label: Callable[[str], str]) -> Iterator[str]:
    """What is broken now, and then what was so in the baseline."""
    yield broken_sentence(run_outcomes((m.name, m.execution) for m in modules), label)
    broken = [module for module in modules if module.is_broken]
    if still := sum(not module.is_newly_broken for module in broken):
        which = f" for {still:,} of them" if len(broken) > 1 else ""
        yield f"The baseline was already broken{which}"
    others = [
        m for m in modules if m.status != "removed" and (m.is_newly_broken or not m.is_broken)
    ]
    before = run_outcomes((m.name, m.base_execution) for m in others if is_broken(m.base_execution))
    if before:
        yield f"In the baseline, {broken_sentence(before, label)}"


def _runtime_sentence(modules: Sequence[ModuleDiff]) -> str:
    raised = [[c for c in m.requirement_changes if c.base is not None] for m in modules]
    steps = dict.fromkeys(f"{c.name} {c.base} to {c.new}" for own in raised for c in own)
    if not steps:
        return ""
    count = sum(map(bool, raised))
    which = f" for {plural(count, 'module')}" if count < len(modules) else ""
    return f"The deployed runtime must change too{which} ({', '.join(steps)})"


def _other_outputs(modules: Sequence[ModuleDiff]) -> Iterator[str]:
    """Tells of outputs that differ from the baseline's without a verdict."""
    ran = (m.execution for m in modules if m.execution and m.execution.status == "ok")
    unjudged = [each for each in ran if each.reference == "baseline" and each.tolerance is None]
    if errors := [each.max_error for each in unjudged if each.max_error]:
        yield f"outputs differ from the baseline's by {show(max(errors), 'ratio')}"
    if any(each.max_error is None for each in unjudged):
        yield "outputs cannot be compared with the baseline's"


def _total_and_verdict(diff: Diff, label: Callable[[str], str]) -> str:
    """The change in size and speed of the modules that work, and the regressions of all."""
    compared = [module for module in diff.compared if not module.is_broken]
    regressions = _regressions(diff.compared)
    if not compared:
        return regressions or "No gain counts in a broken module"
    sizes = [size for module in compared if (size := module.size) and size.change is not None]
    before, after = sum(size.base or 0 for size in sizes), sum(size.new or 0 for size in sizes)
    is_whole = len(compared) == len(diff.compared)
    if is_whole and all(m.size is m.metrics.get(SHIPPED_BYTES.key) for m in compared):
        before, after = before - diff.shared_bytes[0], after - diff.shared_bytes[1]
    if len(compared) == 1:
        subject = f"{label(compared[0].name)} is"
    elif not is_whole:
        subject = f"The other {len(compared):,} modules are"
    elif len(compared) == len(diff.modules):
        subject = f"The {len(compared):,} modules together are"
    else:
        subject = f"The {len(compared):,} modules on both sides are"
    total = f"{subject} {_growth(before, after)}{_what_is_counted(compared)}"
    if len(sizes) < len(compared):
        total = f"{subject} of unknown size"
    if slower := _speed(compared, "regressed", label):
        return f"{total}, {'and' if after > before else 'but'} {slower}; {regressions}"
    if faster := _speed(compared, "improved", label):
        total += f", {'but' if after > before else 'and'} {faster}"
        return f"{total}; {regressions}" if regressions else total
    if not regressions:
        is_marred = not is_whole or (diff.replaced and diff.replaced.regressed)
        return total if is_marred else f"{total}, and no metric regressed"
    return f"{total}, {'and' if after > before else 'but'} {regressions}"


def _speed(modules: Sequence[ModuleDiff], verdict: str, label: Callable[[str], str]) -> str:
    """The largest change in latency that has this verdict."""
    changes = [
        (m, c) for m in modules if (c := m.metrics.get(LATENCY.key)) and c.verdict == verdict
    ]
    if not changes:
        return ""
    module, most = max(changes, key=lambda each: _factor(each[1]))
    word, factor = "slower" if verdict == "regressed" else "faster", _factor(most)
    amount = f"{factor:.1f} times" if factor >= 2 else show_percent(most.percent).lstrip("+-")
    text = f"{amount} {word} ({show(most.base, 'us')} to {show(most.new, 'us')})"
    if len(modules) == 1:
        return text
    others = f" and {len(changes) - 1:,} more {word} too" if changes[1:] else ""
    return f"{label(module.name)} is {text}{others}"


def _factor(change: MetricChange) -> float:
    low, high = sorted([change.base or 1, change.new or 1])
    return high / low


def _what_is_counted(modules: Sequence[ModuleDiff]) -> str:
    shipping = [module for module in modules if module.ships_more]
    if any(module.size is not module.metrics.get(SHIPPED_BYTES.key) for module in shipping):
        return ", not counting all that ships with it"
    return " as shipped" if shipping else ""


def _growth(before: Amount, after: Amount) -> str:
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
    count = sum(any(c.verdict == "regressed" for c in m.metrics.values()) for m in modules)
    where = f" in {count:,} of them" if len(modules) > 1 else ""
    return f"{plural(len(keys), 'metric')} regressed{where}: {_titles(keys)}"


def _titles(keys: set[str]) -> str:
    return ", ".join(metric.title for metric in IN_READING_ORDER if metric.key in keys)
