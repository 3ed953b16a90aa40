"""Helps with DuckDB: it quotes texts, names and paths for a statement, and fetches named rows."""

import glob
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import duckdb

Connection = duckdb.DuckDBPyConnection
Record = SimpleNamespace  # one row of a result, with an attribute for each column


def sql_text(text: str) -> str:
    """Quote a text as a string literal of SQL."""
    return "'" + text.replace("'", "''") + "'"


def sql_name(name: str) -> str:
    """Quote the name of a view or a column."""
    return '"' + name.replace('"', '""') + '"'


def parquet_scan(files: Iterable[Path], *, union_by_name: bool = False) -> str:
    """Return the SQL that reads these files. No character of a path counts as a pattern."""
    listed = ", ".join(sql_text(glob.escape(str(path))) for path in files)
    return f"read_parquet([{listed}], union_by_name = {union_by_name}, hive_partitioning = false)"


def records(db: Connection, query: str, *values: object) -> list[Record]:
    """Run a query with these values for its parameters, and return its rows."""
    names = [column[0] for column in db.execute(query, values).description]
    return [Record(**dict(zip(names, row, strict=True))) for row in db.fetchall()]
