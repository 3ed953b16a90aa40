"""The makers' SDKs, against a server on loopback."""

import threading

import pytest

import fmlbench
from fmlbench.llm import client

from model_server import KEY, KEY_VARIABLES, ModelServer, Raw, Say, scoring, shell_task
from support import column, rows

MODELS = {
    "openai": "openai/gpt-5",
    "anthropic": "anthropic/claude-opus-4-6",
    "gemini": "gemini/gemini-2.5-pro",
    "openrouter": "openrouter/openai/gpt-5",
    "other": "maker/model",
}
ASKER = """
from fmlbench.agents.proposer import Proposer

def search(lab):
    proposer = Proposer(lab)
    while lab.steps_left:
        try:
            proposer.edit(lab.best, "Improve it.", history=lab.steps)
        except Exception:
            pass
"""


@pytest.fixture
def task(task, tmp_path):
    (tmp_path / "asker.py").write_text(ASKER)
    return task


def ask_once(task, server, model="openai/gpt-5", question="Hi", **options):
    with fmlbench.open_lab(task, model=model, base_url=server.url, **options) as lab:
        return lab.ask(question)


@pytest.mark.parametrize("shape", MODELS)
def test_tokens_equal_the_servers_count_through_faults_and_a_resume(shape, task, cli, store):
    with ModelServer(shape) as server:
        server.script = [
            *(Raw(429), Raw(500), Raw(529), Raw(0), scoring(0.6)),
            *[Say(scoring(0.99), "length")] * 2,  # the proposer asks once more
            *[Say("I cannot help with that.", "refusal")] * 2,
            Raw(401, {"error": {"message": f"Incorrect key: {KEY}"}}),
            *[Say(scoring(0.98), "error")] * (shape == "openrouter"),
            *(Raw(503), Say(""), Say(""), scoring(0.7)),
        ]
        options = ("--model", MODELS[shape], "--base-url", server.url, "--steps", 5)
        stopped = cli("run", task, "asker.py", *options)
        assert stopped.status == 1
        assert "answered 401" in stopped.err
        assert column("SELECT count(*) FROM steps") == [3]
        logged = b"".join(path.read_bytes() for path in store.glob("runs/*"))
        assert b"model_called" in logged
        assert KEY.encode() not in logged
        assert shape == "other" or KEY not in stopped.err
        assert cli("resume", "latest").status == 0
    assert not server.script
    sums = ", ".join(f"sum({name})::INT AS {name}" for name in server.count)
    assert rows(f"SELECT {sums} FROM llm_calls") == [server.count]
    steps = rows("SELECT val_score, reason FROM steps ORDER BY step")
    assert [step["val_score"] for step in steps] == [0.6, None, None, None, 0.7]
    for step, word in zip(steps[1:4], ("cut off", "refused", "empty"), strict=True):
        assert word in step["reason"]
    assert all((KEY in str(headers)) == (shape != "other") for headers in server.headers)
    name = MODELS[shape].removeprefix(f"{shape}/")
    assert {request["model"] for request in server.requests} == {name}
    (cost,) = column("SELECT cost_usd FROM cost")
    assert cost is None if shape == "other" else cost > 0
    assert (cost == 9 * 0.125) == (shape == "openrouter")


@pytest.mark.parametrize("shape", ["openai", "anthropic"])
def test_cached_tokens_are_part_of_the_input_in_both_conventions(shape, task):
    with ModelServer(shape) as server:
        assert ask_once(task, server, MODELS[shape], question="") == "Hello."
    assert column("SELECT input_tokens FROM llm_calls") == [1000]


@pytest.mark.parametrize("shape", ["openai", "gemini", "other"])
def test_what_the_environment_holds_for_openai_goes_to_nobody_else(shape, task, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "private-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "private-2")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private-3\nauthorization: private-4")
    with ModelServer(shape) as server:
        ask_once(task, server, MODELS[shape])
    (headers,) = server.headers
    assert ("private" in str(headers)) == (shape == "openai")
    assert shape != "gemini" or headers.get_all("authorization") == [f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("answer", "calls", "told"),
    [
        (Raw(401), 1, "Check OPENAI_API_KEY"),
        (Raw(402), 1, "credit"),
        (Raw(404), 1, "model's name"),
        (Raw(400, [{"error": {"message": "no such parameter"}}]), 1, "400: no such parameter"),
        (Raw(429, {"error": {"message": "Pay.", "code": "insufficient_quota"}}), 1, "credit"),
        (Raw(500, headers={"x-should-retry": "false"}), 1, "answered 500"),
        (Raw(500), client.MAX_ATTEMPTS, "answered 500"),
        (Raw(200, "<html>Welcome</html>"), 3, "not JSON"),
        (Raw(0), 3, "did not answer"),
    ],
)
def test_a_lasting_error_stops_the_run_and_spends_no_step(answer, calls, told, task, server, cli):
    server.answer = lambda prompt: answer
    ran = cli("run", task, "asker.py", "--model", "openai/gpt-5", "--base-url", server.url)
    assert (ran.status, len(server.requests)) == (1, calls)
    assert told in ran.err
    assert column("SELECT count(*) FROM steps") == [0]
    assert rows("SELECT status, stop_reason FROM runs") == [
        {"status": "failed", "stop_reason": "provider"}
    ]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("aide", "needs --model"),
        ("aide --model openai/gpt-5", "Set OPENAI_API_KEY"),
        ("aide --model gemini/x", "GEMINI_API_KEY or GOOGLE_API_KEY"),
        ("asker.py --model anthropic/x", "Set ANTHROPIC_API_KEY"),
        ("aide --model gpt-5", "names no provider"),
        ("aide --model openai/", "lacks the model's name"),
        ("aide --model x --base-url localhost:8000", "such as http://"),
        ("aide --model x --base-url http://me:secret@127.0.0.1/v1", "no password"),
        ("aide --model gpt-5 --base-url http://127.0.0.1/v1 --max-cost 1", "with --price"),
        ("aide --model mutator --price 3", "IN,OUT"),
        ("aide --model mutator --set model.stream=true", "cannot be set"),
        ("aide --model mutator --set model.max_tokens=many", "whole number"),
        ("aide --model mutator --set debug_prob=50", "at most 1"),
        ("random-search --set restart=2", "restart <= 1"),
        ("aira --model mutator --set num_children=0", "at least 1"),
        ("ai-scientist-v2 --model mutator --set stage_budgets=[1,2]", "four shares"),
    ],
)
def test_mistakes_are_reported_before_any_set_up(arguments, told, task, cli, monkeypatch, tmp_path):
    for name in KEY_VARIABLES:
        monkeypatch.delenv(name)
    # With no steps, a check that let one of these through would still call nobody.
    ran = cli("run", task, *arguments.split(), "--steps", 0)
    assert ran.status == 2
    assert told in ran.err
    assert not (tmp_path / "cache").exists()


