"""Keeps a store's views open between requests, and reads again only the logs that have changed.

Opening the views takes longer than a step may take to show. So one connection holds the whole
store as it once was, and serves every run that has not changed since. A run that has changed gets
a small connection of its own.
"""

import contextlib
import logging
import os
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import duckdb

from fmlbench.analysis.sql.connection import define_queries
from fmlbench.digests import digest
from fmlbench.errors import InputError, suggest
from fmlbench.store.caches import stamp
from fmlbench.store.layout import Store
from fmlbench.store.reading import has_writer
from fmlbench.store.sql import Connection, Record, records
from fmlbench.store.views import open_views
from fmlbench.terminal import logger, warn

_QUERIES = ["outcomes", "step_rates", "cost", "best_so_far"]
_RUNS = """
SELECT
    runs.*, outcomes.* EXCLUDE (run_id), steps_executed, steps_valid,
    total_tokens, cost_usd, whole_tokens, whole_cost_usd
FROM runs
JOIN outcomes USING (run_id)
JOIN step_rates USING (run_id)
JOIN cost USING (run_id)
"""
_MOST_LOGS_APART = 100  # beyond this many changed logs, reading the whole store is as quick
_KEPT_MEMORY = "48MB"


@dataclass(frozen=True)
class Look:
    """The store at one moment."""

    runs: dict[str, Record]  # by id
    problems: list[str]  # the warnings about damaged logs
    version: str  # changes with the logs that were looked at
    outline: str  # changes when a run begins or ends, or a log of notes changes

    def find(self, wanted: str) -> Record:
        """Return the run with this id, or the only one whose id starts so."""
        matches = [run for run_id, run in self.runs.items() if run_id.startswith(wanted)]
        if wanted in self.runs or (wanted and len(matches) == 1):
            return self.runs.get(wanted, matches[0])
        if any(f"{os.sep}{wanted}." in problem for problem in self.problems):
            raise InputError(f"Run {wanted} cannot be shown, since its log is damaged.")
        raise InputError(f"There is no run {wanted!r}. {suggest(wanted, self.runs)}")


class Reader:
    """Follows one store. Its methods can be called from any thread."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.RLock()
        self._stamps: dict[str, object] = {}
        self._runs: dict[str, Record] = {}
        self._whole: Connection | None = None
        self._whole_reads = 0
        self._newer: set[str] = set()  # the runs that have changed since `_whole` was opened
        self._apart: Connection | None = None
        self._apart_runs: Collection[str] = ()
        self._warnings = _Warnings()
        logger.addHandler(self._warnings)

    def look(self, only: Collection[str] = ()) -> Look:
        """Read what is new in the store. Given the whole ids of some runs, the others may lag."""
        with self._lock:
            only = only if self._runs.keys() >= set(only) else ()
            lagging = self._runs.keys() - only if only else set()
            now = {log: self._stamps.get(log) for log in lagging} | _log_stamps(self.store, lagging)
            changed = {log for log in now | self._stamps if now.get(log) != self._stamps.get(log)}
            if changed or not self._whole:
                self._warnings.forget(changed)
                if self._whole and changed <= now.keys() and self._read_apart(changed):
                    self._stamps |= {log: now[log] for log in changed}
                else:
                    now = _log_stamps(self.store) if lagging else now
                    self._read_whole()
                    self._stamps = now
            seen = [self._stamps.get(log) for log in sorted(only or self._stamps)]
            statuses = [(run.run_id, run.status) for run in self._runs.values()]
            return Look(
                self._runs,
                list(self._warnings.messages),
                version=digest([self._whole_reads, seen]),
                outline=digest([self._whole_reads, statuses]),
            )

    @contextlib.contextmanager
    def views_of(self, run_id: str) -> Iterator[Connection]:
        """Yield a connection that holds this run as it was last looked at, and maybe others."""
        with self._lock:
            if run_id in self._newer and run_id not in self._apart_runs:
                self._open_apart([run_id])
            db = self._apart if run_id in self._newer else self._whole
            assert db
            yield db
            _trim(db)

    def _read_whole(self) -> None:
        db = self._open(None)
        self._runs = {run.run_id: run for run in records(db, _RUNS)}
        _trim(db)
        if self._whole:
            self._whole.close()
        self._whole, self._newer, self._apart_runs = db, set(), ()
        self._whole_reads += 1

    def _read_apart(self, logs: set[str]) -> bool:
        """Read these logs alone, and tell whether that was enough.

        It is not for a log of notes, which may bear on any run. An extension bears on the run that
        it extends, so neither is it for such a run, nor where an extension has begun or ended.
        """
        known = [self._runs[run_id] for run_id in logs & self._runs.keys()]
        if len(logs) > _MOST_LOGS_APART or any(run.extended_by for run in known):
            return False
        found = {run.run_id: run for run in records(self._open_apart(logs), _RUNS)}
        before = {run.run_id: run.status for run in known}
        if found.keys() != logs or any(
            run.extended_from and run.status != before.get(run.run_id) for run in found.values()
        ):
            return False
        self._runs = self._runs | found
        self._newer |= logs
        return True

    def _open_apart(self, run_ids: Collection[str]) -> Connection:
        db = self._open(run_ids)
        if self._apart:
            self._apart.close()
        self._apart, self._apart_runs = db, run_ids
        return db

    def _open(self, only: Collection[str] | None) -> Connection:
        db = open_views(self.store, only)
        define_queries(db, self.store, _QUERIES, embedder=None)
        db.execute("CREATE TEMP TABLE runs AS FROM runs")  # or each mention would plan it anew
        return db


class _Warnings(logging.Handler):
    """Collects the warnings that reading gives, so that the pages can show them too."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.messages[record.getMessage()] = None

    def forget(self, logs: Collection[str]) -> None:
        """Drop the warnings about these logs, which may have been restored."""
        for message in list(self.messages):
            if any(log in message for log in logs):
                del self.messages[message]
                warn.cache_clear()


def _trim(db: Connection) -> None:
    """Have DuckDB drop most of the blocks that it has read, which it would keep for ever.

    A lasting limit would do the same, but a run with long transcripts could not be read under it.
    """
    with contextlib.suppress(duckdb.OutOfMemoryException):
        db.execute(f"SET memory_limit = '{_KEPT_MEMORY}'; RESET memory_limit")


def _log_stamps(store: Store, skipped: Collection[str] = ()) -> dict[str, object]:
    """Return for each log a value that changes when it is written to, or its writer dies."""
    stamps: dict[str, object] = {}
    for log, journal in store.files(".jsonl").items():
        if log not in skipped:
            stamps[log] = None
            with contextlib.suppress(OSError):  # it has just been sealed, or cannot be read
                stamps[log] = [has_writer(journal), stamp(journal)]
    sealed = store.files(".parquet")
    return stamps | {log: [stamp(file)] for log, file in sealed.items() if log not in skipped}
