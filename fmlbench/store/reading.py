"""Reading a journal while its run may still be writing."""

import os
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from fmlbench.errors import FmlbenchError
from fmlbench.store.packing import Unpacker
from fmlbench.store.writers import has_writer
from fmlbench.terminal import warn

__all__ = ["DamagedLog", "Tail", "has_writer", "journal_rows", "parsed_lines", "warn_of_unreadable"]

Parsed = TypeVar("Parsed")

_MOST_BYTES_AT_ONCE = 16 * 2**20


class DamagedLog(FmlbenchError):
    """A log is not as it was written."""


def journal_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the whole events of a journal, in order."""
    return parsed_lines(path, Unpacker().row)


def parsed_lines(path: Path, parse: Callable[[bytes], Parsed]) -> Iterator[Parsed]:
    """Yield what `parse` makes of each whole line. Its `ValueError` means damage."""
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if not line.endswith(b"\n"):
                return  # still being written, or cut off before it was acknowledged
            try:
                parsed = parse(line)
            except ValueError:
                raise DamagedLog(f"line {number} of {path} is not an event") from None
            yield parsed


def warn_of_unreadable(log: Path, error: OSError) -> None:
    cause = os.strerror(error.errno) if error.errno else error
    warn(f"{log} cannot be read ({cause}), and its run is left out. Check its rights.")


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