def test_a_slow_server_is_told_from_an_absent_one(task, server, monkeypatch):
    monkeypatch.setattr(client, "ATTEMPTS_AT_A_SILENT_ADDRESS", 1)
    given_up = threading.Event()
    server.answer = lambda prompt: given_up.wait(60) and Raw(0)
    with pytest.raises(fmlbench.FmlbenchError, match=r"raise model\.timeout"):
        ask_once(task, server, params={"model.timeout": 1})
    given_up.set()


def test_a_bad_address_in_the_environment_is_named(task, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "127.0.0.1:8000")
    ran = cli("run", task, "aide", "--model", "openai/gpt-5", "--steps", 0)
    assert ran.status == 2
    assert "OPENAI_BASE_URL takes an address" in ran.err


def test_a_supplied_price_counts_and_keeps_the_budget(task, server, cli):
    server.answer = lambda prompt: scoring(0.6, len(server.requests))
    limit = ("--price", "1000,2000,100", "--max-cost", 5)
    assert cli("run", task, "asker.py", *server.options, *limit).status == 0
    count = server.count
    fresh = count["input_tokens"] - count["cached_input_tokens"]
    spent = (
        1000 * fresh + 2000 * count["output_tokens"] + 100 * count["cached_input_tokens"]
    ) / 1e6
    assert column("SELECT cost_usd FROM cost") == [pytest.approx(spent)]
    assert column("SELECT stop_reason FROM runs") == ["max_cost"]
    assert column("SELECT count(*) FROM steps") == [len(server.requests)]


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, "many"])
def test_a_server_that_does_not_count_gives_null(usage, task, server):
    server.script = [Raw(200, {"choices": [{"message": {"content": "Hi"}}], "usage": usage})]
    assert ask_once(task, server) == "Hi"
    assert rows("SELECT total_tokens, cost_usd FROM cost") == [
        {"total_tokens": None, "cost_usd": None}
    ]


@pytest.mark.parametrize("shape", ["openai", "anthropic", "other"])
def test_settings_reach_the_request_and_nothing_else_does(shape, task):
    params = {"model.max_tokens": 50_000, "model.temperature": 0.2, "model.timeout": 30}
    question = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "\ud800"}]
    with ModelServer(shape) as server:
        ask_once(task, server, MODELS[shape], question, params=params)
    (request,) = server.requests
    assert "Be brief." in str(request.pop("system") if shape == "anthropic" else request)
    assert request.pop("messages")[-1] == {"role": "user", "content": "\ufffd"}
    assert request.pop("stream", False) == (shape == "anthropic")
    assert request == {"model": request["model"], "max_tokens": 50_000, "temperature": 0.2}


def test_a_prompt_that_overflows_is_shortened_and_the_run_still_resumes(
    tmp_path, task, server, cli
):
    task = shell_task(tmp_path / "big", files={"repo/extra/long.py": "# padding\n" * 3000})
    overflow = Raw(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}})
    server.answer = lambda p: overflow if len(p) > 15_000 else scoring(0.6, len(server.requests))
    server.script = [overflow, overflow, scoring(0.6), Raw(401)]
    assert cli("run", task, "asker.py", *server.options, "--steps", 3).status == 1
    assert cli("resume", "latest").status == 0
    assert column("SELECT reason FROM steps") == [None] * 3
    assert sum(len(prompt) > 15_000 for prompt in server.prompts) == 2


def test_a_run_that_overflowed_goes_on_once_the_server_has_room(task, server, cli):
    server.script = [Raw(400, {"error": {"message": "prompt is too long"}}), scoring(0.6)]
    assert "too long" in cli("run", task, "asker.py", *server.options, "--steps", 1).err
    assert cli("resume", "latest").status == 0
    assert column("SELECT val_score FROM steps") == [0.6]
