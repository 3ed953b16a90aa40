"""A command's output, in bounded memory."""

import codecs
import contextlib
import json
import os
import time
from collections import defaultdict

from fmlbench.keys import known_secrets, without_secrets

HEAD_BYTES = 32 * 1024
TAIL_BYTES = 96 * 1024
_LIVE_CHARACTERS = 64 * 1024
_LIVE_SECONDS = 0.25


class Capture:
    """Keeps the start and the end of a stream, and counts what lay between."""

    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self.dropped = 0
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        tail = self._tail + chunk[room:]
        self.dropped += max(0, len(tail) - TAIL_BYTES)
        self._tail = tail[-TAIL_BYTES:]

    def text(self) -> str:
        gap = f"\n[... {self.dropped:,} bytes dropped ...]\n" if self.dropped else ""
        # Stages are told to print UTF-8, so nothing that they print is taken for a mark.
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


class LiveOutput:
    """Keeps a file up to date with the end of what a running command prints, for watchers."""

    def __init__(self, file: str | None) -> None:
        self._file = file
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders: dict[int, codecs.IncrementalDecoder] = defaultdict(
            lambda: decoder("replace")
        )
        self._stream: int | None = None
        self._latest = ""
        self._printed = self._shown = 0
        self._due = time.monotonic() + _LIVE_SECONDS  # a quick command writes nothing

    def add(self, chunk: bytes, stream: int) -> None:
        """Add what one of the streams printed. No line holds text of both."""
        if self._file:
            text = self._decoders[stream].decode(chunk)
            if stream != self._stream and self._latest and not self._latest.endswith("\n"):
                text = "\n" + text
            self._stream = stream
            self._printed += len(text)
            self._latest = (self._latest + text)[-_LIVE_CHARACTERS:]

    def write_if_due(self) -> None:
        if self._printed == self._shown or time.monotonic() < self._due:
            return
        cleaned = without_secrets(self._latest, known_secrets())
        self._printed += len(cleaned) - len(self._latest)
        self._latest = cleaned
        self._shown, self._due = self._printed, time.monotonic() + _LIVE_SECONDS
        with contextlib.suppress(OSError):
            with open(draft := f"{self._file}.draft", "w") as file:
                json.dump({"output": self._latest, "printed": self._printed}, file)
            os.replace(draft, str(self._file))
