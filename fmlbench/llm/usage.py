"""The `usage` object of each form of API, as token counts that mean the same for all.

Each function takes whatever the server sent there. A count that is absent or absurd becomes None.
"""

import math
from typing import Any

from fmlbench.llm.completion import Usage, count, dig


def chat_usage(usage: Any) -> Usage:
    """Read the usage of a chat completion, or of the last chunk of its stream."""
    prompt, output = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    total = count(usage, "total_tokens")
    if not (prompt or output or total):  # no prompt is empty: this server does not count
        return Usage()
    reasoning = count(usage, "completion_tokens_details", "reasoning_tokens")
    if prompt and total and total - prompt > (output or 0):  # Gemini counts thinking only there
        reasoning = reasoning or (None if output is None else total - prompt - output)
        output = total - prompt
    return Usage(
        input_tokens=prompt,
        cached_input_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
        cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
        output_tokens=output,
        reasoning_tokens=reasoning,
    )


def responses_usage(usage: Any) -> Usage:
    """Read the usage of a response of OpenAI's Responses API."""
    prompt, output = count(usage, "input_tokens"), count(usage, "output_tokens")
    if not (prompt or output):
        return Usage()
    return Usage(
        input_tokens=prompt,
        cached_input_tokens=count(usage, "input_tokens_details", "cached_tokens"),
        cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
        output_tokens=output,
        reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens"),
    )


def messages_usage(usage: Any) -> Usage:
    """Read the usage of an Anthropic message, whose `input_tokens` leaves out what is cached.

    For a stream, pass that of `message_start` updated with the counts of each `message_delta`.
    """
    fresh = count(usage, "input_tokens")
    read = count(usage, "cache_read_input_tokens")
    written = count(usage, "cache_creation_input_tokens")
    return Usage(
        input_tokens=None if fresh is None else fresh + (read or 0) + (written or 0),
        cached_input_tokens=read,
        cache_write_tokens=written,
        output_tokens=count(usage, "output_tokens"),
        reasoning_tokens=count(usage, "output_tokens_details", "thinking_tokens"),
    )


def hour_writes(usage: Any) -> int | None:
    """Read how many of an Anthropic message's cache writes are the dearer, hour-long ones."""
    return count(usage, "cache_creation", "ephemeral_1h_input_tokens")


def billed_usd(usage: Any) -> float | None:
    """Read what OpenRouter has billed for a call."""
    if dig(usage, "is_byok"):  # then `cost` is only OpenRouter's fee
        return None
    cost = dig(usage, "cost")
    return float(cost) if type(cost) in (int, float) and 0 <= cost < math.inf else None
