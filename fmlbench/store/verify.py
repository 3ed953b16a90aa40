"""Checks that logs are as they were written, by their chains of hashes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fmlbench.digests import digest
from fmlbench.store.reading import DamagedLog
from fmlbench.store.rows import Row, chain_hash, transcript_hash

if TYPE_CHECKING:
    from fmlbench.store.sql import Connection


@dataclass(frozen=True)
class Checked:
    """What the check of one log found. The counts stop at the first problem."""

    run_id: str
    events: int
    redacted: int
    last_hash: str | None
    ended: bool
    problem: str | None


def verified(rows: Iterable[Row], run_id: str, *, must_end: bool = False) -> Iterator[Row]:
    """Pass the rows on, and raise `DamagedLog` at the first that is not as it was written."""
    previous, seq = None, 0
    try:
        for row in rows:
            if fault := _fault(previous, row, run_id, seq):
                raise DamagedLog(fault)
            yield row
            previous, seq = row, seq + 1
    except FileNotFoundError:
        raise
    except (DamagedLog, KeyError, OSError, TypeError, ValueError) as error:
        cause = error if isinstance(error, DamagedLog) else f"cannot be read: {error}"
        raise DamagedLog(f"Run {run_id}, event {seq}: {cause}".strip()) from None
    if previous is None or (must_end and previous["type"] != "run_ended"):
        raise DamagedLog(f"Run {run_id}, event {seq}: missing; the log is cut off before its end")


def _fault(previous: Row | None, row: Row, run_id: str, seq: int) -> str | None:
    """Say what is wrong with the row that stands at `seq`, or return None if nothing is."""
    if row["run_id"] != run_id:
        return "belongs to another run"
    if row["seq"] != seq:
        return f"removed or moved; event {row['seq']} stands in its place"
    if row["hash"] != chain_hash(previous, row):
        return f"changed ({row['type']})"
    expected = None if row.get("redacted") else row.get("transcript_hash")
    if transcript_hash(row) != expected:
        return f"its output or transcript was changed ({row['type']})"
    return None


def check_log(rows: Iterable[Row], run_id: str, *, must_end: bool) -> Checked:
    """Check a whole log, and report its damage rather than raise it."""
    count, redacted, last, problem = 0, 0, None, None
    try:
        for last in verified(rows, run_id, must_end=must_end):
            count += 1
            if last.get("redacted"):
                redacted += 1
    except DamagedLog as damage:
        problem = str(damage)
    ended = last is not None and last["type"] == "run_ended"
    return Checked(run_id, count, redacted, last["hash"] if last else None, ended, problem)


def store_digest(last_hashes: Mapping[str, str | None]) -> str:
    """Return one digest of many logs, which is the same for a store and its export."""
    return digest(dict(last_hashes))


def digest_of_views(db: "Connection") -> str:
    """Return the `store_digest` of the logs on this connection, without checking them."""
    last = db.execute("SELECT run_id, arg_max(hash, seq) FROM log GROUP BY run_id").fetchall()
    return store_digest(dict(last))
