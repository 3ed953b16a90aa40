"""The events of a stream of Anthropic's Messages API."""

from typing import Any

from fmlbench.llm.completion import dig
from fmlbench.llm.messages import text_of
from fmlbench.llm.providers.anthropic_messages import tool_input


class StreamedMessage:
    """Puts a message together from the events of its stream."""

    def __init__(self) -> None:
        self.is_whole = False
        self._fields: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[str, dict[str, Any]] = {}
        self._inputs: dict[str, str] = {}

    def add(self, event: Any) -> None:
        index, delta = str(dig(event, "index")), _object(event, "delta")
        match dig(event, "type"):
            case "message_start":
                self._usage |= _object(event, "message", "usage")
            case "content_block_start":
                self._blocks[index] = _object(event, "content_block")
            case "content_block_delta":
                block = self._blocks.setdefault(index, {"type": "text"})
                for name in ("text", "thinking", "signature"):
                    if name in delta:
                        block[name] = text_of(block.get(name)) + text_of(delta[name])
                if piece := text_of(delta.get("partial_json")):
                    self._inputs[index] = self._inputs.get(index, "") + piece
            case "message_delta":
                self._fields |= delta
                counts = _object(event, "usage")  # totals so far, or null for "as before"
                self._usage |= {name: n for name, n in counts.items() if n is not None}
            case "message_stop":
                self.is_whole = True

    @property
    def body(self) -> dict[str, Any]:
        """The message so far, as a request without a stream would get it."""
        content = [
            block | {"input": tool_input(self._inputs[index])} if index in self._inputs else block
            for index, block in self._blocks.items()
        ]
        return self._fields | {"content": content, "usage": self._usage}


def _object(value: Any, *keys: str) -> dict[str, Any]:
    found = dig(value, *keys)
    return dict(found) if isinstance(found, dict) else {}
