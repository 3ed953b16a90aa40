"""The adapters, against stand-ins for their programs."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from outside.programs import KEY, edit, ending, stand_in, steps, tokens, transcript

from fmlbench.external import lines
from fmlbench.external.usage import UsageTotals
from fmlbench.llm.prices import cost_usd

from support import column, rows, write_task

AGENTS = {
    "claude-code": ("claude", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
    "codex": ("codex", "OPENAI_API_KEY", "openai/gpt-5"),
    "weco": ("weco", "WECO_API_KEY", "openai/gpt-5"),
}
each_coding_agent = pytest.mark.parametrize("agent", ["claude-code", "codex"])


@pytest.fixture(autouse=True)
def none_of_the_users(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC", "CLAUDE", "CODEX", "OPENAI", "WECO")):
            monkeypatch.delenv(name)


@pytest.fixture
def run(cli, task, tmp_path, monkeypatch):
    def run(agent, script, *options, task=task):
        program, key, model = AGENTS[agent]
        monkeypatch.setenv(key, KEY)
        monkeypatch.setenv("SCRIPT", json.dumps(script))
        settings = ["--set", f"program={stand_in(tmp_path, program)}", "--set", "env=SCRIPT"]
        return cli("run", task, agent, "--model", model, *settings, *options)

    return run


@each_coding_agent
def test_each_token_counts_once_over_several_prompts(run, agent):
    script = [{"shell": edit(0.7, "wider")}, {"say": "Tired."}, {"shell": edit("1 / 0")}]
    ran = run(agent, [*script, {"say": "Done."}], "--steps", 2, "--set", "continue=true")
    assert ran.status == 0, ran.err
    assert steps() == [(0, "ok", 0.7), (1, "crashed", None)]
    assert tokens() == {"input": 4007, "cached": 1600, "output": 83}
    assert column("SELECT input_tokens FROM llm_calls WHERE step = 1") == [1000]
    assert column("SELECT cost_usd > 0 FROM cost") == [True]
    assert rows("SELECT step, command FROM transcripts WHERE kind = 'command' ORDER BY seq") == [
        {"step": 1, "command": edit(0.7, "wider")},
        {"step": 2, "command": edit("1 / 0")},
    ]
    assert 1 in column("SELECT exit_code FROM transcripts WHERE kind = 'result'")
    assert transcript("message") == "Tired.\nDone."


@each_coding_agent
def test_a_providers_error_spends_no_step_and_a_resume_counts_a_like_call(
    run, cli, agent, monkeypatch
):
    ran = run(agent, [{"shell": "true"}, {"error": "401: bad key"}], "--steps", 1)
    assert ran.status == 1
    assert "401: bad key" in ran.err
    assert (steps(), ending()[0]) == ([], "failed")
    monkeypatch.setenv("SCRIPT", json.dumps([{"shell": edit(0.7)}]))
    assert cli("resume", "latest").status == 0
    assert tokens()["cached"] == 800


@each_coding_agent
def test_the_token_limit_ends_a_program_that_takes_no_step(run, agent):
    ran = run(agent, [{"shell": "true"}] * 2 + [{"shell": "sleep 600"}], "--max-tokens", 2000)
    assert ran.status == 0, ran.err
    assert ending() == ("finished", "max_tokens")
    assert tokens()["input"] == 3000


@each_coding_agent
def test_a_given_price_applies_to_the_runs_model(run, agent):
    ran = run(agent, [{"shell": edit(0.7)}], "--steps", 1, "--model", "ours", "--price", "2,10")
    assert ran.status == 0, ran.err
    assert rows("SELECT model, cost_usd FROM llm_calls WHERE step = 1") == [
        {"model": "ours", "cost_usd": pytest.approx((1000 * 2 + 20 * 10) / 1e6)}
    ]


def test_the_sum_of_a_sub_agents_calls_is_not_priced_as_one_long_prompt(run, monkeypatch):
    sonnet, options = "anthropic/claude-sonnet-4-5", ("--set", "env=SCRIPT,SUB_AGENTS")
    monkeypatch.setenv("SUB_AGENTS", json.dumps({"claude-sonnet-4-5": {"inputTokens": 10**6}}))
    assert run("claude-code", [], "--model", "anthropic/claude-opus-4-6", *options).status == 0
    short, long = (cost_usd(sonnet, input_tokens=n, output_tokens=0) for n in (1000, 10**6))
    (cost,) = column(f"SELECT cost_usd FROM llm_calls WHERE model = '{sonnet}'")
    assert cost == pytest.approx(1000 * short) != long


def test_weco_keeps_its_key_behind_the_gateway_and_its_tokens_stay_unknown(run):
    ran = run("weco", [], "--steps", 1, "--set", "gateway=true")
    assert ran.status == 0, ran.err
    assert steps() == [(0, "ok", 0.1)]
    assert column("SELECT network FROM runs") == ["gateway"]
    assert column("SELECT input_tokens FROM llm_calls") == [None]


def test_weco_measures_the_baseline_for_free_and_its_cost_is_unknown(run, tmp_path):
    ran = run("weco", [], "--steps", 2, task=write_task(tmp_path / "low", goal="min"))
    assert ran.status == 0, ran.err
    assert [step[1:] for step in steps()] == [("ok", 0.1), ("ok", 0.2)]
    printed = transcript("output")
    assert "minimize gpt-5" in printed
    assert "Report a number." in printed
    assert [line for line in printed.split("\n") if line.startswith("measured")] == [
        f"measured {score}" for score in (0.5, 0.1, 0.2)
    ]
    assert rows("SELECT total_tokens, cost_usd FROM cost") == [
        {"total_tokens": None, "cost_usd": None}
    ]


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        ("codex", ["--set", "program=no-such-codex"], "npm install -g @openai/codex"),
        ("codex", ["--model", "anthropic/claude-sonnet-4-5"], "takes models of openai"),
        ("codex", ["--set", "args='open"], "No closing quotation"),
        ("claude-code", ["--model", "mutator"], "cannot use mutator"),
        ("claude-code", ["--set", "env=NOT_SET"], "NOT_SET, which is not set"),
        ("claude-code", ["--set", "read=toy"], "absolute paths"),
        ("weco", ["--max-tokens", 10], "reports no tokens"),
    ],
)
def test_a_bad_call_is_refused_before_any_set_up(run, tmp_path, agent, options, message):
    ran = run(agent, [], *options)
    assert ran.status == 2
    assert message in " ".join(ran.err.split())
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("agent", AGENTS)
def test_a_missing_key_is_named(cli, task, tmp_path, agent):
    program, key, _ = AGENTS[agent]
    ran = cli("run", task, agent, "--set", f"program={stand_in(tmp_path, program)}")
    assert ran.status == 2
    assert key in ran.err
    assert not (tmp_path / "cache").exists()


@given(st.lists(st.lists(st.sampled_from([b"a", b"bc", b"\xff", b"\n"])).map(b"".join)))
def test_lines_are_the_same_however_the_stream_is_cut(chunks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "MAX_LINE_BYTES", 4)
        reader = lines.Lines()
        found = [line for chunk in [*chunks, b"\n"] for line in reader.feed(chunk)]
    assert found == [line[:4] for line in b"".join(chunks).split(b"\n")]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 99), st.sampled_from("ab-"))))
def test_calls_and_totals_add_up_to_the_totals(calls):
    """Each call is reported under its own model's name, under another, or not at all."""
    tally, totals, logged = UsageTotals(), {"a": 0, "b": 0}, []
    for number, (model, count, reported_as) in enumerate(calls):
        totals[model] += count
        if reported_as != "-":
            logged.append(tally.call(reported_as, {"input_tokens": count}))
        if number % 3 == 0 or number == len(calls) - 1:
            logged += tally.rest({name: {"input_tokens": n} for name, n in totals.items()})
    assert sum(call.input_tokens for call in logged) == sum(totals.values())
