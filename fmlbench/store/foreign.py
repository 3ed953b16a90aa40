"""Stores a run that another program recorded as an ordinary log."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError
from fmlbench.events import TRANSCRIPT_FIELDS, Event
from fmlbench.store.layout import Store
from fmlbench.store.logs import stored_rows
from fmlbench.store.merge import Merged, add_log
from fmlbench.store.rows import Row, chain_hash, next_row
from fmlbench.store.verify import verified

# Every event needs a time. The views show this one as NULL.
UNKNOWN_TIME = datetime(1970, 1, 1)
# The first two follow from the folder that was imported; `transcript_hash` covers the last.
_INCIDENTAL = {"origin", "round", "hash", "redacted", *TRANSCRIPT_FIELDS}


@dataclass(frozen=True)
class ForeignRun:
    """The events of one run, as an importer has read them from another program's files."""

    place: str  # in the source, for messages
    identity: object  # JSON that makes it this run, wherever its files lie
    events: Sequence[Event]
    started: datetime | None = None
    seconds: float | None = None

    @property
    def run_id(self) -> str:
        """Derive the id from the run's identity, so that importing twice adds nothing."""
        code = base64.b32encode(bytes.fromhex(digest(self.identity))).decode().lower()
        return code.lstrip("234567")[:12]  # a letter first, as in our own ids

    def rows(self) -> list[Row]:
        """Return the events as a chained log. Only the first and the last can have a time."""
        run_id, ended = self.run_id, None
        if self.started and self.seconds is not None:
            ended = self.started + timedelta(seconds=self.seconds)
        moments = [self.started, *[None] * (len(self.events) - 2), ended]
        rows: list[Row] = []
        for event, moment in zip(self.events, moments, strict=True):
            previous = rows[-1] if rows else None
            rows.append(next_row(previous, event, run_id, 0, 0, moment or UNKNOWN_TIME))
        rows[-1]["elapsed"] = float(self.seconds or 0)  # with all its digits
        rows[-1]["hash"] = chain_hash(rows[-2], rows[-1])
        return rows


def add_foreign(store: Store, run: ForeignRun, *, replace: bool) -> Merged | Literal["replaced"]:
    """Add the run to the store, and say what came of it.

    A run that the store has with other details, or damaged, is an error without `replace`.
    """
    rows, known = run.rows(), store.sealed(run.run_id)
    if not known.exists():
        return add_log(store, rows)
    try:
        if _essence(verified(stored_rows(store, run.run_id), run.run_id)) == _essence(rows):
            return "unchanged"
        state = "with other details"
    except FmlbenchError:
        state = "damaged"
    if not replace:
        raise FmlbenchError(
            f"{run.place}: the store has it as run {run.run_id}, {state}. Add --replace to "
            "take this version."
        )
    known.unlink()
    add_log(store, rows)
    return "replaced"


def _essence(rows: Iterable[Row]) -> list[Row]:
    """Return the rows without the fields in which two imports of one run may differ."""
    return [{name: row[name] for name in row.keys() - _INCIDENTAL} for row in rows]
