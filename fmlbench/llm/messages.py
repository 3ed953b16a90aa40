"""Messages in the form of chat completions, which agents use with every provider."""

import json
from typing import Any

from fmlbench.digests import digest
from fmlbench.llm.completion import Completion, Messages, dig, listed

# The key of an assistant's message that holds its model's signed or encrypted reasoning.
STATE = "provider_state"


def text_of(content: Any) -> str:
    """Return the text of a message's content, which is a text, a list of parts or nothing."""
    if isinstance(content, list):
        return "".join(text_of(dig(part, "text")) for part in content)
    return content if isinstance(content, str) else ""


def tool_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """Make a tool call, whose arguments are JSON text whatever the server sent."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    function = {"name": str(name or ""), "arguments": text.strip() or "{}"}
    return {"id": str(call_id or ""), "type": "function", "function": function}


def assistant_message(completion: Completion, model: str) -> dict[str, Any] | None:
    """Return a reply as a message, if it holds more than its text."""
    if not completion.tool_calls:
        return None
    message: dict[str, Any] = {
        "role": "assistant",
        "content": completion.text or None,
        "tool_calls": completion.tool_calls,
    }
    if completion.state:
        message[STATE] = {**completion.state, "belongs_to": _owner(message, model)}
    return message


def without_foreign_state(messages: Messages, model: str) -> Messages:
    """Drop the state of messages that another model wrote, or that have been edited since."""
    return [
        each if dig(each, STATE, "belongs_to") == _owner(each, model) else without_state(each)
        for each in messages
    ]


def without_state(message: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in message.items() if key != STATE}


def _owner(message: dict[str, Any], model: str) -> str:
    return digest([model, message.get("content"), message.get("tool_calls")])[:16]


def size_of(messages: Any) -> int:
    """Count the characters of text in a prompt."""
    return sum(len(text_of(each.get("content"))) for each in listed(messages))
