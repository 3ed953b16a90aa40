"""Reads all that was said on the way to a step: prompts, replies, tool calls and commands."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from fmlbench.store.messages import Message, read_messages, read_request
from fmlbench.store.sql import Connection, Record, records

WITHOUT_TRANSCRIPTS = (
    "This copy of the run has no transcripts, so its prompts, replies and output are missing."
)

_EVENTS = """
SELECT type, redacted, kind, command, exit_code, request, response, result, reason, model, label,
       input_tokens, cached_input_tokens, output_tokens, reasoning_tokens, cost_usd, seconds
FROM log
WHERE run_id = ? AND step = ? AND type IN ('model_called', 'agent_acted')
ORDER BY seq
"""
_TRANSCRIPT_KINDS = {"message": "reply", "tool": "tool_call", "result": "tool_result"}
# A program that reports its work tells all of these itself, and its next request repeats them.
_WORK = {"reply", "thinking", "command", "tool_call", "tool_result"}


@dataclass(frozen=True)
class CallFacts:
    """What one model call was for and what it took. None is unknown."""

    model: str | None
    label: str | None
    input_tokens: int | None
    cached_input_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None
    seconds: float | None
    reason: str | None  # why the reply could not be used, or why its tokens are estimated


@dataclass(frozen=True)
class Turn:
    """One thing that was said or done.

    `kind` is `system`, `user`, `reply`, `thinking`, `tool_call`, `tool_result`, `command` or
    `note` (a remark about the log), or else a kind of the view `transcripts`, such as `output`,
    `error` or `exit`. Each model call has one `reply` that carries `call`, even if it has no text.
    """

    kind: str
    text: str
    name: str | None = None  # of the tool, where it is known
    exit_code: int | None = None
    call: CallFacts | None = None


def conversation(db: Connection, run_id: str, step: int) -> list[Turn]:
    """Return a step's turns in the order of the log, each once. The step need not have ended.

    Example:
        >>> with open_views(store, [run_id]) as db:
        ...     replies = [t.text for t in conversation(db, run_id, 3) if t.kind == "reply"]
    """
    events = records(db, _EVENTS, run_id, step)
    calls = _Calls([turn for event in events for turn in _entry_turns(event)])
    replies = {_bare(event.response) for event in events if event.type == "model_called"}
    turns = [Turn("note", WITHOUT_TRANSCRIPTS)] if any(each.redacted for each in events) else []
    for event in events:
        if event.type == "model_called":
            turns += calls.turns(event)
        elif event.kind != "message" or _bare(event.response) not in replies:
            turns += _entry_turns(event)
    return turns


def _entry_turns(event: Record) -> Iterator[Turn]:
    """Yield the turns of an entry in an outside agent's transcript. Other events have none."""
    if event.type != "agent_acted":
        return
    if event.command:
        yield Turn("command", event.command)
    if event.response or event.exit_code is not None:
        kind = "user" if event.kind == "prompt" else _TRANSCRIPT_KINDS.get(event.kind, event.kind)
        if kind == "command":
            kind = "tool_result"
        yield Turn(kind, event.response or "", exit_code=event.exit_code)


class _Calls:
    """Turns a step's model calls into turns, and leaves out what has been shown."""

    def __init__(self, transcript: list[Turn]) -> None:
        self._reports_work = any(turn.kind == "tool_result" for turn in transcript)
        prompts = (Message("user", turn.text) for turn in transcript if turn.kind == "user")
        self._prompts = set(map(_identity, prompts))
        self._shown: Counter[Message] = Counter()
        self._requests: set[str | None] = set()
        self._tools: dict[str | None, str | None] = {}

    def turns(self, event: Record) -> list[Turn]:
        """Return what is new in this call's request, and then its reply."""
        asked = read_request(json.loads(event.request or "null"))
        further = read_messages(json.loads(event.result or "null"), "assistant")
        answered = [
            *(each for each in further if each.kind == "thinking"),
            reply := Message("reply", event.response or ""),
            *(each for each in further if each.kind == "tool_call"),
        ]
        self._tools |= {each.call_id: each.name for each in asked + answered if each.name}
        new = self._new(asked, is_retry=event.request in self._requests)
        self._requests.add(event.request)
        self._shown |= Counter(map(_identity, asked + answered))

        facts = CallFacts(**{each.name: getattr(event, each.name) for each in fields(CallFacts)})
        return [
            Turn(
                each.kind,
                each.text,
                each.name or (self._tools.get(each.call_id) if each.call_id else None),
                call=facts if each is reply else None,
            )
            for each in new + answered
        ]

    def _new(self, asked: list[Message], *, is_retry: bool) -> list[Message]:
        """Return the messages of a request that no earlier call or transcript entry has shown.

        They are counted and not compared by place, since an agent may drop its oldest messages,
        and the gateway logs only those that have changed.
        """
        new, seen = [], Counter[Message]()
        for message in asked:
            identity = _identity(message)
            seen[identity] += 1
            if identity in self._prompts or (self._reports_work and message.kind in _WORK):
                continue
            # The last is what the model answers, even if it is one more "Go on."
            if seen[identity] > self._shown[identity] or (message is asked[-1] and not is_retry):
                new.append(message)
        return new


def _identity(message: Message) -> Message:
    """Return a message without the spacing that a client may change when it repeats it."""
    return replace(message, text=_bare(message.text))


def _bare(text: str | None) -> str:
    return "".join((text or "").split())
