"""`lab.ask` with tools, and with another model, settings or a label for one call."""

import json
import re

import pytest

import fmlbench
from fmlbench.llm.prices import cost_usd

from model_server import KEY, SIGNED, ModelServer, Raw, Say
from support import ROOT, column, rows

MODELS = {
    "openai": "openai/gpt-5.4",
    "responses": "openai/gpt-5.5-pro",
    "anthropic": "anthropic/claude-sonnet-4-6",
    "gemini": "gemini/gemini-3.1-pro-preview",
}
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
ASKS_FOUR_WAYS = """
def search(lab):
    replies = [
        lab.ask("Same.", model="openai/gpt-5.4-mini", label="plan"),
        lab.ask("Same.", label="edit", temperature=0, max_tokens=50),
        lab.ask("Same.", label="edit", temperature=None),
        lab.ask("Same."),
    ]
    lab.step({}, idea=" ".join(replies + [lab.ask("Last.")]))
"""


def documented_agent():
    page = (ROOT / "docs/agent-api.md").read_text()
    return re.search(r"`with_tools.py`:\n\n```python\n(.*?)```", page, re.DOTALL)[1]


def trying(*values):
    return Say("", calls=[("try_file", {"path": "model.py", "text": f"VAL={v}"}) for v in values])


def results_sent(shape, request):
    """The id of each tool call in a request with the id of its result, read in the API's form."""
    if shape == "responses":
        kinds = ("function_call", "function_call_output")
        items = request["input"]
        return [[each["call_id"] for each in items if each.get("type") == kind] for kind in kinds]
    turns = request["messages"]
    if shape == "anthropic":
        assert [each["role"] for each in turns] == ["user", *["assistant", "user"] * 2]
        blocks = [block for each in turns[1:] for block in each["content"]]
        uses = [each["id"] for each in blocks if each["type"] == "tool_use"]
        return [uses, [each["tool_use_id"] for each in blocks if each["type"] == "tool_result"]]
    calls = [call["id"] for each in turns for call in each.get("tool_calls", [])]
    return [calls, [each["tool_call_id"] for each in turns if each["role"] == "tool"]]


@pytest.mark.parametrize("shape", MODELS)
def test_the_documented_agent_with_tools_runs_and_resumes(shape, task, tmp_path, cli):
    agent = documented_agent()
    assert len(agent.splitlines()) <= 20
    (tmp_path / "with_tools.py").write_text(agent)
    with ModelServer(shape) as server:
        server.script = [trying(0.6), trying(0.7, 0.4), Raw(401), trying(0.8)]
        options = ("--model", MODELS[shape], "--base-url", server.url, "--steps", 4)
        assert cli("run", task, "with_tools.py", *options).status == 1
        assert cli("resume", "latest").status == 0

    *_, stopped, resumed = server.requests
    assert len(server.requests) == 4
    assert resumed == stopped
    calls, results = results_sent(shape, resumed)
    assert calls == results
    assert len(set(calls)) == 3
    assert "ok, score 0.4" in server.prompts[-1]
    assert (SIGNED in json.dumps(resumed)) == (shape != "openai")
    assert "provider_state" not in json.dumps(resumed)
    (tool,) = resumed["tools"]
    schema = tool.get("input_schema") or tool.get("function", tool)["parameters"]
    assert schema["required"] == ["path", "text"]

    sums = ", ".join(f"sum({name})::INT AS {name}" for name in server.count)
    (logged,) = rows(f"""
        SELECT
            {sums}, count(*) FILTER (cost_usd > 0 AND reason IS NULL) AS priced,
            list(json_array_length(message, 'tool_calls') ORDER BY seq) AS tool_calls,
            (SELECT list(val_score ORDER BY step) FROM steps) AS scores
        FROM llm_calls
    """)
    expected = {"priced": 3, "tool_calls": [1, 2, 1], "scores": [0.6, 0.7, 0.4, 0.8]}
    assert logged == {**server.count, **expected}


