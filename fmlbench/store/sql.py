"""Text and paths inside a DuckDB statement."""

import glob
from collections.abc import Iterable
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_scan(files: Iterable[Path], *, union_by_name: bool = False) -> str:
    listed = ", ".join(sql_text(glob.escape(str(path))) for path in files)
    return f"read_parquet([{listed}], union_by_name = {union_by_name}, hive_partitioning = false)"
