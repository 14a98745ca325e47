"""The search, on made-up landscapes whose best point is known."""

import math
import random

import pytest

from collect_stats.model.trials import Trial
from collect_stats.trials.records import front_of
from collect_stats.trials.search import BROKEN, Score, Search


def searched(score_of, counts=(1,) * 30, *, margin=0.0, is_patient=False, seed=0):
    """The best point's tunables, and how many points had been scored when it was first seen."""
    seen = []

    def evaluate(points, best):
        assert len(points) <= 2
        seen.extend(points)
        return [score_of(dict(each)) for each in points]

    search = Search(counts, evaluate, width=2, margin=margin, seed=seed)
    search.run(is_patient=is_patient)
    assert len(seen) == len(set(seen))
    return dict(search.best), seen.index(search.best)


def product(factors):
    """A score that each key of `factors`, a tuple of tunables, multiplies when all are chosen."""
    return lambda on: Score(0, math.prod(f for key, f in factors.items() if on.keys() >= {*key}))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("alone", [1, 1.6])
def test_a_pair_that_only_helps_together_is_found_without_trying_every_pair(seed, alone):
    first, second, *harmful = random.Random(seed).sample(range(30), 7)
    factors = {(first,): alone, (first, second): 0.1} | {(each,): 1.3 for each in harmful}
    best, tried = searched(product(factors))
    assert best.keys() == {first, second}
    assert tried < 60  # Of 435 pairs.


def test_a_pair_is_found_beside_flags_that_break_each_other():
    score = product({(3,): 2, (3, 20): 0.1})
    best, _ = searched(lambda on: BROKEN if 7 in on or on.keys() >= {1, 28} else score(on))
    assert best.keys() == {3, 20}


def test_two_harmful_flags_that_help_together_are_found_with_patience():
    best, _ = searched(product({(2,): 2, (5,): 2, (2, 5): 0.1}), (1,) * 8, is_patient=True)
    assert best.keys() == {2, 5}


def test_two_harmful_flags_that_help_together_are_found_soon_past_a_small_gain_that_spoils_them():
    factors = {(2,): 1.6, (5,): 9, (2, 5): 0.04, (1,): 0.94, (1, 2, 5): 2, (8,): 1.3}
    best, tried = searched(product(factors), (2,) * 12, margin=0.03)
    assert best.keys() == {2, 5}
    assert tried < 20


def test_a_flag_that_a_later_one_makes_harmful_is_undone():
    best, _ = searched(product({(0,): 0.9, (9,): 0.5, (0, 9): 1.5}))
    assert best.keys() == {9}


def test_the_best_of_a_tunables_choices_is_taken():
    best, _ = searched(lambda on: Score(0, {0: 0.9, 1: 0.5, 2: 0.7, None: 1}[on.get(1)]), (1, 3))
    assert best == {1: 1}


def test_a_gain_that_breaks_a_budget_is_kept_only_with_what_mends_it():
    def score(on):
        return Score(0.3 if 4 in on and 11 not in on else 0, 0.5 if 4 in on else 1)

    assert searched(score)[0].keys() == {4, 11}
    assert searched(lambda on: score(on.keys() - {11}))[0] == {}


def test_budgets_are_approached_step_by_step():
    best, _ = searched(lambda on: Score(max(3 - len(on.keys() & {1, 2, 3}), 0), 1 + len(on)))
    assert best.keys() == {1, 2, 3}


def test_the_sampler_finds_three_flags_that_only_help_together_and_prints_nothing(capfd):
    factors = {(1,): 1.1, (3,): 1.1, (4,): 1.1, (1, 3, 4): 0.1}
    assert searched(product(factors), (1,) * 6, is_patient=True)[0].keys() == {1, 3, 4}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("factor", "flags"), [(0.95, 0), (0.5, 8)])
def test_a_set_that_there_is_no_time_to_halve_is_kept_only_for_a_large_gain(factor, flags):
    def evaluate(points, best):
        if any(len(each) == 4 for each in points):
            raise TimeoutError
        return [product({(1, 2): factor})(dict(each)) for each in points]

    search = Search((1,) * 8, evaluate, width=2, margin=0, seed=0)
    with pytest.raises(TimeoutError):
        search.run(is_patient=False)
    assert len(search.best) == flags


def test_a_gain_within_the_margin_is_noise():
    assert searched(product({(1,): 0.98, (2,): 0.9}), margin=0.03)[0].keys() == {2}


def test_a_space_without_choices_or_gains_ends():
    assert searched(product({}), (), is_patient=True)[0] == {}
    assert searched(product({}), (1, 2, 1), is_patient=True)[0] == {}


def test_the_front_is_what_nothing_beats_and_noise_does_not_displace_the_best():
    def trial(name, size, latency, status="ok"):
        metrics = {"shipped_bytes": size, "latency_us": latency}
        return Trial("m", "t", None, (name,), status, None, metrics, name)

    def front(*trials, best=None):
        return {each.name for each in front_of(trials, ["shipped_bytes", "latency_us"], best)}

    best, small, beaten = trial("best", 1000, 100), trial("small", 500, 300), trial("b", 1000, 400)
    lucky, broken = trial("lucky", 1000, 98), trial("broken", 1, 1, "wrong")
    assert front(best, small, beaten, broken, lucky) == {"lucky", "small"}
    assert front(best, small, beaten, broken, lucky, best=best) == {"best", "small"}
    assert front(best, trial("smaller", 900, 100), best=best) == {"smaller"}
