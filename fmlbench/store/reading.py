"""Reading a journal while its run may still be writing."""

import fcntl
import json
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from fmlbench.errors import FmlbenchError

_MOST_BYTES_AT_ONCE = 16 * 2**20


class DamagedLog(FmlbenchError):
    """A log is not as it was written."""


def journal_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the whole events of a journal, in order."""
    from fmlbench.events import JSON_FIELDS  # slow to import, and most stores have no journal

    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if not line.endswith(b"\n"):
                return  # still being written, or cut off before it was acknowledged
            try:
                row = json.loads(line)
                for name in JSON_FIELDS & row.keys():
                    json.loads(row[name])
            except (AttributeError, TypeError, ValueError):
                row = None
            if not isinstance(row, dict):
                raise DamagedLog(f"line {number} of {path} is not an event")
            yield row


def has_writer(journal: Path) -> bool:
    """Tell whether some process holds the journal open for writing."""
    with journal.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class Tail:
    """Follows a journal as it grows."""

    def __init__(self) -> None:
        self._end = 0
        self._last_line = b""

    def read(self, path: Path) -> tuple[int, list[bytes]]:
        """Return a position and the next whole lines from there; none when it is up to date.

        The position falls back to 0 if the writer has taken back a write that was cut short.
        """
        with path.open("rb") as journal:
            journal.seek(self._end - len(self._last_line))
            if journal.read(len(self._last_line)) != self._last_line:
                self._end, self._last_line = journal.seek(0), b""
            read = journal.readlines(_MOST_BYTES_AT_ONCE)
        start, lines = self._end, list(takewhile(lambda line: line.endswith(b"\n"), read))
        if lines:
            self._end, self._last_line = start + sum(map(len, lines)), lines[-1]
        return start, lines
