"""The gateway, as a program behind it meets it. Every server here is the test's own."""

import errno
import json
import sys
from typing import NamedTuple

import pytest
from outside.programs import (
    FIND_KEY,
    KEY,
    each_back_end,
    edit,
    ending,
    executable,
    fetch,
    require,
    shell_program,
    stand_in,
    steps,
    tokens,
    transcript,
)
from outside.scripted_api import ScriptedApi

from support import column, rows, start, write_task

MODEL = "openai/gpt-5.4"
HELLO = [{"role": "user", "content": "Hello?"}]
BODIES = {
    "chat/completions": {"messages": HELLO},
    "responses": {"input": "Hello?"},
    "messages": {"messages": HELLO, "max_tokens": 50},
}


class Got(NamedTuple):
    status: int | None
    text: str
    headers: str


def call(path="chat/completions", **fields):
    return {"path": path, "body": {"model": "gpt-5.4"} | BODIES[path] | fields}


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ScriptedApi([{"say": "Hello."}]) as server:
        yield server


@pytest.fixture
def behind(cli, task, api):
    """Runs a command line behind the gateway."""

    def run(line, *options, task=task, model=MODEL):
        at_server = ["--model", model, "--base-url", api.url] if model else []
        arguments = ["--set", f"run={line}", "--set", "gateway=true", *at_server, *options]
        return cli("run", task, "command", *arguments)

    return run


@pytest.fixture
def follow(behind, tmp_path):
    """Has stand_ins/caller.py follow a plan, and returns what it got for each item."""

    def run(plan, *options, **further):
        (file := tmp_path / "plan.json").write_text(json.dumps(plan))
        ran = behind(f"{stand_in(tmp_path, 'caller')} {file}", *options, **further)
        assert ran.status == 0, ran.err
        results = map(json.loads, filter(None, transcript("output").splitlines()))
        return [
            Got(each.get("status"), each["reversed"][::-1], each.get("headers", "")[::-1])
            for each in results
        ]

    return run


@each_back_end
def test_it_reaches_its_model_and_no_other_server(follow, back_end, api, web):
    require(back_end)
    (web.folder / "page").write_text("from the network")
    plan = [call(), fetch(f"{web.url}/page"), fetch(f"{api.url}/models")]
    plan += [{"tunnel": web.url.removeprefix("http://")}, {"shell": edit(0.7)}]
    reply, *blocked, tunnel, _ = follow(plan, "--steps", 1, "--sandbox", back_end)
    assert "Hello." in reply.text
    assert ["Connection refused" in each.text for each in blocked] == [True, True]
    assert "403" in tunnel.text
    assert web.requests == []
    assert "This host is not allowed" in transcript("refusal")
    assert "There is no network" in transcript("prompt")
    assert steps() == [(0, "ok", 0.7)]
    assert column("SELECT network FROM runs") == ["gateway"]
    assert "network" not in (column("SELECT marks FROM leaderboard")[0] or "")


@each_back_end
def test_it_finds_the_key_nowhere(start_with_key, back_end, api):
    require(back_end)
    assert start_with_key(back_end) == "found: ."
    assert [each["key"] for each in api.served] == [KEY]


def test_the_search_for_the_key_would_find_it_without_a_sandbox(start_with_key):
    assert "/environ" in start_with_key("none")


@pytest.fixture
def start_with_key(task, api, tmp_path, monkeypatch):
    """The harness is a process of its own here, so the key is in its /proc/PID/environ."""

    def run(sandbox):
        monkeypatch.setenv("COPY_OF_IT", f"Bearer {KEY}")
        (plan := tmp_path / "plan.json").write_text(json.dumps([call()]))
        caller = stand_in(tmp_path, "caller")
        script = f'{caller} {plan} >/dev/null\necho "found: $(\n{FIND_KEY})."'
        program = executable(tmp_path / "agent.sh", f"#!/bin/sh\n{script}\n")
        options = ["--set", f"run={program}", "--set", "gateway=true", "--sandbox", sandbox]
        options += ["--set", "env=OPENAI_API_KEY,COPY_OF_IT", "--model", MODEL]
        options += ["--set", f"read={caller},{plan},{sys.prefix},{sys.base_prefix}"]
        process = start("run", task, "command", "--base-url", api.url, *options)
        _, err = process.communicate()
        assert process.returncode == 0, err
        return transcript("output")

    return run


