"""The form of chat completions: OpenAI, Gemini, OpenRouter and any server of that shape."""

from dataclasses import replace
from typing import Any

from fmlbench.llm.completion import CUT_OFF, REFUSED, CallFailed, Completion, Request, dig, listed
from fmlbench.llm.messages import STATE, text_of, tool_call, without_state
from fmlbench.llm.providers.transport import describe_error, status_of
from fmlbench.llm.usage import billed_usd, chat_usage

_PROBLEMS = {
    **dict.fromkeys(["length", "model_length", "max_tokens"], CUT_OFF),
    **dict.fromkeys(["content_filter", "safety", "recitation", "sensitive"], REFUSED),
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "network_error")  # by the server
# The fields of a message, and of a tool call, that some servers want back in the next request.
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "extra_content")


def request_body(request: Request, renames_cap: bool) -> dict[str, Any]:
    """Return the body of a request, but for the model's name."""
    body = {**request.settings, "messages": [_as_sent(each) for each in request.messages]}
    if renames_cap and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    if request.tools:
        body["tools"] = request.tools
    return body


def _as_sent(message: dict[str, Any]) -> dict[str, Any]:
    sent = without_state(message)
    if state := dig(message, STATE, "chat"):
        pairs = zip(sent["tool_calls"], state["tool_calls"], strict=True)
        sent |= state | {"tool_calls": [call | fields for call, fields in pairs]}
    return sent


def read_reply(body: Any, reports_cost: bool = False) -> Completion:
    """Read the body of an answer, and raise CallFailed for a failure behind HTTP 200."""
    choice = dig(body, "choices", 0)
    message, ending = dig(choice, "message"), str(dig(choice, "finish_reason")).lower()
    refusal = dig(message, "refusal")
    completion = Completion(
        text=text_of(dig(message, "content") or refusal),
        usage=chat_usage(dig(body, "usage")),
        problem=REFUSED if refusal else _PROBLEMS.get(ending.partition(":")[0]),
        billed_usd=billed_usd(dig(body, "usage")) if reports_cost else None,
    )
    error = dig(body, "error") or dig(choice, "error")
    if error or choice is None or ending in _BROKEN_OFF:
        why = describe_error(error) or f"the answer holds no reply: {body!r}"
        raise CallFailed(why, status_of(error) if error or choice else 200, charged=completion)
    calls = listed(message, "tool_calls")
    tool_calls = [
        tool_call(each.get("id"), dig(each, "function", "name"), dig(each, "function", "arguments"))
        for each in calls
    ]
    own, of_calls = _reasoning(message), [_reasoning(each) for each in calls]
    state = {"chat": own | {"tool_calls": of_calls}} if own or any(of_calls) else None
    return replace(completion, tool_calls=tool_calls, state=state)


def _reasoning(part: Any) -> dict[str, Any]:
    return {name: part[name] for name in _REASONING_FIELDS if dig(part, name) is not None}
