"""Runs the statements of the SQL console.

They pass the same guard as those of `fmlbench sql`. Beyond that, they cannot read files or reach
the network, and each has a limit of time and of memory.
"""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import anyio

from fmlbench.analysis.sql.at_budget import WHOLE_RUNS, AtBudget
from fmlbench.analysis.sql.catalog import OWN, Query
from fmlbench.analysis.sql.run_filter import RunFilter
from fmlbench.analysis.sql.statements import run_query
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.report.trees import shortened
from fmlbench.store.caches import writable_cache
from fmlbench.store.layout import Store
from fmlbench.store.sql import Connection, QueryResult
from fmlbench.terminal import duration
from fmlbench.viewer.child import Child

MOST_ROWS = 500
DOWNLOADS = {"csv": "CSV", "json": "JSON", "parquet": "Parquet", "md": "Markdown", "tex": "LaTeX"}
_LONGEST_CELL = 2000
_DUCKDB_MEMORY = "200MB"
_MOST_BYTES = 10**9  # of the whole process, which also holds the rows of a download
_AT_ONCE = 2
_ELSEWHERE = "Narrow it, or run it with `fmlbench sql`, which has no such limit."

Result = TypeVar("Result")
Save = Callable[[QueryResult, None, Path], None]  # writes a file in the format of its ending


class Preview(NamedTuple):
    """The first rows of a result. A value is None, a number or a text."""

    columns: list[str]
    rows: list[list[Any]]
    has_more: bool


class Console:
    """Runs each statement in a process of its own."""

    def __init__(self, store: Store, seconds: float, save: Save) -> None:
        self.seconds = seconds
        self._store = store
        self._save = save
        self._turns = anyio.Semaphore(_AT_ONCE)
        self._closed = False

    async def preview(self, statement: str) -> Preview:
        """Return the first rows. Cancelling this, or `download`, stops the statement."""
        return await self._within_limits(_preview, statement)

    async def download(self, statement: str, file: Path) -> None:
        """Write every row to a file, whose ending is one of `DOWNLOADS`."""
        await self._within_limits(_download, statement, file, self._save)

    def close(self) -> None:
        """Stop every statement."""
        self._closed = True

    async def _within_limits(self, function: Callable[..., Result], *arguments: object) -> Result:
        async with self._turns:
            child = Child(function, self._store, *arguments)
            deadline = time.monotonic() + self.seconds
            try:
                while not child.has_ended():
                    self._check(child, deadline)
                    await anyio.sleep(0.02)
                return child.result()
            finally:
                child.stop()

    def _check(self, child: Child[Any], deadline: float) -> None:
        if self._closed:
            raise FmlbenchError("The viewer has been stopped.")
        if time.monotonic() > deadline:
            raise InputError(
                f"The statement took longer than {duration(self.seconds)}, and was stopped. "
                f"{_ELSEWHERE} `fmlbench view --sql-limit 2m` allows more time here."
            )
        if child.memory() > _MOST_BYTES:
            raise InputError(f"The statement took too much memory, and was stopped. {_ELSEWHERE}")


@dataclass(frozen=True)
class _EveryRunAndNoFile(RunFilter):
    """Opens views that can read the store's logs and embeddings, and nothing else."""

    def open(self, store: Store, at: AtBudget = WHOLE_RUNS) -> Connection:
        db = super().open(store, at)
        caches = [str(cache / "embeddings") for cache in (store.cache, writable_cache(store))]
        db.execute(f"SET temp_directory = ''; SET memory_limit = '{_DUCKDB_MEMORY}'")
        db.execute("SET threads = 1; SET allowed_directories = ?", [caches])
        db.execute("SET enable_external_access = false")
        return db


def _result(store: Store, statement: str) -> AbstractContextManager[QueryResult]:
    os.environ["HF_HUB_OFFLINE"] = "1"  # or a query on embeddings might fetch their model
    return run_query(store, Query("", OWN, statement), _EveryRunAndNoFile(), None)


def _preview(store: Store, statement: str) -> Preview:
    with _result(store, statement) as result:
        rows = result.fetchmany(MOST_ROWS + 1)
        shown = [[_cell(value) for value in row] for row in rows[:MOST_ROWS]]
        return Preview(result.columns, shown, has_more=len(rows) > MOST_ROWS)


def _download(store: Store, statement: str, file: Path, save: Save) -> None:
    with _result(store, statement) as result:
        save(result, None, file)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, int | float):
        return value
    return shortened(str(value), _LONGEST_CELL)


def in_plain_words(error: FmlbenchError) -> str:
    """Return a statement's error, with the console's own hints in place of DuckDB's."""
    message = str(error)
    if message.startswith("Permission Error"):
        return "The console reads only the store. To read a file as well, use `fmlbench sql`."
    if message.startswith("Out of Memory Error"):
        return f"The statement needs more than the console's {_DUCKDB_MEMORY}. {_ELSEWHERE}"
    message = message.replace("use --output", "download it")
    return message.removesuffix("\n`fmlbench sql 'SHOW TABLES'` lists the views.")
