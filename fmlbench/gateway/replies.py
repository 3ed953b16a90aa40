"""Reading a reply as it passes, whole or as the events of a stream."""

from dataclasses import astuple
from typing import Any

from fmlbench.llm.completion import Usage, dig
from fmlbench.llm.usage import chat_usage, messages_usage, responses_usage


class PassingReply:
    """What has been seen of one reply so far. Each form of API has a subclass."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.raw_usage: Any = None
        self.counted = False  # the server has given its final count
        self.ended = False  # a client may take the last event for the end
        self.error: Any = None  # that came behind HTTP 200
        self.text: list[str] = []
        self.characters = 0  # of all that the model wrote, its reasoning and tool calls included

    def read(self, event: dict[str, Any]) -> None:
        """Take in the body of a reply, or one event of its stream."""
        raise NotImplementedError

    def _wrote(self, text: Any, everything: Any) -> None:
        if isinstance(text, str):
            self.text.append(text)
        self.characters += _characters(everything)


class ChatReply(PassingReply):
    def read(self, event: dict[str, Any]) -> None:
        self.error = event.get("error") or self.error
        choices = _items(event.get("choices"))
        for choice in choices:
            message = dig(choice, "delta") or dig(choice, "message")
            self._wrote(dig(message, "content"), message)
        if (usage := chat_usage(event.get("usage"))) != Usage():
            self.usage, self.raw_usage = usage, event["usage"]
            # Some servers put a running count in every chunk.
            self.counted = all(dig(choice, "finish_reason") for choice in choices)


class ResponsesReply(PassingReply):
    def read(self, event: dict[str, Any]) -> None:
        kind, response = event.get("type"), event.get("response") or event
        self.error = event if kind == "error" else dig(response, "error") or self.error
        self.ended = kind in ("response.completed", "response.incomplete", "response.failed")
        delta = event.get("delta")
        self._wrote(delta if kind == "response.output_text.delta" else None, delta)
        if output := _items(dig(response, "output")):  # all of it, once more after a stream
            self.text, self.characters = [], 0
            for item in output:
                parts = _items(dig(item, "content")) if dig(item, "type") == "message" else []
                self._wrote("".join(str(dig(part, "text") or "") for part in parts), item)
        if (usage := responses_usage(dig(response, "usage"))) != Usage():
            self.usage, self.raw_usage, self.counted = usage, response["usage"], True


class MessagesReply(PassingReply):
    def read(self, event: dict[str, Any]) -> None:
        kind, message = event.get("type"), event.get("message") or event
        self.error = event.get("error") or self.error
        self.ended = kind == "message_stop"
        for block in [*_items(dig(message, "content")), event.get("delta")]:
            self._wrote(dig(block, "text"), block)
        if isinstance(given := dig(message, "usage"), dict):
            # A later event leaves out, or blanks, what has not changed.
            self.raw_usage = (self.raw_usage or {}) | {k: n for k, n in given.items() if n}
            self.usage = _over_all_iterations({"input_tokens": 0} | self.raw_usage)
            self.counted = kind != "message_start"


def _over_all_iterations(usage: dict[str, Any]) -> Usage:
    """Add the tokens of a compaction, which is billed and is no part of the message's own count."""
    further = [each for each in _items(usage.get("iterations")) if dig(each, "type") != "message"]
    columns = zip(*(astuple(messages_usage(each)) for each in (usage, *further)), strict=True)
    return Usage(*(sum(filter(None, counts)) or counts[0] for counts in columns))


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _characters(value: Any) -> int:
    if isinstance(value, dict):
        labels = ("type", "role", "id", "signature", "encrypted_content")
        return sum(_characters(item) for name, item in value.items() if name not in labels)
    if isinstance(value, list):
        return sum(map(_characters, value))
    return len(value) if isinstance(value, str) else 0
