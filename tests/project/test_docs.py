"""What the docs point at exists, and the tests are laid out as they say."""

import ast
import re

import pytest

from tests.support.data import ROOT
from tests.support.manual import PAGES

SOURCE = ROOT / "collect_stats"
PATH = r"(?:scripts|tests)/[\w/.-]+|\w[\w/]*(?:/|\.py|\.js)"


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_links_lead_to_a_file_and_a_heading_and_the_readme_lists_every_page():
    listed = set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
            if page.name == "README.md":
                listed.add(target)
    assert listed >= set(PAGES[1:])


def defines(file, dotted_name):
    node = ast.parse(file.read_text())
    for name in dotted_name.split("."):
        node = next((each for each in node.body if getattr(each, "name", None) == name), None)
        if node is None:
            return False
    return True


@pytest.mark.parametrize("page", ["tour.md", "development.md"])
def test_files_and_functions_that_a_page_names_exist(page):
    text = (ROOT / "docs" / page).read_text().replace("`file.py:name`", "")
    named = re.findall(rf"`({PATH})(?::([\w.]+))?`", text)
    assert len(named) > 20
    for path, name in named:
        found = [base / path for base in (SOURCE, ROOT, ROOT / "tests") if (base / path).exists()]
        assert found, path
        assert not name or defines(found[0], name), f"{path}:{name}"


def test_each_folder_of_the_source_is_in_the_layout_and_has_its_tests():
    def packages(folder):
        return {each.parent.name for each in folder.glob("*/__init__.py")}

    layout = re.findall(r"(?m)^\| `(\w+)/` \|", (ROOT / "docs" / "development.md").read_text())
    assert set(layout) == packages(SOURCE)
    assert packages(ROOT / "tests") == packages(SOURCE) | {"project", "support"}
