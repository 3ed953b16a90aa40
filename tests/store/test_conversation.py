import json

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fmlbench
from fmlbench.store.conversation import WITHOUT_TRANSCRIPTS, conversation
from fmlbench.store.layout import MIGRATIONS, Store
from fmlbench.store.messages import read_request
from fmlbench.store.views import open_views

from model_server import ModelServer, Say
from support import model

TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]


def said(turns):
    return [(turn.kind, turn.text) for turn in turns]


@pytest.fixture(scope="module")
def logged():
    """Gives the conversation of a step with these events."""
    with duckdb.connect() as db:
        for migration in MIGRATIONS:
            db.execute(migration.read_text())

        def turns(*events):
            db.execute("DELETE FROM journal_log")
            for seq, event in enumerate(events):
                row = {"run_id": "r", "step": 1, "seq": seq} | event
                marks = ", ".join("?" for _ in row)
                into = f"INSERT INTO journal_log ({', '.join(row)}) VALUES ({marks})"
                db.execute(into, list(row.values()))
            return conversation(db, "r", 1)

        yield turns


def call(request, response="", result=None):
    texts = {"request": json.dumps(request), "result": result and json.dumps(result)}
    return {"type": "model_called", "response": response} | texts


def acted(kind, response=None, **fields):
    return {"type": "agent_acted", "kind": kind, "response": response} | fields


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content} | fields


def test_a_tool_loop_shows_each_message_once_with_its_calls_facts(task, store):
    with ModelServer() as server:
        server.script = [Say("Looking.", calls=[("read", {"path": "a"})]), Say("Done.")]
        options = {"model": "local-model", "base_url": server.url, "steps": 1}
        with fmlbench.open_lab(task, **options) as lab:
            messages = [{"role": "system", "content": "Be brief."}, user("Improve it.")]
            reply = lab.ask(messages, tools=TOOLS, label="plan")
            result = {"role": "tool", "tool_call_id": reply.message["tool_calls"][0]["id"]}
            lab.ask([*messages, reply.message, result | {"content": "x = 1"}], tools=TOOLS)
            lab.step(model(0.6))
    with open_views(Store.open(store)) as db:
        turns = conversation(db, lab.run_id, 1)
        assert conversation(db, lab.run_id, 0) == []
    assert said(turns) == [
        ("system", "Be brief."),
        ("user", "Improve it."),
        ("reply", "Looking."),
        ("tool_call", '{"path": "a"}'),
        ("tool_result", "x = 1"),
        ("reply", "Done."),
    ]
    assert [turn.name for turn in turns[3:5]] == ["read", "read"]
    calls = [turn.call for turn in turns if turn.call]
    assert [(each.model, each.label) for each in calls] == [
        ("local-model", "plan"),
        ("local-model", None),
    ]
    assert sum(each.input_tokens for each in calls) == server.count["input_tokens"]

    with open_views(Store.open(store), transcripts=False) as db:
        bare = conversation(db, lab.run_id, 1)
    assert said(bare) == [("note", WITHOUT_TRANSCRIPTS), ("reply", ""), ("reply", "")]
    assert [turn.call for turn in bare[1:]] == calls


CHAT_CALL = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
SECOND_REQUESTS = {
    "chat": [
        assistant("Looking.", reasoning_content="Hm.", tool_calls=[CHAT_CALL]),
        {"role": "tool", "tool_call_id": "c", "content": "a.py"},
    ],
    "responses": [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message"} | assistant([{"type": "output_text", "text": "Looking."}]),
        {"type": "function_call", "call_id": "c"} | CHAT_CALL["function"],
        {"type": "function_call_output", "call_id": "c", "output": "a.py"},
    ],
    "anthropic": [
        user([{"type": "text", "text": "Go."}]),  # logged again, as its cache mark has moved
        assistant(
            [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "ls"}},
            ]
        ),
        user([{"type": "tool_result", "tool_use_id": "c", "content": [{"text": "a.py"}]}]),
    ],
}


@pytest.mark.parametrize("form", SECOND_REQUESTS)
def test_the_gateways_forms_read_alike(logged, form):
    turns = logged(call([user("Go.")], "Looking."), call(SECOND_REQUESTS[form], "Done."))
    assert said(turns) == [
        ("user", "Go."),
        ("reply", "Looking."),
        ("thinking", "Hm."),
        ("tool_call", '{"command": "ls"}'),
        ("tool_result", "a.py"),
        ("reply", "Done."),
    ]
    assert turns[4].name == "bash"


def test_what_a_program_reports_and_the_gateway_saw_is_shown_once(logged):
    turns = logged(
        acted("prompt", "Go.", command="claude -p"),
        call([user("Go.")], "Looking."),
        acted("message", "Looking."),
        acted("command", command="ls"),
        acted("result", "a.py", exit_code=2),
        call(SECOND_REQUESTS["anthropic"], "Done."),
    )
    assert said(turns) == [
        ("command", "claude -p"),
        ("user", "Go."),
        ("reply", "Looking."),
        ("command", "ls"),
        ("tool_result", "a.py"),
        ("reply", "Done."),
    ]
    assert turns[4].exit_code == 2


@pytest.mark.parametrize(
    "state",
    [
        {"chat": {"reasoning": "Hm."}},
        {"messages": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "A"}]},
        {"responses": [{"type": "reasoning", "summary": [{"text": "Hm."}]}]},
    ],
)
def test_a_replys_thinking_comes_before_it(logged, state):
    message = assistant("A", tool_calls=[CHAT_CALL], provider_state=state | {"belongs_to": "x"})
    turns = logged(call([user("Go.")], "A", message))
    assert [turn.kind for turn in turns] == ["user", "thinking", "reply", "tool_call"]
    assert turns[1].text == "Hm."


def test_the_same_words_said_again_are_shown_again_but_a_retry_is_not(logged):
    first = [user("Go on.")]
    second = [*first, assistant("A"), user("Go on.")]
    window = [assistant("A"), user("Go on."), assistant("B"), user("Go on.")]
    turns = logged(call(first), call(first, "A"), call(second, "B"), call(window, "C"))
    assert [turn.text for turn in turns] == ["Go on.", "", "A", "Go on.", "B", "Go on.", "C"]


WORDS = st.sampled_from(
    [
        "role",
        "content",
        "type",
        "text",
        "tool_calls",
        "function",
        "name",
        "messages",
        "input",
        "tool",
        "thinking",
        "reasoning",
        "tool_use",
        "provider_state",
        "summary",
        "call_id",
        "output",
        "assistant",
    ]
)
ANY_JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@given(ANY_JSON)
def test_any_json_reads_as_texts(value):
    assert all(isinstance(part.text, str) for part in read_request(value))
