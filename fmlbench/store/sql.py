"""Helps with DuckDB: it quotes texts, names and paths for a statement, and fetches results."""

import glob
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import duckdb

if TYPE_CHECKING:
    import pyarrow as pa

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


class QueryResult:
    """The result of a query, to be fetched once, with the same calls as a DuckDB relation.

    A relation binds its query twice, which takes a noticeable time for one like `leaderboard`.
    """

    def __init__(self, db: Connection, query: str) -> None:
        self._db = db
        self._query = query

    @cached_property
    def _executed(self) -> Connection:
        return self._db.execute(self._query)

    @property
    def columns(self) -> list[str]:
        return [column[0] for column in self._executed.description]

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self._executed.fetchall()

    def fetchmany(self, count: int) -> list[tuple[Any, ...]]:
        return self._executed.fetchmany(count)

    def to_arrow_table(self) -> "pa.Table":
        """Fetch the whole result. Ctrl-C stops the query, and is raised.

        It is fetched in a thread. Were DuckDB to see the signal itself, it would wait for its own
        threads without telling them to stop.
        """
        from concurrent.futures import ThreadPoolExecutor, wait

        with ThreadPoolExecutor(1) as thread:
            # Only a relation does it without a copy.
            fetching = thread.submit(lambda: self._db.sql(self._query).to_arrow_table())
            try:
                wait([fetching])
            finally:
                while not fetching.done():
                    self._db.interrupt()
                    wait([fetching], timeout=0.05)
        return fetching.result()


def records(db: Connection, query: str, *values: object) -> list[Record]:
    """Run a query with these values for its parameters, and return its rows."""
    names = [column[0] for column in db.execute(query, values).description]
    return [Record(**dict(zip(names, row, strict=True))) for row in db.fetchall()]
