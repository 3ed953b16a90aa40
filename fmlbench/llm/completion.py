"""What goes into a call and what comes back, in one form for every provider."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# All three are in the form of chat completions.
Messages = list[dict[str, Any]]
Tools = list[dict[str, Any]]
ToolCalls = list[dict[str, Any]]

CUT_OFF = "the reply was cut off at the token limit"
REFUSED = "the model or its provider refused to answer"
EMPTY = "the reply was empty"


@dataclass(frozen=True)
class Request:
    """One try at a call, as a provider gets it."""

    messages: Messages
    tools: Tools
    settings: Mapping[str, Any]  # fields of the request's body
    timeout: float  # seconds for the whole reply
    api: str | None = None  # "chat" or "responses", where the user has chosen


@dataclass(frozen=True)
class Usage:
    """The tokens of one call; None is unknown.

    Cached tokens are part of the input, and reasoning tokens of the output.
    """

    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True)
class Completion:
    """A reply, and what it took."""

    text: str
    usage: Usage
    problem: str | None = None  # why the text cannot be used
    billed_usd: float | None = None  # where the provider says so
    tool_calls: ToolCalls = field(default_factory=list)
    # What the model wants back with the results of its tool calls, under the name of its API.
    state: dict[str, Any] | None = None
    hour_writes: int | None = None  # those of the cache writes that are kept for an hour


class CallFailed(Exception):
    """One attempt gave no reply."""

    def __init__(
        self,
        message: str,
        status: int | None = None,  # None where no HTTP answer came
        headers: Mapping[str, str] | None = None,
        charged: Completion | None = None,  # where the failure has a token count all the same
        *,
        timed_out: bool = False,
        connected: bool = True,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
        self.charged = charged if charged and charged.usage.input_tokens else None
        self.timed_out = timed_out
        self.connected = connected


def dig(value: Any, *keys: str | int) -> Any:
    """Return a part of a JSON body, or None: servers leave out, or null, whatever they like."""
    for key in keys:
        try:
            value = value[key]
        except (LookupError, TypeError):
            return None
    return value


def listed(value: Any, *keys: str | int) -> list[dict[str, Any]]:
    """Return the objects in a part of a JSON body that should be a list of them."""
    found = dig(value, *keys)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def count(value: Any, *keys: str) -> int | None:
    """Return a part of a JSON body if it is a plausible count, and otherwise None."""
    found = dig(value, *keys)
    return int(found) if type(found) in (int, float) and 0 <= found < 2**53 else None
