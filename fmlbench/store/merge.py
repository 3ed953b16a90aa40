"""Adding a whole log to a store, once."""

import re
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from typing import Literal

from filelock import FileLock

from fmlbench.errors import FmlbenchError
from fmlbench.events import EVENT_TYPES
from fmlbench.store.imported import mark_imported
from fmlbench.store.journal_file import JournalFile
from fmlbench.store.layout import Store
from fmlbench.store.logs import stored_rows
from fmlbench.store.packing import Packer
from fmlbench.store.parquet import ENVELOPE, write_rows
from fmlbench.store.rows import Row, event_of
from fmlbench.store.verify import verified

Merged = Literal["added", "extended", "unchanged"]

_RUN_ID = re.compile(r"[A-Za-z0-9][\w-]{0,99}", re.ASCII)


def add_log(
    store: Store,
    given: Iterable[Row],
    run_id: str | None = None,
    *,
    must_end: bool = False,
    imported: bool = False,
) -> Merged:
    """Add a log to the store, or extend the store's shorter copy of it.

    A log that is damaged, or at odds with that copy, is refused. `imported` marks a new one as a
    stranger's.
    """
    if run_id is None:
        given = list(given)
        run_id = str(given[0]["run_id"])
    rows = checked_rows(given, run_id, must_end=must_end)
    store.migrate()
    with FileLock(store.runs / ".import.lock"):
        known = _known(store, run_id)
        if _union(known, rows) == known:
            return "unchanged"
        if imported and not known:
            mark_imported(store, run_id)
        journal = store.journal(run_id)
        with closing(JournalFile(journal, exists=journal.exists())) as file:
            known = _known(store, run_id)  # again, now that no run can add to it
            write_log(store, _union(known, rows), file)
    return "extended" if known else "added"


def checked_rows(given: Iterable[Row], run_id: str, *, must_end: bool = False) -> list[Row]:
    """Return the rows of a log from elsewhere, or raise `FmlbenchError` if it cannot be stored."""
    if not _RUN_ID.fullmatch(run_id):
        raise FmlbenchError(f"{run_id[:100]!r} is no run id")
    return [_storable(row) for row in verified(given, run_id, must_end=must_end)]


def _known(store: Store, run_id: str) -> list[Row]:
    if store.journal(run_id).exists() or store.sealed(run_id).exists():
        return list(verified(stored_rows(store, run_id), run_id))
    return []


def _union(ours: list[Row], theirs: list[Row]) -> list[Row]:
    """Return the longer log, with every transcript that either has."""
    shared = []
    for own, other in zip(ours, theirs, strict=False):
        if own["hash"] != other["hash"]:
            raise FmlbenchError(
                f"Run {own['run_id']} differs from this store's copy from event {own['seq']} on; "
                "perhaps both were resumed. This store's copy is kept"
            )
        shared.append(other if own.get("redacted") and not other.get("redacted") else own)
    return shared + max(ours, theirs, key=len)[len(shared) :]


def _storable(row: Row) -> Row:
    """Check that a row is an event which we can query, since its hashes can be forged."""
    kind = EVENT_TYPES.get(row["type"])
    place = f"Run {row['run_id']}, event {row['seq']}"
    if not kind or row.keys() - ENVELOPE.keys() - kind.model_fields.keys():
        raise FmlbenchError(f"{place}: written by a newer fmlbench. Upgrade this one")
    try:
        event_of(row)
        datetime.fromisoformat(row["ts"])
        if (type(row["attempt"]), type(row["elapsed"])) != (int, float):
            raise TypeError
    except (KeyError, TypeError, ValueError):
        raise FmlbenchError(f"{place}: not a valid {row['type']} event") from None
    return row


def write_log(store: Store, rows: list[Row], journal: JournalFile) -> None:
    """Write a whole log: sealed if it cannot go on, and otherwise as this journal."""
    last, resumable = rows[-1], rows[0].get("origin", "native") == "native"
    ended = last["type"] == "run_ended" and (last["status"] == "finished" or not resumable)
    if ended or store.sealed(last["run_id"]).exists():
        write_rows(store.sealed(last["run_id"]), rows)
        journal.remove()
    else:
        journal.truncate(0)
        journal.write_at(0, b"".join(map(Packer().line, rows)))
        journal.commit()
