"""Writes a log's rows to a sealed Parquet file, and reads them back."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fmlbench.events import EVENT_TYPES, JSON_FIELDS
from fmlbench.store.layout import atomic_write
from fmlbench.store.rows import Row, timestamp

ENVELOPE = {
    "run_id": pa.string(),
    "seq": pa.int64(),
    "ts": pa.timestamp("us"),
    "elapsed": pa.float64(),
    "attempt": pa.int64(),
    "type": pa.string(),
    "version": pa.int64(),
    "hash": pa.string(),
    "transcript_hash": pa.string(),
    "redacted": pa.bool_(),
}
_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "string": pa.string(),
}
# Bounds the memory that sealing takes, however long the run.
_ROW_GROUP_BYTES = 8 * 2**20


@cache
def arrow_schema() -> pa.Schema:
    """Return the log's columns: the envelope, and then every field of every event."""
    columns = dict(ENVELOPE)
    for kind in EVENT_TYPES.values():
        for name, described in kind.model_json_schema()["properties"].items():
            column_type = pa.string() if name in JSON_FIELDS else _arrow_type(described)
            if columns.setdefault(name, column_type) != column_type:
                raise TypeError(f"{kind.__name__}.{name} clashes with the column of that name")
    return pa.schema(columns)


def _arrow_type(described: dict[str, Any]) -> pa.DataType:
    """Return the Arrow type for a field's JSON schema. An optional field lists its type first."""
    return _ARROW_TYPES[described.get("anyOf", [described])[0]["type"]]


def write_rows(target: Path, rows: Iterable[Row]) -> None:
    """Write the rows as one file, which replaces `target` only once it is whole."""
    schema = arrow_schema()
    with (
        atomic_write(target) as draft,
        pq.ParquetWriter(
            draft,
            schema,
            compression="zstd",
            write_page_checksum=True,
            write_statistics=["run_id", "type"],
            store_schema=False,
        ) as writer,
    ):
        for group in _row_groups(rows):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _row_groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Gather the rows into groups of a bounded size."""
    group: list[Row] = []
    size = 0
    for row in rows:
        group.append(row | {"ts": datetime.fromisoformat(row["ts"])})
        size += sum(len(value) + 50 for value in row.values() if isinstance(value, str))
        if size > _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def read_rows(path: Path) -> Iterator[Row]:
    """Yield a file's rows as a journal holds them: without nulls, and with the time as text."""
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        for batch in file.iter_batches(batch_size=256):
            for stored in batch.to_pylist():
                row = {name: value for name, value in stored.items() if value is not None}
                if not isinstance(row.get("ts"), datetime):
                    raise ValueError("an event has no time")
                yield row | {"ts": timestamp(row["ts"])}


def check_readable(path: Path, run_id: str) -> None:
    """Raise `OSError` or `ValueError` unless every page reads as part of this run's log."""
    expected = arrow_schema()
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            found = file.schema_arrow
            if not {"run_id", "seq", "type", "hash"} <= set(found.names) or any(
                field.name in expected.names and field.type != expected.field(field.name).type
                for field in found
            ):
                raise ValueError("its columns are not those of a log")
            for batch in file.iter_batches(batch_size=1024, use_threads=False):
                batch.validate(full=True)
                if batch["run_id"].unique().to_pylist() != [run_id]:
                    raise ValueError("it holds another run's events")
    except pa.ArrowException as error:
        raise ValueError(str(error)) from None
