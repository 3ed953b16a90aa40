"""The manual agrees with the code."""

import json
import re

import pytest
from reference import reference

from fmlbench.task.loading import find_task

from support import ROOT, built_in_names

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_api_reference_is_that_of_the_docstrings():
    assert (ROOT / "docs" / "reference.md").read_text() == reference(), "run `make reference`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert len(links) > 50
    assert [(to, at) for to, at in links if not to.exists() or (at and at not in anchors(to))] == []


@pytest.mark.parametrize("page", ["life-of-a-step.md", "development.md"])
def test_the_files_that_a_guide_to_the_code_names_exist(page):
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", (ROOT / "docs" / page).read_text())
    assert len(paths) > 15
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "fmlbench" / p).exists())] == []


def test_the_table_of_tasks_has_each_ones_spread_and_best_known_score():
    page = (ROOT / "docs/tasks.md").read_text()
    spreads = json.loads((ROOT / "tests/tasks/spreads.json").read_text())
    found = re.findall(r"^\| `(\S+)` \|.* ± (\S+) \| \S+ \| (\S+) \|", page, re.MULTILINE)
    expected = {
        name: (spreads[name]["test"], find_task(name).spec.profiles["small"].best_known)
        for name in built_in_names()
    }
    assert {name: (spread, best) for name, spread, best in found if name in expected} == {
        name: (f"{spread:.3f}", f"{best:.3f}") for name, (spread, best) in expected.items()
    }
