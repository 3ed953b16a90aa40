"""Reading a journal while its run may still be writing."""

import fcntl
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fmlbench.errors import FmlbenchError


class DamagedLog(FmlbenchError):
    pass


def journal_line(row: dict[str, Any]) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def journal_rows(path: Path) -> Iterator[dict[str, Any]]:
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
    with journal.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
