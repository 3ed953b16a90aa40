"""The models that the shipped studies and the manual name."""

import re
import tomllib

import pytest

from fmlbench.llm.prices import Pricing

from support import ROOT

STUDIES = sorted((ROOT / "fmlbench/scheduler/studies").glob("*.toml"))
RETIRED = {"openai/gpt-5", "gemini/gemini-2.5-pro", "anthropic/claude-opus-4-1"}
MODEL = re.compile(r"(?<![/\w])(?:openai/gpt-\d|anthropic/claude-|gemini/gemini-)[\w.-]*(?<!\.)")


def test_every_example_names_a_current_model_with_a_price():
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.name != "upgrading.md"]
    files = [*STUDIES, *pages, ROOT / "README.md"]
    named = {name for file in files for name in MODEL.findall(file.read_text())}
    assert "openai/gpt-5.4" in named
    assert not named & RETIRED
    assert [name for name in named if not Pricing(name).knows_the_price] == []


@pytest.mark.parametrize("agent", ["weco", "claude-code"])
def test_the_outside_agents_of_a_study_are_behind_the_gateway(agent):
    entries = [
        each for file in STUDIES for each in tomllib.loads(file.read_text()).get("entry", [])
    ]
    assert {each["set"]["gateway"] for each in entries if each["agent"] == agent} == {True}
