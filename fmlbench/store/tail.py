"""Following a journal as it grows."""

from itertools import takewhile
from pathlib import Path

_MOST_BYTES = 16 * 2**20


class Tail:
    def __init__(self) -> None:
        self._end = 0
        self._last_line = b""

    def read(self, path: Path) -> tuple[int, list[bytes]]:
        """A position and the next whole lines from there; none when it is up to date.

        The position falls back to 0 if the writer has taken back a write that was cut short.
        """
        with path.open("rb") as journal:
            journal.seek(self._end - len(self._last_line))
            if journal.read(len(self._last_line)) != self._last_line:
                self._end, self._last_line = journal.seek(0), b""
            read = journal.readlines(_MOST_BYTES)
        start, lines = self._end, list(takewhile(lambda line: line.endswith(b"\n"), read))
        if lines:
            self._end, self._last_line = start + sum(map(len, lines)), lines[-1]
        return start, lines
