"""The real Claude Code and Codex, against a scripted server, in a network of only loopback.

npm install --prefix DIR @anthropic-ai/claude-code @openai/codex
FMLBENCH_REAL_AGENTS=DIR pytest tests/outside/test_real_programs.py
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from outside.programs import KEY, each_back_end, edit, ending, require, steps, tokens, transcript
from outside.scripted_api import PORT

from support import FMLBENCH, ROOT, column

COPIES = os.environ.get("FMLBENCH_REAL_AGENTS")
AGENTS = {
    "claude-code": ("claude", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
    "codex": ("codex", "OPENAI_API_KEY", "openai/gpt-5"),
}
pytestmark = pytest.mark.real_agents
each_agent = pytest.mark.parametrize("agent", AGENTS)


@pytest.fixture
def offline(task, tmp_path):
    """Runs fmlbench, and returns how it ended and the calls that the server answered."""

    def run(agent, script, *options, resume=False):
        program, key, model = AGENTS[agent]
        (tmp_path / "script.json").write_text(json.dumps(script))
        tools = [os.path.dirname(shutil.which(name)) for name in ("node", "ip", "unshare", "git")]
        variables = {name: os.environ[name] for name in ("FMLBENCH_STORE", "FMLBENCH_CACHE")}
        variables |= {key: KEY, "HOME": str(tmp_path / "home"), "PYTHONPATH": str(ROOT)}
        variables["PATH"] = os.pathsep.join([*tools, os.defpath])
        arguments = ["run", task, agent, "--model", model]
        arguments += ["--set", f"program={Path(COPIES).resolve()}/node_modules/.bin/{program}"]
        url = f"http://127.0.0.1:{PORT}/v1"
        variables |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": url}
        server = [sys.executable, Path(__file__).with_name("scripted_api.py"), tmp_path]
        command = [*FMLBENCH, *(["resume", "latest"] if resume else arguments), *options]
        done = subprocess.run(
            ["unshare", "--map-root-user", "--net", *server, *command],
            env=variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        return done, json.loads((tmp_path / "served.json").read_text())

    return run


def total(served):
    return {name: sum(call[name] for call in served) for name in ("input", "cached", "output")}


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
    assert set(column("SELECT model FROM llm_calls")) == {AGENTS[agent][2]}
    assert "Enough for today." in transcript("message")
    assert "status 1" in transcript("result")
    assert "evaluate cheat" in str(column("SELECT command FROM transcripts"))
    heard = json.dumps(served[-1]["request"])
    assert all(told in heard for told in ("Report a number.", "score: 0.7", "score: 0.8"))
    assert "only for the log" not in heard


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
    assert tokens() == total(served)


def test_codex_edits_with_its_own_tool(offline):
    patch = "*** Begin Patch\n*** Update File: model.py\n@@\n-VAL = 0.5\n+VAL = 0.9\n*** End Patch"
    script = [{"shell": f"apply_patch <<'END'\n{patch}\nEND"}, {"shell": "evaluate"}, {"say": "."}]
    done, _ = offline("codex", script, "--steps", "1")
    assert done.returncode == 0, done.stderr
    assert steps() == [(0, "ok", 0.9)]
