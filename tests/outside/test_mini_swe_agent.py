"""The real mini-swe-agent, against a scripted server, in a network of only loopback.

`make test-sandbox` installs it in an environment of its own, and names that in $FMLBENCH_MINI.
"""

import json
import os

import pytest
from outside.offline import LOOK_AROUND, run_offline
from outside.programs import KEY, edit, ending, require, stand_in, steps, tokens, transcript
from outside.scripted_api import total

from support import column, rows

SUBMIT = {"shell": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}


@pytest.fixture
def mini(task, tmp_path):
    if not (environment := os.environ.get("FMLBENCH_MINI")):
        pytest.skip("needs mini-swe-agent, which `make test-sandbox` installs")

    def run(model, script, *options):
        arguments = ["--model", model, "--set", f"program={environment}/bin/mini", *options]
        return run_offline(tmp_path, script, "run", task, "mini-swe-agent", *arguments)

    return run


@pytest.mark.parametrize(
    ("model", "back_end"),
    [("openai/gpt-5.4", "bubblewrap"), ("anthropic/claude-sonnet-4-6", "landlock")],
)
def test_takes_steps_through_the_gateway_and_is_prompted_on(mini, model, back_end):
    require(back_end)
    script = [*LOOK_AROUND, {"shell": "env"}, {"shell": edit(0.7, "wider")}, SUBMIT]
    script += [{"shell": edit("1 / 0")}, SUBMIT]
    options = ["--steps", "2", "--sandbox", back_end, "--set", "continue=true"]
    done, served = mini(model, script, *options)
    assert done.returncode == 0, done.stderr
    assert steps() == [(0, "ok", 0.7), (1, "crashed", None)]
    assert rows("SELECT network, stop_reason FROM runs") == [
        {"network": "gateway", "stop_reason": "steps"}
    ]
    assert tokens() == total(served)
    assert column("SELECT model FROM llm_calls WHERE cost_usd > 0") == [model] * len(script)
    assert {call["key"] for call in served} == {KEY}
    heard = json.dumps([call["request"] for call in served])
    assert all(told in heard for told in ("Report a number.", "score: 0.7", "OPENAI_BASE_URL="))
    assert KEY not in heard
    assert rows("SELECT step, command FROM transcripts WHERE command LIKE 'printf%'") == [
        {"step": 1, "command": edit(0.7, "wider")},
        {"step": 2, "command": edit("1 / 0")},
    ]
    seen = ("Connection refused", "found: .", "ZeroDivisionError")
    assert all(each in transcript("result") for each in seen)
    assert not transcript("refusal")


def test_is_stopped_at_the_cost_limit(mini):
    options = ["--max-cost", "0.003", "--price", "1,1"]
    done, served = mini("openai/gpt-5.4", [{"shell": "true"}], *options)
    assert done.returncode == 0, done.stderr
    assert ending() == ("finished", "max_cost")
    assert len(served) == 3


def test_without_the_gateway_it_reports_its_tokens_and_a_providers_error(mini):
    script = [{"shell": edit(0.7)}, {"say": "No tool."}, {"status": 401}]
    done, served = mini("openai/gpt-5.4", script, "--set", "gateway=false")
    assert done.returncode == 1
    assert "scripted refusal" in done.stderr
    assert "has the network" in done.stderr
    assert steps() == [(0, "ok", 0.7)]
    assert tokens() == total(served)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --model"),
        (["--model", "gemini/gemini-3.1-pro-preview"], "Set GEMINI_API_KEY"),
        (["--model", "openai/gpt-5.4", "--set", "program=no-mini"], "install mini-swe-agent"),
    ],
)
def test_a_bad_call_is_refused_before_any_set_up(
    cli, task, tmp_path, monkeypatch, options, message
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    program = ["--set", f"program={stand_in(tmp_path, 'codex')}"]
    ran = cli("run", task, "mini-swe-agent", *program, *options)
    assert ran.status == 2
    assert message in " ".join(ran.err.split())
    assert not (tmp_path / "cache").exists()
