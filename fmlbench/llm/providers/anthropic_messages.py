"""The form of Anthropic's Messages API, translated from and to that of chat completions."""

import json
import re
from collections.abc import Mapping
from typing import Any

from fmlbench.llm.completion import (
    CUT_OFF,
    REFUSED,
    CallFailed,
    Completion,
    Messages,
    Request,
    dig,
    listed,
)
from fmlbench.llm.messages import STATE, text_of, tool_call
from fmlbench.llm.usage import hour_writes, messages_usage

_PROBLEMS = {
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": CUT_OFF,
    "pause_turn": CUT_OFF,
    "schema_enforcement_failed": CUT_OFF,
    "refusal": REFUSED,
}
_SYSTEM_ROLES = ("system", "developer")
THINKING = ("thinking", "redacted_thinking")
_TOOL_CHOICES = {"auto": "auto", "required": "any", "none": "none"}


def request_body(request: Request) -> dict[str, Any]:
    """Return the body of a request, but for the model's name, a default cap and cache marks."""
    system = [
        block
        for each in request.messages
        if each["role"] in _SYSTEM_ROLES
        for block in _blocks(each.get("content"))
    ]
    turns = [_turn(each) for each in request.messages if each["role"] not in _SYSTEM_ROLES]
    # The API refuses an empty turn, such as an earlier empty reply.
    turns = [each for each in turns if each["content"] or each["role"] == "user"]
    body = _settings(request.settings)
    if request.tools:
        body["tools"] = [_tool(each) for each in request.tools]
    if system:
        body["system"] = system
    return body | {"messages": _with_results_joined(turns)}


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(given)
    if "max_completion_tokens" in fields:
        fields["max_tokens"] = fields.pop("max_completion_tokens")
    if stop := fields.pop("stop", None):
        fields["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    output = {}
    if "reasoning_effort" in fields:
        output["effort"] = fields.pop("reasoning_effort")
    if schema := dig(fields, "response_format", "json_schema", "schema"):
        output["format"] = {"type": "json_schema", "schema": schema}
        del fields["response_format"]
    if output:
        fields["output_config"] = {**fields.get("output_config", {}), **output}
    choice = fields.get("tool_choice")
    if isinstance(choice, str):
        fields["tool_choice"] = {"type": _TOOL_CHOICES.get(choice, choice)}
    elif name := dig(choice, "function", "name"):
        fields["tool_choice"] = {"type": "tool", "name": name}
    if fields.pop("parallel_tool_calls", True) is False and choice != "none":
        choice = fields.get("tool_choice", {"type": "auto"})
        fields["tool_choice"] = {**choice, "disable_parallel_tool_use": True}
    return fields


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = dict(tool["function"])
    schema = function.pop("parameters", None) or {"type": "object", "properties": {}}
    return function | {"input_schema": schema}


def _turn(message: dict[str, Any]) -> dict[str, Any]:
    role, content = message["role"], message.get("content")
    if as_written := listed(message, STATE, "messages"):
        return {"role": role, "content": as_written}
    if role == "tool":
        call_id = _id(message["tool_call_id"])
        result: dict[str, Any] = {"type": "tool_result", "tool_use_id": call_id}
        if content:
            result["content"] = content if isinstance(content, str) else _blocks(content)
        return {"role": "user", "content": [result]}
    if role == "user" and isinstance(content, str):
        return {"role": role, "content": content}
    uses = [_tool_use(call) for call in listed(message, "tool_calls")]
    return {"role": role, "content": _blocks(content) + uses}


def _id(call_id: str) -> str:
    """Spell a tool call's id as this API allows, since another model may have chosen it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _tool_use(call: dict[str, Any]) -> dict[str, Any]:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    return {"type": "tool_use", "id": _id(call["id"]), "name": name, "input": tool_input(arguments)}


def tool_input(arguments: str) -> dict[str, Any]:
    """Return a tool call's arguments as the object that this API demands, even broken ones."""
    try:
        parsed = json.loads(arguments, parse_constant=str)
    except ValueError:
        parsed = None
    return parsed if isinstance(parsed, dict) else {"invalid_json": arguments}


def _blocks(content: Any) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content.strip() else []
    return [_block(each) for each in listed(content)]


def _block(part: dict[str, Any]) -> dict[str, Any]:
    if not (url := dig(part, "image_url", "url")):
        return part
    source = {"type": "url", "url": url}
    if inline := re.match(r"data:([^;,]+);base64,", url):
        source = {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "image", "source": source}


def _with_results_joined(turns: Messages) -> Messages:
    """Put the results of one turn's tool calls in one message."""
    joined: Messages = []
    for turn in turns:
        if joined and _holds_results(joined[-1]) and _holds_results(turn):
            joined[-1] = turn | {"content": joined[-1]["content"] + turn["content"]}
        else:
            joined.append(turn)
    return joined


def _holds_results(turn: dict[str, Any]) -> bool:
    return bool(dig(turn, "content", 0, "type") == "tool_result")


def read_reply(body: Any) -> Completion:
    """Read a message, and raise CallFailed if it is none."""
    if not isinstance(dig(body, "content"), list):
        raise CallFailed(f"the answer holds no reply: {body!r}", 200)
    blocks = listed(body, "content")
    has_thinking = any(each.get("type") in THINKING for each in blocks)
    # An empty text that the API has sent is one that it would not take back.
    kept = [each for each in blocks if each.get("type") != "text" or text_of([each]).strip()]
    return Completion(
        text=text_of(blocks),
        usage=messages_usage(dig(body, "usage")),
        problem=_PROBLEMS.get(str(dig(body, "stop_reason"))),
        tool_calls=[
            tool_call(each.get("id"), each.get("name"), each.get("input"))
            for each in blocks
            if each.get("type") == "tool_use"
        ],
        state={"messages": kept} if has_thinking else None,
        hour_writes=hour_writes(dig(body, "usage")),
    )
