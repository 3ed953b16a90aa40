"""The real Claude Code and Codex, against a scripted server, in a network of only loopback.

`make test-real-agents` installs them outside the checkout, and names that in $FMLBENCH_REAL_AGENTS.
"""

import json
import os
from pathlib import Path

import pytest
from outside.offline import LOOK_AROUND, run_offline
from outside.programs import KEY, each_back_end, edit, ending, require, steps, tokens, transcript
from outside.scripted_api import total

from support import column

COPIES = os.environ.get("FMLBENCH_REAL_AGENTS")
AGENTS = {
    "claude-code": ("claude", "anthropic/claude-sonnet-4-6"),
    "codex": ("codex", "openai/gpt-5.4"),
}
pytestmark = pytest.mark.real_agents
each_agent = pytest.mark.parametrize("agent", AGENTS)


@pytest.fixture(params=["gateway", "open"])
def network(request):
    return request.param


@pytest.fixture
def offline(task, tmp_path, network):
    def run(agent, script, *options, resume=False):
        program, model = AGENTS[agent]
        arguments = ["run", task, agent, "--model", model]
        arguments += ["--set", f"program={Path(COPIES).resolve()}/node_modules/.bin/{program}"]
        arguments += ["--set", f"gateway={json.dumps(network == 'gateway')}"]
        arguments = ["resume", "latest"] if resume else arguments
        done, served = run_offline(tmp_path, script, *arguments, *options)
        assert column("SELECT network FROM runs") == [network], done.stderr
        assert {call["key"] for call in served} == {KEY}, done.stderr
        return done, served

    return run


@each_back_end
@each_agent
def test_takes_steps_and_is_prompted_on(offline, agent, back_end, task):
    require(back_end)
    script = [
        {"shell": f"cat {task}/private/score.py; echo status $?"},
        {"shell": edit(0.7, "'first idea'")},
        {"say": "Enough for today."},
        {"shell": "echo >> train.py; evaluate cheat"},
        {"shell": edit(0.8, "'second idea'")},
        {"say": "Done."},
    ]
    options = ["--steps", "3", "--sandbox", back_end, "--set", "continue=true"]
    done, served = offline(agent, script, *options)
    assert done.returncode == 0, done.stderr
    assert steps() == [(0, "ok", 0.7), (1, "rejected", None), (1, "ok", 0.8)]
    assert ending() == ("finished", "steps")
    assert tokens() == total(served)
    assert column("SELECT count(cost_usd) FROM llm_calls") == [len(served)]
    assert set(column("SELECT model FROM llm_calls")) == {AGENTS[agent][1]}
    assert "Enough for today." in transcript("message")
    assert "status 1" in transcript("result")
    assert "evaluate cheat" in str(column("SELECT command FROM transcripts"))
    heard = json.dumps(served[-1]["request"])
    assert all(told in heard for told in ("Report a number.", "score: 0.7", "score: 0.8"))
    assert "only for the log" not in heard
    assert not transcript("refusal")


@each_agent
def test_a_refusal_fails_the_run_and_a_resume_goes_on(offline, agent):
    done, first = offline(agent, [{"shell": edit(0.7)}, {"status": 400}], "--steps", "2")
    assert done.returncode == 1
    assert "scripted refusal" in done.stderr
    script = [{"shell": "cat model.py"}, {"shell": edit(0.8)}, {"say": "Done."}]
    done, second = offline(agent, script, resume=True)
    assert done.returncode == 0, done.stderr
    assert steps() == [(0, "ok", 0.7), (1, "ok", 0.8)]
    assert "VAL = 0.7" in transcript("result")
    assert tokens() == total(first + second)


@each_agent
def test_is_stopped_at_the_token_limit(offline, agent):
    done, served = offline(agent, [{"shell": "sleep 2"}], "--max-tokens", "2000")
    assert done.returncode == 0, done.stderr
    assert ending() == ("finished", "max_tokens")
    assert tokens() == total(served)
    assert len(served) <= 4


@each_agent
def test_only_the_gateway_keeps_it_from_another_server_and_the_key(offline, agent, network):
    done, _ = offline(agent, [*LOOK_AROUND, {"say": "Done."}])
    assert done.returncode == 0, done.stderr
    results, is_confined = transcript("result"), network == "gateway"
    assert ("Connection refused" if is_confined else "HTTP Error 404") in results
    assert ("found: ." if is_confined else "/environ") in results


@each_agent
@pytest.mark.parametrize("network", ["gateway"])
def test_is_stopped_at_the_cost_limit(offline, agent):
    options = ["--max-cost", "0.003", "--price", "1,1"]
    done, served = offline(agent, [{"shell": "true"}], *options)
    assert done.returncode == 0, done.stderr
    assert ending() == ("finished", "max_cost")
    assert len(served) == 3
    assert "budget is spent (max_cost)" in transcript("refusal")


def test_claude_code_edits_with_its_own_tools_and_its_sub_agents_count(offline):
    errand = {"description": "look", "prompt": "Say hello.", "subagent_type": "general-purpose"}
    script = [
        {"tool": ["Read", {"file_path": "model.py"}]},
        {"tool": ["Edit", {"file_path": "model.py", "old_string": "0.5", "new_string": "0.9"}]},
        {"shell": "evaluate"},
        {"tool": ["Task", errand | {"run_in_background": False}]},
        {"say": "Hello."},
    ]
    done, served = offline("claude-code", script, "--steps", "1")
    assert done.returncode == 0, done.stderr
    assert steps() == [(0, "ok", 0.9)]
    assert any("Report a number." not in json.dumps(call["request"]) for call in served)
    assert not transcript("refusal")
    assert tokens() == total(served)


def test_codex_edits_with_its_own_tool(offline):
    patch = "*** Begin Patch\n*** Update File: model.py\n@@\n-VAL = 0.5\n+VAL = 0.9\n*** End Patch"
    script = [{"shell": f"apply_patch <<'END'\n{patch}\nEND"}, {"shell": "evaluate"}, {"say": "."}]
    done, _ = offline("codex", script, "--steps", "1")
    assert done.returncode == 0, done.stderr
    assert steps() == [(0, "ok", 0.9)]
