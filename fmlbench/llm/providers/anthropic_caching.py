"""Marking the start of a prompt for Anthropic's cache, which keeps nothing unless it is asked.

Writing to the cache costs more than plain input and reading costs far less, so only what is likely
to be sent again is marked.
"""

import json
import os
import re
from collections import deque
from typing import Any

from fmlbench.llm.providers.anthropic_messages import THINKING

_PROMPTS_REMEMBERED = 16
_WORTH_A_MARK = 500  # characters


class CacheMarker:
    """Marks the requests to one model, and learns from them what its prompts repeat."""

    def __init__(self) -> None:
        self._earlier: deque[str] = deque(maxlen=_PROMPTS_REMEMBERED)

    def marked(self, body: dict[str, Any]) -> dict[str, Any]:
        """Mark the system prompt, the messages before the last, and what repeats of the last."""
        if not body["messages"] or '"cache_control":' in json.dumps(body):  # the agent has chosen
            return body
        *before, last = body["messages"]
        if "tools" in body or any(each["role"] == "assistant" for each in before):
            last = _marked_turn(last)  # a conversation repeats all of it
        elif isinstance(last["content"], str):
            last = last | {"content": self._marked_where_it_repeats(last["content"])}
        if before:
            before[-1] = _marked_turn(before[-1])
        system = {"system": _marked(body["system"])} if "system" in body else {}
        return body | system | {"messages": [*before, last]}

    def _marked_where_it_repeats(self, text: str) -> Any:
        """Split a text into paragraphs, and mark the last that an earlier prompt began with too."""
        others = [each for each in tuple(self._earlier) if each != text]  # not a second try
        self._earlier.append(text)
        prefixes = (os.path.commonprefix([text, each]) for each in others)  # noqa: RUF071
        shared = max(map(len, prefixes), default=0)
        starts = [start for start in _paragraph_starts(text) if start <= shared]
        if starts[-1] < _WORTH_A_MARK:
            return text
        *repeated, rest = (
            {"type": "text", "text": text[start:end]}
            for start, end in zip(starts, [*starts[1:], None], strict=True)
        )
        return [*_marked(repeated), rest]


def _paragraph_starts(text: str) -> list[int]:
    """Return where each paragraph begins. A blank line inside a code fence ends none."""
    starts, place, fence = [0], 0, ""
    has_text = after_a_blank = False
    for line in text.splitlines(keepends=True):
        words = line.strip()
        if words and has_text and after_a_blank and not fence:
            starts.append(place)
        if fence and words.startswith(fence) and not words.strip("`"):
            fence = ""
        elif not fence and (opening := re.match("`{3,}", words)):
            fence = opening[0]
        has_text, after_a_blank = has_text or bool(words), not words
        place += len(line)
    return starts


def _marked_turn(turn: dict[str, Any]) -> dict[str, Any]:
    content = turn["content"]
    if isinstance(content, str) and content.strip():
        content = [{"type": "text", "text": content}]
    return turn | {"content": _marked(content)} if isinstance(content, list) else turn


def _marked(blocks: list[Any]) -> list[Any]:
    if not blocks or blocks[-1].get("type") in THINKING:
        return blocks
    return [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]
