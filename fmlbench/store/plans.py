"""Writes and compares the logs that hold a sweep's plan."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from fmlbench.events import RunEnded, RunPlanned
from fmlbench.store.layout import Store, new_run_id
from fmlbench.store.parquet import write_rows
from fmlbench.store.rows import Row, next_row

_COMPARED = [name for name in RunPlanned.model_fields if name != "step"]


def write_plan(store: Store, plan: Iterable[RunPlanned]) -> None:
    """Write a plan as a sealed log of its own.

    It has no journal, so that a kill cannot leave part of a plan to supersede a whole one.
    """
    log_id = new_run_id()

    def rows() -> Iterator[Row]:
        row = None
        for event in chain(plan, [RunEnded(status="finished")]):
            yield (row := next_row(row, event, log_id, attempt=0, elapsed=0))

    write_rows(store.sealed(log_id), rows())


def holds_plan(store: Store, log_id: str, plan: Iterable[Row]) -> bool:
    """Tell whether a sealed log plans exactly these runs, in any order. A damaged one does not."""
    try:
        table = pq.read_table(
            store.sealed(log_id), columns=_COMPARED, filters=[("type", "=", RunPlanned.type)]
        )
    except (OSError, pa.ArrowException):
        return False
    logged = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return set(logged) == {tuple(run[name] for name in _COMPARED) for run in plan}