def test_a_model_settings_and_a_label_hold_for_one_call(task, tmp_path, server, cli):
    (tmp_path / "mine.py").write_text(ASKS_FOUR_WAYS)
    server.script = ["A", "B", "C", "D", Raw(401), "E"]
    options = ("--model", "openai/gpt-5.4", "--base-url", server.url, "--price", "1000,0")
    options += ("--steps", 1, "--set", "model.temperature=1")
    assert cli("run", task, "mine.py", *options).status == 1
    assert cli("resume", "latest").status == 0

    assert [{k: v for k, v in each.items() if k != "messages"} for each in server.requests] == [
        {"model": "gpt-5.4-mini", "temperature": 1},
        {"model": "gpt-5.4", "temperature": 0, "max_tokens": 50},
        {"model": "gpt-5.4"},
        *[{"model": "gpt-5.4", "temperature": 1}] * 3,
    ]
    assert column("SELECT idea FROM steps") == ["A B C D E"]
    (request,) = column("SELECT request FROM llm_calls WHERE response = 'B'")
    assert json.loads(request)["settings"] == {"temperature": 0, "max_tokens": 50}

    counts = {"input_tokens": 1005, "cached_input_tokens": 300, "cache_write_tokens": 100}
    listed = cost_usd("openai/gpt-5.4-mini", **counts, output_tokens=8)  # --price is the run's own
    table = cli("query", "cost_by_label", "--format", "json").json
    assert [(row["label"], row["called"], row["calls"], row["cost_usd"]) for row in table] == [
        ("edit", "openai/gpt-5.4", 2, pytest.approx(2.01)),
        ("plan", "openai/gpt-5.4-mini", 1, pytest.approx(listed)),
        (None, "openai/gpt-5.4", 2, pytest.approx(2.01)),
    ]
    (run,) = cli("query", "cost", "--format", "json").json
    assert run["cost_usd"] == pytest.approx(4.02 + listed)
    assert [part["label"] for part in run["by_label"]] == ["edit", "plan", None]
    assert sum(row["share"] for row in table) == pytest.approx(1)


def test_another_provider_gets_its_own_key_and_none_of_the_runs_state(task, monkeypatch):
    with ModelServer("responses") as ours, ModelServer("anthropic") as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url.removesuffix("/v1"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "the-other-providers-key")
        ours.script = [Say("", calls=[("look", {"at": 1})])]
        params = {"model.api": "responses", "model.temperature": 1}
        options = {"model": "openai/gpt-5.4", "base_url": ours.url, "params": params}
        with fmlbench.open_lab(task, **options) as lab:
            reply = lab.ask("Hi", TOOLS)
            result = {"role": "tool", "tool_call_id": reply.tool_calls[0]["id"], "content": "2"}
            messages = [{"role": "user", "content": "Hi"}, reply.message, result]
            lab.ask(messages, TOOLS, model=MODELS["anthropic"], tool_choice="required")

    assert ours.paths == ["/v1/responses"]
    (request,), (headers,) = other.requests, other.headers
    assert request["messages"][1]["content"][0]["input"] == {"at": 1}
    assert request["tool_choice"] == {"type": "any"}
    assert "temperature" not in request
    assert SIGNED not in json.dumps(request)
    assert "the-other-providers-key" in str(headers)
    assert KEY not in str(headers)
    assert rows("SELECT model, cost_usd > 0 AS priced FROM llm_calls ORDER BY seq") == [
        {"model": "openai/gpt-5.4", "priced": True},
        {"model": MODELS["anthropic"], "priced": True},
    ]


@pytest.mark.parametrize("shape", ["openai", "responses", "anthropic"])
def test_a_reply_that_is_cut_off_or_refused_has_no_tool_calls(shape, task):
    with (
        ModelServer(shape) as server,
        fmlbench.open_lab(task, model=MODELS[shape], base_url=server.url) as lab,
    ):
        server.script = [Say("So", ending, [("look", {})]) for ending in ("length", "refusal")]
        cut, refused = lab.ask("Hi", TOOLS), lab.ask("Hi", TOOLS)
    assert "cut off" in cut.problem
    assert "refused" in refused.problem
    assert cut.tool_calls == refused.tool_calls == []
    assert cut.message == {"role": "assistant", "content": "So"}


def test_settings_have_the_names_of_chat_completions_for_responses_too(task):
    with (
        ModelServer("responses") as server,
        fmlbench.open_lab(task, model=MODELS["responses"], base_url=server.url) as lab,
    ):
        assert lab.ask("Hi", max_tokens=99, reasoning_effort="low") == "Hello."
        lab.ask("Again")
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    assert server.requests[0] == {
        "model": "gpt-5.5-pro",
        "input": [{"role": "user", "content": "Hi"}],
        "max_output_tokens": 99,
        "reasoning": {"effort": "low"},
        "store": False,
    }


def test_a_mistake_in_the_arguments_is_named_and_calls_nobody(task, server):
    mistakes = [
        ({"messages": []}, "a list of"),
        ({"messages": [{"role": "tool", "content": "2"}]}, "tool_call_id"),
        ({"messages": [{"role": "tool", "tool_call_id": "a", "content": 2}]}, "json.dumps"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"id": 1}]}]}, "reply.message"),
        ({"tools": [{"name": "look", "input_schema": {}}]}, "its tools as a list of"),
        ({"tools": [print]}, "only what JSON can hold"),
        ({"label": 3}, "a text as its label"),
        ({"stream": True}, "stream cannot be set"),
        ({"max_tokens": 0}, "above 0"),
        ({"api": "completions"}, "chat or responses"),
    ]
    with fmlbench.open_lab(task, model="m", base_url=server.url) as lab:
        for arguments, message in mistakes:
            with pytest.raises((TypeError, ValueError), match=message):
                lab.ask(**{"messages": "Hi"} | arguments)
    assert server.paths == []
