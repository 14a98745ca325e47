"""Saved results of `compare` and `tune`: whole ones, damaged ones, and their words."""

import json
import random
import shlex
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import asdict, replace

import collect_stats as cs
from collect_stats.errors import FileError
from collect_stats.render.views.trials.view import TrialsView
from tests.support import trials
from tests.support.commands import cli
from tests.support.files import write
from tests.support.trials import LATENCY, PIPELINE, TILING

MAKERS = [trials.compared, trials.tuned, trials.swept]


def result_of(found):
    return cs.TrialsResult(**asdict(found))


@pytest.mark.parametrize("make", MAKERS)
def test_a_saved_result_gives_the_same_page(make):
    result = result_of(make())
    result.save("first.html")
    result.save("saved.json")
    cli("render", "saved.json", "-o", "again.html")
    assert Path("again.html").read_bytes() == Path("first.html").read_bytes()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d["tuning"].update(minimize="speed"), "there is no metric 'speed'"),
        (lambda d: d["trials"][4]["causes"][0].update(metric="x"), "there is no metric 'x'"),
        (lambda d: d["trials"].pop(1), "`best` has 'try 1', but `trials` lacks it or differs"),
        (lambda d: d["trials"][4]["metrics"].update(cpu_ms=-1), "cpu_ms of 'try 4' is negative"),
        (lambda d: d["trials"][4]["metrics"].update(cpu_ms=10**400), "is too large"),
        (lambda d: d["trials"][4].update(status="fine"), "$.trials[4].status"),
    ],
)
def test_a_hand_edit_that_does_not_fit_is_named(edit, cause):
    data = json.loads(msgspec.json.encode(trials.tuned()))
    edit(data)
    write("edited.json", json.dumps(data))
    error = " ".join(cli("render", "edited.json", "-o", "page.html", code=3).err.split())
    assert "edited.json" in error
    assert cause in error


def test_a_wrong_variant_with_a_huge_error_is_no_damage():
    first, other, *_ = trials.variants()
    wrong = replace(other, status="wrong", reason="it differs", metrics={"max_error": 3e38})
    result_of(replace(trials.compared(), trials=(first, wrong))).save("saved.json")
    assert cs.load_result("saved.json").trials[1] == wrong


def places_in(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places_in(value)


@pytest.mark.parametrize("make", MAKERS)
def test_any_one_edit_is_refused_or_can_be_shown(make):
    chance, saved, outcomes = random.Random(0), msgspec.json.encode(make()), set()
    for _ in range(150):
        data = json.loads(saved)
        holder, key = chance.choice([*places_in(data)])
        alike = {str: ["", "x"], list: [[]], dict: [{}]}.get(type(holder[key]), [0, -1, 1e308])
        holder[key] = chance.choice([None, "gone", 10**400, *alike * 3])
        if holder[key] == "gone":
            del holder[key]
        write("edited.json", json.dumps(data))
        try:
            view = TrialsView(cs.load_result("edited.json"))
        except FileError:
            outcomes.add("refused")
            continue
        assert view.page().document.headline
        assert all(list(each) for each in view.tables().values())
        outcomes.add("shown")
    assert outcomes == {"refused", "shown"}


def test_a_notebook_shows_flags_on_a_line_of_their_own():
    result = result_of(trials.tuned())
    flags = shlex.join([TILING, PIPELINE]).replace("'", "&#x27;")
    assert f"<div>{flags}</div><div>keeps the budgets</div>" in result._repr_html_()
    assert repr(result).startswith("<TrialsResult: The best build is 3.0 times quicker")


def test_of_two_that_are_quicker_within_noise_the_earlier_is_named():
    first = trials.trial("3.5.0", (), 1000, 1000, 1000)
    later = []
    for name, latency in (("3.6.0", 790), ("3.7.0", 786)):
        made = trials.trial(name, (), 1000, 1000, latency, first, compiler=name)
        change = replace(made.changes[LATENCY], interval_percent=(-25, -18))
        later.append(replace(made, changes={LATENCY: change}))
    view = TrialsView(replace(trials.compared(), trials=(first, *later)))
    assert view.document(False).notes == ["3.6.0 is 21% quicker than 3.5.0."]
