"""Finds the integrity findings in the background, since that reads the code of every step."""

import re
import threading
import time
from dataclasses import dataclass

from fmlbench.analysis.sql.catalog import find_query
from fmlbench.analysis.sql.connection import define_queries
from fmlbench.errors import FmlbenchError
from fmlbench.report.findings import findings
from fmlbench.store.layout import Store
from fmlbench.store.sql import Record
from fmlbench.store.views import open_views
from fmlbench.viewer.child import Child

_MOST_FINDINGS = 1000
_REST = 3  # times as long as a search took, so that a live store does not keep a core busy


@dataclass(frozen=True)
class Findings:
    """What one search found."""

    version: str  # of the store
    counts: list[Record]
    some: list[Record]
    failure: str | None = None


class IntegritySearch:
    """Keeps the latest findings, and searches again when the store has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._latest: Findings | None = None
        self._not_before = 0.0

    def latest(self, version: str) -> Findings | None:
        """Return the latest findings, which may be of an older version, or None at first."""
        is_stale = not self._latest or self._latest.version != version
        if is_stale and time.monotonic() >= self._not_before and self._lock.acquire(blocking=False):
            threading.Thread(target=self._search, args=[version], daemon=True).start()
        return self._latest

    def _search(self, version: str) -> None:
        started = time.monotonic()
        try:
            self._latest = Findings(version, *Child(_find, self._store).result())
        except FmlbenchError as error:
            self._latest = Findings(version, [], [], str(error))
        finally:
            self._not_before = time.monotonic() + min(60, _REST * (time.monotonic() - started))
            self._lock.release()


def meanings() -> dict[str, str]:
    """Return the first sentence that the query's header has on each kind of finding."""
    header = find_query("integrity").sql.replace("\n--   ", " ")
    return dict(re.findall(r"^-- (\w+): (.*?)\.(?: |$)", header, re.MULTILINE))


def _find(store: Store) -> tuple[list[Record], list[Record]]:
    with open_views(store) as db:
        # DuckDB spills to disk beyond the limit, but needs up to a kilobyte for each step.
        ((megabytes,),) = db.execute("SELECT greatest(100, count(*) // 1000) FROM steps").fetchall()
        db.execute(f"SET threads = 1; SET memory_limit = '{megabytes}MB'")
        define_queries(db, store, ["integrity"], embedder=None)
        return findings(db, _MOST_FINDINGS)
