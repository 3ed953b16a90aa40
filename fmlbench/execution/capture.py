"""A command's output, in bounded memory."""

HEAD_BYTES = 32 * 1024
TAIL_BYTES = 96 * 1024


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