def test_each_form_passes_whole_and_streamed_and_the_tokens_are_the_servers(follow, api):
    plan = [call(path, stream=stream) for path in BODIES for stream in (False, True)]
    claim = {"type": "usage", "input_tokens": 1, "output_tokens": 1}
    plan += [{"shell": f"echo '{json.dumps(claim)}' > /proc/$PPID/fd/1; {edit(0.7)}"}, call()]
    *replies, _, _ = follow(plan, "--steps", 2)
    assert [(each.status, "Hello." in each.text) for each in replies] == [(200, True)] * 6
    assert ["event-stream" in each.headers for each in replies] == [False, True] * 3
    assert "usage" not in replies[1].text  # which it had not asked for
    assert tokens() == api.total()
    calls = rows("FROM llm_calls ORDER BY seq")
    assert [each["step"] for each in calls] == [1] * 6 + [2]
    assert {(each["model"], each["response"]) for each in calls} == {(MODEL, "Hello.")}
    assert all(each["cost_usd"] > 0 for each in calls)
    assert json.loads(calls[0]["request"]) == HELLO
    assert json.loads(calls[1]["request"]) == []  # nothing new


def test_a_call_to_openrouter_costs_what_it_bills(follow, api, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "dummy-key-for-openrouter")
    follow([call(model=MODEL), call(model=MODEL, stream=True)], model=f"openrouter/{MODEL}")
    assert column("SELECT cost_usd FROM llm_calls") == [0.125, 0.125]
    assert {each["key"] for each in api.served} == {"dummy-key-for-openrouter"}


def test_a_program_that_reports_nothing_is_stopped_by_max_cost(follow, api):
    plan = [*[call()] * 50, {"shell": "sleep 300"}]
    got = follow(plan, "--max-cost", 0.003, "--price", "1,1")
    assert ending() == ("finished", "max_cost")
    assert [each.status for each in got[:3]] == [200, 200, 200]
    assert {each.status for each in got[3:]} <= {429}  # SIGINT may overtake the first of these
    assert len(api.served) == 3
    assert tokens() == api.total()
    assert "budget is spent (max_cost)" in transcript("refusal")


SDK_PROGRAM = """
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)  # the harness sends it at the first call too many
import anthropic, openai
hello = [{"role": "user", "content": "Hello?"}]
ours, theirs = openai.OpenAI(), anthropic.Anthropic()
calls = [
    lambda model: ours.chat.completions.create(model=model, messages=hello),
    lambda model: ours.responses.create(model=model, input="Hello?"),
    lambda model: theirs.messages.create(model=model, messages=hello, max_tokens=9),
]
for model in ("another", "gpt-5.4", "gpt-5.4"):
    for call in calls:
        try:
            print(type(call(model)).__name__, flush=True)
        except openai.APIStatusError as error:
            print(error.status_code, error.code, flush=True)
        except anthropic.APIStatusError as error:
            print(error.status_code, error.body["error"]["type"], flush=True)
"""


def test_the_makers_sdks_read_the_refusals_of_another_model_and_past_the_budget(
    behind, api, tmp_path
):
    program = executable(tmp_path / "bin" / "sdks", f"#!{sys.executable}{SDK_PROGRAM}")
    ran = behind(program, "--max-tokens", 3000)
    assert ran.status == 0, ran.err
    assert list(filter(None, transcript("output").splitlines())) == [
        *("404 model_not_found", "404 model_not_found", "404 not_found_error"),
        *("ChatCompletion", "Response", "Message"),
        *("429 insufficient_quota", "429 insufficient_quota", "402 billing_error"),
    ]
    refusals = transcript("refusal").splitlines()  # one each, so no SDK has tried again
    assert ["not 'another'" in each for each in refusals] == [True] * 3 + [False] * 3
    assert ["(max_tokens)" in each for each in refusals] == [False] * 3 + [True] * 3
    assert len(api.served) == 3
    assert ending() == ("finished", "max_tokens")


