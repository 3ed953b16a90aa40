"""An event as a row of the log, and the hash chain that links the rows.

A row is a flat dictionary without nulls, the same whether it comes from a journal or from Parquet.
Leaving nulls out of the hash lets a later version add columns without touching old hashes.
A row whose transcript fields were left out on purpose has `redacted` set.
"""

import json
from datetime import UTC, datetime
from typing import Any

from fmlbench.digests import canonical_json, digest
from fmlbench.events import EVENT_TYPES, JSON_FIELDS, TRANSCRIPT_FIELDS, Event
from fmlbench.keys import known_secrets, without_secrets

Row = dict[str, Any]

# Not the code, which must stay as it was run.
_MAY_HOLD_A_KEY = TRANSCRIPT_FIELDS | {"command", "idea", "params", "reason"}


def timestamp(moment: datetime) -> str:
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return in_utc.replace(tzinfo=None).isoformat(timespec="microseconds")


def next_row(
    previous: Row | None,
    event: Event,
    run_id: str,
    attempt: int,
    elapsed: float,
    moment: datetime | None = None,
) -> Row:
    """Turn an event into the row that follows `previous`, with any key of the user's taken out."""
    row: Row = {
        "run_id": run_id,
        "seq": previous["seq"] + 1 if previous else 0,
        "ts": timestamp(moment or datetime.now(UTC)),
        "elapsed": round(float(elapsed), 6),
        "attempt": attempt,
        "type": event.type,
        "version": event.version,
    }
    for name, value in event:
        if value is not None:
            row[name] = canonical_json(value) if name in JSON_FIELDS else value
    if free_text := _MAY_HOLD_A_KEY & row.keys():
        secrets = known_secrets()
        row |= {name: without_secrets(row[name], secrets) for name in free_text}
    if transcript := transcript_hash(row):
        row["transcript_hash"] = transcript
    row["hash"] = chain_hash(previous, row)
    return row


def transcript_hash(row: Row) -> str | None:
    transcript = {name: row[name] for name in TRANSCRIPT_FIELDS & row.keys()}
    return digest(transcript) if transcript else None


def chain_hash(previous: Row | None, row: Row) -> str:
    covered = {name: row[name] for name in row.keys() - TRANSCRIPT_FIELDS - {"hash", "redacted"}}
    return digest([previous["hash"] if previous else None, covered])


def event_of(row: Row) -> Event:
    """Rebuild the event that a row was made from."""
    kind = EVENT_TYPES[row["type"]]
    # A row has no nulls, and none of the fields that were added after it was written.
    fields = {
        name: row.get(name)
        for name, field in kind.model_fields.items()
        if name in row or field.is_required()
    }
    for name in JSON_FIELDS & row.keys():
        fields[name] = json.loads(row[name])
    return kind(**fields)
