"""A program written against a release keeps working. `interface.json` may only gain entries."""

import json
from pathlib import Path

import pytest
from released import offered

from fmlbench import open_lab
from fmlbench.agents.proposer import Proposer

from support import model

RELEASED = json.loads((Path(__file__).parent / "interface.json").read_text())


def accepts_every_call_of(old, new):
    """Whether the parameters `new` take, with the same meaning, whatever `old` took."""
    by_place = [each for each in old if each[1].startswith("POSITIONAL")]
    added = [each for each in new if each not in old]
    return (
        new[: len(by_place)] == by_place
        and all(each in new for each in old)
        and all(len(each) == 3 or each[1].startswith("VAR") for each in added)
    )


@pytest.mark.parametrize("path", RELEASED["python"])
def test_a_python_name_takes_the_calls_that_it_took(path):
    old, new = RELEASED["python"][path], offered.python_name(path)
    for name, parameters in old.get("calls", {}).items():
        assert accepts_every_call_of(parameters, new["calls"][name]), name
    for part in ("attributes", "bases"):
        assert set(old.get(part, ())) <= set(new.get(part, ()))


def test_what_an_agent_is_handed_keeps_its_attributes(task):
    with open_lab(task, model="mutator", sandbox="none") as lab:
        proposer = Proposer(lab)
        handed = {
            "lab": lab,
            "lab.task": lab.task,
            "step": lab.step(model(0.6)),
            "proposer": proposer,
            "proposal": proposer.propose("edit", lab.baseline),
        }
    for name, attributes in RELEASED["instances"].items():
        assert set(attributes) <= set(dir(handed[name])), name


def test_commands_keep_their_arguments_defaults_and_choices():
    now = offered.command_line()
    for name, old in RELEASED["command line"].items():
        assert old["default"] in ("required", now[name]["default"]), name
        assert set(old["choices"]) <= set(now[name]["choices"]), name
    commands = {
        name.partition(" -")[0].partition(" argument")[0] for name in RELEASED["command line"]
    }
    for name in now.keys() - RELEASED["command line"].keys():
        if name.partition(" -")[0].partition(" argument")[0] in commands:
            assert now[name]["default"] != "required", name


@pytest.mark.parametrize("place", RELEASED["settings"])
def test_keys_and_parameters_keep_their_defaults(place):
    old, new = RELEASED["settings"][place], offered.settings()[place]
    for key, default in old.items():
        assert default in ("required", new[key]), key
    tables = {key.rpartition(".")[0] for key in old}
    for key in new.keys() - old.keys():
        assert new[key] != "required" or key.rpartition(".")[0] not in tables, key