def test_a_way_out_through_the_provider_and_a_bad_request_are_refused_and_logged(follow, api, web):
    picture = {"type": "image_url", "image_url": {"url": f"{web.url}/picture"}}
    refused = [
        (403, call("responses", tools=[{"type": "web_search"}])),
        (403, call("responses", tools=[{"type": "mcp", "server_url": web.url}])),
        (403, call("responses", background=True)),
        (403, call("messages", tools=[{"type": "web_fetch_20250910", "name": "web_fetch"}])),
        (403, call("messages", mcp_servers=[{"url": web.url}])),
        (403, call(web_search_options={})),
        (403, call(models=["another"])),
        (403, call(messages=[{"role": "user", "content": [picture]}])),
        (403, {"path": "files", "body": {"model": "gpt-5.4"}}),
        (403, {"path": "messages/batches", "body": {"model": "gpt-5.4"}}),
        (404, call(model="gpt-5.4:online")),
        (404, call(model=None)),
        (401, call() | {"key": "another key"}),
        (400, call(Model="another")),
        (400, {"path": "responses", "body": "{"}),
        (400, {"path": "responses", "body": "[1]"}),
        (400, {"path": "responses", "body": '{"model": "gpt-5.4", "temperature": NaN}'}),
    ]
    schema = {"type": "object", "properties": {"url": {"default": web.url}}}
    own_tool = {"type": "function", "function": {"name": "web_search", "parameters": schema}}
    odd = [{"role": "user", "content": "\ud800 \x00"}]
    allowed = [call(tools=[own_tool]), call(messages=odd), {"path": "models"}]
    got = follow([item for _, item in refused] + allowed)
    assert [each.status for each in got] == [status for status, _ in refused] + [200] * 3
    assert all(json.loads(each.text)["error"]["message"] for each in got[: len(refused)])
    assert [each["id"] for each in json.loads(got[-1].text)["data"]] == ["gpt-5.4"]
    assert len(transcript("refusal").splitlines()) == len(refused)
    assert len(api.served) == 2
    assert tokens() == api.total()


def test_a_providers_error_is_passed_on_without_the_key_and_costs_nothing(follow, api):
    api.script = [{"status": 401}]
    [got] = follow([call()])
    assert got.status == 401
    assert "scripted refusal of [key]" in got.text
    assert "request-id: [key]" in got.headers
    assert "answered 401" in transcript("error")
    assert not rows("FROM llm_calls")


def test_no_call_comes_free_when_either_side_hangs_up_or_the_server_does_not_count(follow, api):
    say = {"say": "Twelve chars"}
    api.script = [say | {"pause": 0.05}, say | {"cut": 3}, say | {"uncounted": True}]
    hangs_up = call("messages", stream=True) | {"read": 10}
    _, cut, _ = follow([hangs_up, call("messages", stream=True), call()])
    assert "event: error" in cut.text
    calls = rows("SELECT input_tokens, output_tokens, reason FROM llm_calls ORDER BY 1")
    uncounted, whole, estimated = (tuple(each.values()) for each in calls)
    assert whole == (1000, 20, None)
    assert estimated == (1100, 3, "the reply was cut off, so its tokens are estimated")
    assert uncounted == (17, 3, "the server gave no count, so the tokens are estimated")


