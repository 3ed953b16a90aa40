"""A built-in agent that behaves otherwise must have another REVISION.

`revisions.json` has, for each revision, digests of what the agent sent and proposed in one scripted
run. Never change an entry: raise the revision, and add the entry that the failure prints.
"""

import json
import re
import zlib
from pathlib import Path

import pytest
from outside.programs import KEY, stand_in

import fmlbench
from fmlbench.agents import proposer
from fmlbench.agents.loading.registry import find_agent, registered_agents
from fmlbench.digests import digest

from model_server import ModelServer, asks_for_an_edit, scoring, shell_task, steps_of_latest
from support import rows, write_files

GOLDEN = json.loads((Path(__file__).parent / "revisions.json").read_text())
STEPS = 24
OF_THIS_MACHINE = re.compile(r"(?<=The baseline took )[\d.,]+|(?<=Your code gets )[^\\]+")
# Small enough that a short run reaches every phase of the search.
PARAMETERS = {
    "adaptive-search": {"window": 4, "min_slope": 1},
    "ai-scientist": {"max_runs": 2},
    "fm-agent": {"cold_start": 4},
    "openevolve": {"migration_interval": 1},
}
OUTSIDE = {
    "claude-code": ("claude", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
    "codex": ("codex", "OPENAI_API_KEY", "openai/gpt-5"),
    "weco": ("weco", "WECO_API_KEY", "openai/gpt-5"),
    "mini-swe-agent": ("mini", "OPENAI_API_KEY", "openai/gpt-5.4"),
    "command": (None, "UNUSED_KEY", "a-model"),
}
SHELL_STEPS = [
    "echo VAL=0.7 > model.py; evaluate higher",
    "evaluate again; evaluate --restore 0; echo >> train.sh; evaluate --brief protected",
    "echo RISK=0.9 > model.py; echo > notes.txt; evaluate --parent 0 risky",
]


def answer(prompt):
    """Depends on the prompt alone: a score, a crash, a reply with no edit, or some words."""
    number = zlib.crc32(prompt.encode())
    if not asks_for_an_edit(prompt):
        return f"Thought {number % 1000}."
    if number % 7 == 0:
        return "No edit comes to mind."
    return scoring(None if number % 7 in (1, 2) else number % 90 / 100, number % 1000)


def searched(task, search, **options):
    with fmlbench.open_lab(task, steps=STEPS, sandbox="none", **options) as lab:
        search(lab)
    return steps_of_latest()


def behaviour_of(search, folder, params, uses_model=True):
    higher, lower = (shell_task(folder / goal, goal) for goal in ("max", "min"))
    seen = {"without a model": searched(higher, search, params=params, model="mutator")}
    if uses_model:
        with ModelServer() as server:
            server.answer = answer
            at_server = {"model": "local-model", "base_url": server.url}
            seen["proposals"] = searched(lower, search, params=params, **at_server)
        seen["prompts"] = OF_THIS_MACHINE.sub("", json.dumps(server.requests))
    return seen


def check(name, revision, behaviour):
    found = {part: digest(value)[:16] for part, value in behaviour.items()}
    assert GOLDEN.get(name, {}).get(str(revision)) == found, (
        f"{name} does not behave as revision {revision} is on record to. Raise its REVISION, and "
        f"add this to revisions.json under the new one: {json.dumps(found)}"
    )


@pytest.mark.parametrize("name", [name for name in registered_agents() if name not in OUTSIDE])
def test_a_strategy_behaves_as_its_revision_did(name, tmp_path):
    agent = find_agent(name)
    params = agent.resolve_params(PARAMETERS.get(name, {}))
    behaviour = behaviour_of(agent.search, tmp_path, params, agent.uses_model)
    check(name, agent.identity.revision, behaviour | {"defaults": dict(agent.defaults)})


def test_the_mutator_edits_as_it_did_in_every_revision():
    strategies = [each.values() for each in GOLDEN.values() if "without a model" in each["1"]]
    assert max(map(len, strategies)) > 1
    assert all(len({each["without a model"] for each in records}) == 1 for records in strategies)


def test_the_proposer_behaves_as_its_revision_did(tmp_path):
    def search(lab):
        writer = proposer.Proposer(lab, review=True)
        while lab.steps_left:
            parent = lab.rng.choice([lab.baseline, *lab.steps])
            writer.edit(parent, "Improve it.", history=lab.steps)

    templates = sorted((Path(proposer.__file__).parent / "prompts").glob("*.md"))
    behaviour = behaviour_of(search, tmp_path, {"prompt_chars": 8000})
    behaviour["templates"] = {path.name: path.read_text() for path in templates}
    check("proposer", proposer.REVISION, behaviour)


@pytest.mark.parametrize("name", OUTSIDE)
def test_an_outside_agent_is_started_and_answered_as_its_revision_was(
    name, tmp_path, cli, monkeypatch
):
    program, key, model = OUTSIDE[name]
    monkeypatch.setenv(key, KEY)
    monkeypatch.setenv("FMLBENCH_MODEL_CHECK", "0")  # no stand-in calls its model
    monkeypatch.setenv("SCRIPT", json.dumps([{"shell": line} for line in SHELL_STEPS]))
    if program:
        setting = f"program={stand_in(tmp_path, program)}"
    else:
        write_files(tmp_path, {"bin/agent.sh": "\n".join([*SHELL_STEPS, "true"])})
        setting = f"run=/bin/sh {tmp_path}/bin/agent.sh"
    task = shell_task(tmp_path / "toy")
    if name == "weco":  # its stand-in writes Python
        write_files(task, {"repo/train.sh": 'echo 0.6 > "$FMLBENCH_OUT/val"'})
    options = ["--set", setting, "--set", "env=SCRIPT", "--steps", 3, "--sandbox", "none"]
    ran = cli("run", task, name, "--model", model, *options)
    assert ran.status == 0, ran.err

    def said(*kinds):
        entries = [row for row in rows("FROM transcripts ORDER BY seq") if row["kind"] in kinds]
        text = "".join(f"{row['command'] or ''}{row['text'] or ''}" for row in entries)
        return "".join(text.replace(str(tmp_path), "").split())  # however it came in chunks

    agent = find_agent(name)
    behaviour = {
        "prompts": said("prompt"),
        "answers": said("result", "output"),
        "proposals": steps_of_latest(),
        "defaults": agent.resolve_params({}),
    }
    check(name, agent.identity.revision, behaviour)
