"""The form of OpenAI's Responses API, translated from and to that of chat completions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fmlbench.llm.completion import CUT_OFF, REFUSED, CallFailed, Completion, Request, dig, listed
from fmlbench.llm.messages import STATE, text_of, tool_call
from fmlbench.llm.providers.transport import describe_error, status_of
from fmlbench.llm.usage import responses_usage


def request_body(request: Request) -> dict[str, Any]:
    """Return the body of a request, but for the model's name.

    The server is asked to keep nothing, so that a resumed run depends on its log alone.
    """
    body: dict[str, Any] = {"store": False}
    if request.tools:
        body["tools"] = [_tool(each) for each in request.tools]
        body["include"] = ["reasoning.encrypted_content"]
    items = [item for message in request.messages for item in _items(message)]
    return body | _settings(request.settings) | {"input": items}


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(given)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in fields:
            fields["max_output_tokens"] = fields.pop(name)
    for name in ("tool_choice", "response_format"):
        if name in fields:
            fields[name] = _flat(fields[name])
    for name, group, key in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ):
        if name in fields:
            fields[group] = {**fields.get(group, {}), key: fields.pop(name)}
    return fields


def _flat(value: Any) -> Any:
    """Turn `{"type": T, T: {...}}`, as chat completions nest it, into `{"type": T, ...}`."""
    kind = dig(value, "type")
    inner = dig(value, kind)
    return {"type": kind, **inner} if isinstance(inner, dict) else value


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    # Here a schema is strict unless it says otherwise; in chat completions it is not.
    return {"strict": False, "parameters": {"type": "object", "properties": {}}, **_flat(tool)}


def _items(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    role, content = message["role"], message.get("content")
    if as_written := listed(message, STATE, "responses"):
        yield from as_written
    elif role == "tool":
        output = _content(content)
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}
    elif role == "assistant":
        if text := text_of(content):
            yield {"role": role, "content": text}
        for call in listed(message, "tool_calls"):
            function = {key: call["function"][key] for key in ("name", "arguments")}
            yield {"type": "function_call", "call_id": call["id"], **function}
    else:
        yield {"role": role, "content": _content(content)}


def _content(content: Any) -> Any:
    return [_part(each) for each in content] if isinstance(content, list) else content or ""


def _part(part: Any) -> Any:
    match dig(part, "type"):
        case "text":
            return {"type": "input_text", "text": dig(part, "text")}
        case "image_url":
            url, detail = dig(part, "image_url", "url"), dig(part, "image_url", "detail")
            return {"type": "input_image", "image_url": url, "detail": detail or "auto"}
    return part


def read_reply(body: Any) -> Completion:
    """Read the body of an answer, and raise CallFailed for a failure behind HTTP 200."""
    output = listed(body, "output")
    messages = [each for each in output if each.get("type") == "message"]
    parts = [part for each in messages for part in listed(each, "content")]
    refusal = "".join(text_of(part.get("refusal")) for part in parts)
    text = "\n\n".join(filter(None, (text_of(each.get("content")) for each in messages)))
    completion = Completion(text or refusal, responses_usage(dig(body, "usage")))

    error, status = dig(body, "error"), dig(body, "status")
    if error or status in ("failed", "cancelled"):
        why = describe_error(error) or f"the response has the status {status}"
        raise CallFailed(why, status_of(error), charged=completion)
    if status in ("queued", "in_progress") or not isinstance(dig(body, "output"), list):
        raise CallFailed(f"the answer holds no reply: {body!r}", 200, charged=completion)
    reason = dig(body, "incomplete_details", "reason")
    if refusal or reason == "content_filter":
        return replace(completion, problem=REFUSED)
    if reason or status == "incomplete":
        return replace(completion, problem=CUT_OFF)
    tool_calls = [
        tool_call(each.get("call_id"), each.get("name"), each.get("arguments"))
        for each in output
        if each.get("type") == "function_call"
    ]
    has_reasoning = any(each.get("encrypted_content") for each in output)
    state = {"responses": output} if has_reasoning else None
    return replace(completion, tool_calls=tool_calls, state=state)
