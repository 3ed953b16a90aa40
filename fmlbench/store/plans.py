"""Writes and compares the logs that hold a sweep's plan.

A planned run is given here as the fields of `RunPlanned`, in the form that a row has them: `params`
is JSON text with no key in it. Making an event of each would take several times as long.
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from fmlbench.events import Event, RunEnded, RunPlanned
from fmlbench.store.layout import Store, new_run_id
from fmlbench.store.parquet import ENVELOPE, write_rows
from fmlbench.store.rows import Row, chain_hash, next_row

_FIELDS = [name for name in RunPlanned.model_fields if name not in Event.model_fields]


def write_plan(store: Store, plan: Iterable[Row]) -> None:
    """Write a plan as a sealed log of its own.

    It has no journal, so that a kill cannot leave part of a plan to supersede a whole one.
    """
    log_id = new_run_id()
    write_rows(store.sealed(log_id), _rows(log_id, plan))


def _rows(log_id: str, plan: Iterable[Row]) -> Iterator[Row]:
    blank = next_row(None, RunPlanned(task="", agent=""), log_id, attempt=0, elapsed=0)
    envelope = {name: value for name, value in blank.items() if name in ENVELOPE}
    previous = None
    for seq, run in enumerate(plan):
        fields = {name: run[name] for name in _FIELDS if run[name] is not None}
        row = envelope | fields | {"seq": seq}
        row["hash"] = chain_hash(previous, row)
        yield (previous := row)
    yield next_row(previous, RunEnded(status="finished"), log_id, attempt=0, elapsed=0)


def holds_plan(store: Store, log_id: str, plan: Iterable[Row]) -> bool:
    """Tell whether a sealed log plans exactly these runs, in any order. A damaged one does not."""
    try:
        with pq.ParquetFile(store.sealed(log_id), page_checksum_verification=True) as file:
            planned = file.read(_FIELDS)[:-1]  # the last row ends the log
    except (OSError, pa.ArrowException):
        return False
    logged = zip(*(column.to_pylist() for column in planned.columns), strict=True)
    return set(logged) == {tuple(run[name] for name in _FIELDS) for run in plan}
