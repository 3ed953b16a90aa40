"""Anthropic's form: the stream, the cap on a reply, and the marks for its cache."""

import json

import pytest

import fmlbench

from model_server import ModelServer, Raw, error, event_stream, text_in
from support import column, rows

MODEL = "anthropic/claude-sonnet-4-6"
MARK = {"type": "ephemeral"}
EDITOR = """
from fmlbench.agents.proposer import Proposer

def search(lab):
    proposer = Proposer(lab)
    while lab.steps_left:
        proposer.edit(lab.baseline, "Improve it.", history=lab.steps)
"""


@pytest.fixture
def server():
    with ModelServer("anthropic") as server:
        yield server


@pytest.fixture
def lab(task, server):
    with fmlbench.open_lab(task, model=MODEL, base_url=server.url) as lab:
        yield lab


def caps(server):
    return [request["max_tokens"] for request in server.requests]


def blocks_of(request):
    contents = [request.get("system", []), *(each["content"] for each in request["messages"])]
    return [
        block
        for content in contents
        for block in ([{"text": content}] if isinstance(content, str) else content)
    ]


def marked_prefixes(request):
    """The text up to each mark, which is what the cache will keep."""
    blocks = blocks_of(request)
    return [text_in(blocks[: n + 1]) for n, each in enumerate(blocks) if "cache_control" in each]


def test_a_reply_is_streamed_with_the_models_own_cap(lab, server):
    server.pages["/v1/models/claude-sonnet-4-6"] = Raw(200, {"max_tokens": 64_000})
    assert [lab.ask("One"), lab.ask("Two"), lab.ask("Three", max_tokens=9)] == ["Hello."] * 3
    assert caps(server) == [64_000, 64_000, 9]
    assert all(request["stream"] for request in server.requests)
    assert server.paths.count("/v1/models/claude-sonnet-4-6") == 1


def test_a_cap_that_is_in_no_list_is_learnt_from_its_refusal(lab, server):
    server.script = [error(400, "max_tokens: 128000 > 32000, which is the maximum allowed")]
    assert [lab.ask("One"), lab.ask("Two")] == ["Hello."] * 2
    assert caps(server) == [128_000, 32_000, 32_000]


def test_the_cap_gives_way_to_a_long_prompt_down_to_a_floor(lab, server):
    server.answer = lambda _: error(400, "input length and `max_tokens` exceed context limit")
    with pytest.raises(fmlbench.PromptTooLong):
        lab.ask("Hi")
    assert caps(server) == [128_000, 64_000, 32_000, 16_000, 8_000]


def test_a_stream_that_breaks_is_counted_and_tried_again(lab, server):
    start = {
        "type": "message_start",
        "message": {"usage": {"input_tokens": 50, "output_tokens": 1}},
    }
    half = {"type": "content_block_delta", "index": 0, "delta": {"text": "Ha"}}
    busy = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.script = [event_stream([start, half]), event_stream([start, busy]), "Whole."]
    assert lab.ask("Hi") == "Whole."
    calls = rows("SELECT input_tokens, response, reason, cost_usd FROM llm_calls ORDER BY seq")
    assert [(each["input_tokens"], each["response"]) for each in calls] == [
        (50, "Ha"),
        (50, ""),
        (1002, "Whole."),
    ]
    assert "Overloaded" in calls[1]["reason"]
    assert all(each["cost_usd"] > 0 for each in calls)


def test_what_the_proposers_prompts_repeat_is_marked_for_the_cache(task, tmp_path, server, cli):
    (tmp_path / "editor.py").write_text(EDITOR)
    (task / "repo/model.py").write_text("VAL=0.5\n" + "# a long comment\n" * 100)
    edit = "model.py\n<<<<<<< SEARCH\nVAL=0.5\n=======\nVAL=0.{}\n>>>>>>> REPLACE\n"
    server.answer = lambda _: edit.format(len(server.requests))
    options = ("--model", MODEL, "--base-url", server.url, "--steps", 3)
    assert cli("run", task, "editor.py", *options).status == 0
    first, second, third = map(marked_prefixes, server.requests)
    assert first == [text_in(server.requests[0]["system"])]
    assert second[0] == third[0] == first[0]
    assert "# a long comment" in second[1]
    assert third[1].startswith(second[1])  # so it is read from the cache
    logged = map(json.loads, column("SELECT request FROM llm_calls ORDER BY seq"))
    assert [text_in(blocks_of(each)) for each in server.requests] == list(map(text_in, logged))


def test_a_conversation_is_marked_to_its_end_unless_the_agent_has_marks_of_its_own(lab, server):
    turns = [("system", "S"), ("user", "1"), ("assistant", "2"), ("user", "3")]
    lab.ask([{"role": role, "content": text} for role, text in turns])
    own = [{"type": "text", "text": "1", "cache_control": MARK}, {"type": "text", "text": "2"}]
    lab.ask([{"role": "system", "content": "S"}, {"role": "user", "content": own}])
    lab.ask("Asked once. " * 500)
    assert list(map(marked_prefixes, server.requests)) == [["S", "S12", "S123"], ["S1"], []]


def test_a_cache_write_that_is_kept_for_an_hour_has_its_own_price(task):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 600, "ephemeral_1h_input_tokens": 400}
    with ModelServer("anthropic") as server:
        server.script = [Raw(200, {"content": [{"type": "text", "text": "Hi."}], "usage": usage})]
        with fmlbench.open_lab(task, model=MODEL, base_url=server.url) as lab:
            lab.ask("Hi")
    assert column("SELECT cost_usd FROM llm_calls") == [pytest.approx((600 * 3.75 + 400 * 6) / 1e6)]