def test_a_host_can_be_allowed_by_name(follow, web, api):
    (web.folder / "page").write_text("from the network")
    host = f"localhost:{web.server_port}"
    plan = [{"tunnel": host}, {"tunnel": f"localhost:{api.server_port}"}, call()]
    allowed, other, without_a_model = follow(plan, "--set", f"hosts={host}", model=None)
    assert allowed.text == "from the network"
    assert "403" in other.text
    assert without_a_model.status == 404
    assert transcript("connection") == host


def test_a_resume_goes_on_behind_the_gateway_with_what_is_left_of_the_budget(
    cli, behind, api, tmp_path
):
    (plan := tmp_path / "plan.json").write_text(json.dumps([call(), call()]))
    caller = stand_in(tmp_path, "caller")
    program = shell_program(tmp_path, f"{caller} {plan}; exit 1")
    readable = f"read={caller},{plan},{sys.prefix},{sys.base_prefix}"
    assert behind(program, "--max-tokens", 3000, "--set", readable).status == 1
    assert cli("resume", "latest").status == 0
    assert len(api.served) == 3
    assert rows("SELECT network, stop_reason FROM runs") == [
        {"network": "gateway", "stop_reason": "max_tokens"}
    ]


@pytest.mark.parametrize(
    ("options", "extra", "why"),
    [
        (["--sandbox", "none"], "", "the sandbox (none) cannot"),
        ([], "[sandbox]\nnetwork = true", "this task's stages have"),
        (["--set", "gateway=false"], "", "see --set gateway=true"),
    ],
    ids=["no sandbox", "stages with the network", "no gateway"],
)
def test_a_run_that_has_the_network_says_so_and_is_marked(behind, tmp_path, options, extra, why):
    task = write_task(tmp_path / "other", extra=extra)
    ran = behind(shell_program(tmp_path, edit(0.7)), "--steps", 1, *options, task=task)
    assert ran.status == 0, ran.err
    assert why in " ".join(ran.err.split())
    assert column("SELECT network FROM runs") == ["open"]
    assert "open network" in column("SELECT marks FROM leaderboard")[0]


def test_landlock_without_user_namespaces_counts_the_calls_and_marks_the_run(task, api, tmp_path):
    require("landlock")
    import pyseccomp

    as_in_a_container = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    as_in_a_container.add_rule(pyseccomp.ERRNO(errno.EPERM), "unshare")
    (plan := tmp_path / "plan.json").write_text(json.dumps([call()]))
    options = ["--set", f"run={stand_in(tmp_path, 'caller')} {plan}", "--set", "gateway=true"]
    options += ["--model", MODEL, "--base-url", api.url, "--sandbox", "landlock", "--steps", 1]
    process = start("run", task, "command", *options, preexec_fn=as_in_a_container.load)
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert "the sandbox (landlock) cannot keep it to the gateway" in " ".join(err.split())
    assert column("SELECT network FROM runs") == ["open"]
    assert column("SELECT input_tokens FROM llm_calls") == [1000]


def test_without_a_sandbox_the_calls_are_still_counted(follow, api):
    follow([call(), call(stream=True)], "--sandbox", "none")
    assert len(api.served) == 2
    assert tokens() == api.total()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "hosts=https://localhost/"], "hosts takes names"),
        (["--set", "hosts=localhost:99999"], "hosts takes names"),
        (["--set", "hosts=localhost", "--set", "gateway=false"], "Add --set gateway=true"),
        (["--set", "gateway=perhaps"], "gateway"),
        (["--model", "anthropic/claude-sonnet-4-6"], "Set ANTHROPIC_API_KEY"),
        (["--model", "a-model"], "names no provider"),
        (["--model", MODEL, "--base-url", "CLOSED"], "FMLBENCH_MODEL_CHECK"),
    ],
)
def test_bad_input_is_refused_before_any_set_up(behind, tmp_path, monkeypatch, options, message):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with ScriptedApi([]) as closed:
        options = [closed.url if each == "CLOSED" else each for each in options]
    ran = behind("true", *options, model=None)
    assert ran.status == 2
    assert message in " ".join(ran.err.split())
    assert not (tmp_path / "cache").exists()
