"""Reads logged messages in the forms of OpenAI's chat and responses, and of Anthropic's API.

An agent can log any JSON as a request. Whatever has no known form is shown as its JSON text.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

_KINDS = {"system": "system", "developer": "system", "assistant": "reply", "tool": "tool_result"}
_ATTACHMENTS = (
    "image",
    "image_url",
    "input_image",
    "document",
    "file",
    "input_file",
    "input_audio",
)


@dataclass(frozen=True)
class Message:
    """One part of a logged message: `system`, `user`, `reply`, `thinking` or a tool's."""

    kind: str
    text: str
    name: str | None = None  # of the tool that a `tool_call` calls
    call_id: str | None = None  # what ties a `tool_result` to its `tool_call`


def read_request(request: Any) -> list[Message]:
    """Return the parts of a logged request: a text, a list of messages, or a request's body."""
    match request:
        case {"messages": messages} | {"input": messages}:
            system = request.get("system") or request.get("instructions")
            return [*read_messages(system, "system"), *read_messages(messages, "user")]
    return read_messages(request, "user")


def read_messages(value: Any, role: str) -> list[Message]:
    """Return the parts of a message or a list of them. `role` is for those that name none."""
    merged: list[Message] = []
    for part in _parts(value, _KINDS.get(role, "user")):
        if merged and part.kind == merged[-1].kind == "reply":  # as a reply's text is logged
            merged[-1] = replace(part, text=f"{merged[-1].text}\n\n{part.text}")
        elif part.text or part.call_id:
            merged.append(part)
    return merged


def _parts(value: Any, kind: str) -> Iterator[Message]:
    """Yield the parts of a message, a block of its content, or a list of either."""
    match value:
        case None | "" | {"type": "redacted_thinking"}:
            pass
        case list():
            for each in value:
                yield from _parts(each, kind)
        case {"role": "tool"}:
            yield _tool_result(value.get("tool_call_id"), value.get("content"))
        case {"role": str(role)}:
            yield from _thinking(value)
            yield from _parts(value.get("content"), _KINDS.get(role, "user"))
            yield from _parts(value.get("tool_calls"), kind)
        case {"type": "thinking" | "reasoning"}:
            yield from _thinking(value)
        case {"function": {"name": name} as function}:
            yield _tool_call(value.get("id"), name, function.get("arguments"))
        case {"type": "tool_use" | "server_tool_use", "name": name}:
            yield _tool_call(value.get("id"), name, value.get("input"))
        case {"type": "function_call" | "custom_tool_call", "name": name}:
            yield _tool_call(value.get("call_id"), name, value.get("arguments", value.get("input")))
        case {"tool_use_id": call_id, "content": result} | {"call_id": call_id, "output": result}:
            yield _tool_result(call_id, result)
        case {"type": str(form)} if form in _ATTACHMENTS:
            yield Message(kind, f"[{form}]")
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            yield Message(kind, text)
        case _:
            yield Message(kind, _as_text(value))


def _thinking(value: Any) -> Iterator[Message]:
    """Yield the readable reasoning in a message, a block, or the state that a provider keeps."""
    match value:
        case list():
            for each in value:
                yield from _thinking(each)
        case {"provider_state": dict(state)}:
            yield from _thinking(list(state.values()))
        case {"type": "reasoning"}:
            yield from _parts([value.get("summary"), value.get("content")], "thinking")
        case {"thinking": str(text)} | {"reasoning_content": str(text)} | {"reasoning": str(text)}:
            yield Message("thinking", text)


def _tool_call(call_id: Any, name: Any, arguments: Any) -> Message:
    return Message("tool_call", _as_text(arguments), str(name), str(call_id))


def _tool_result(call_id: Any, content: Any) -> Message:
    text = "\n".join(part.text for part in _parts(content, "tool_result"))
    return Message("tool_result", text, call_id=str(call_id))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
