"""A stream of bytes as lines, in bounded memory."""

import json
from typing import Any

from fmlbench.text import decode_output

MAX_LINE_BYTES = 8 * 2**20


class Lines:
    """Cuts chunks into lines. Of an overlong line, only the start is kept."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = bytes(self._pending) + whole[0]
            self._pending.clear()
        self._pending += rest[: MAX_LINE_BYTES - len(self._pending)]
        return [line[:MAX_LINE_BYTES] for line in whole]


def json_object(line: bytes) -> dict[str, Any] | None:
    """Return the JSON object that a line holds, or None if it holds anything else."""
    try:
        return json.loads(decode_output(line)) if line.startswith(b"{") else None
    except (ValueError, RecursionError):
        return None


# What comes of taking apart a record that has another shape than expected.
MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
