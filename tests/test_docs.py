"""The manual agrees with the code."""

import re

import pytest
from reference import reference

from support import ROOT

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
