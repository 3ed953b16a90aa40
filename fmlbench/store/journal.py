"""The writer of one run's log.

DuckDB allows a single writing process, so each run appends to a JSON Lines file of its own, under
a lock that the kernel drops when the process dies. A finished run is sealed to Parquet.
"""

import fcntl
import json
import os
import threading
import time
from typing import NamedTuple

from fmlbench.events import Event
from fmlbench.store.layout import Store, new_run_id, sync
from fmlbench.store.reading import journal_rows
from fmlbench.store.rows import Row, next_row


class _Tip(NamedTuple):
    size: int
    row: Row | None


class Journal:
    def __init__(self, store: Store) -> None:
        store.migrate()
        self.store = store
        self.run_id = new_run_id()
        self._path = store.journal(self.run_id)
        self._file = self._path.open("xb", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        sync(store.runs)
        self._tip = _Tip(0, None)
        self._torn = False
        self._attempt = 0
        self._clock_zero = time.monotonic()
        self._lock = threading.Lock()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._clock_zero

    @property
    def closed(self) -> bool:
        return self._file.closed

    def append(self, *events: Event) -> None:
        """Return once the events are on disk."""
        with self._lock:
            row, lines = self._tip.row, []
            for event in events:
                row = next_row(row, event, self.run_id, self._attempt, self.elapsed)
                lines.append(json.dumps(row, ensure_ascii=False) + "\n")
            self._write("".join(lines).encode(), row)

    def _write(self, data: bytes, last: Row | None) -> None:
        descriptor, start = self._file.fileno(), self._tip.size
        if self._torn:  # a signal or a full disk cut the last write short
            os.ftruncate(descriptor, start)
        self._torn = True
        written = 0
        while written < len(data):
            written += os.pwrite(descriptor, data[written:], start + written)
        os.fsync(descriptor)
        self._tip = _Tip(start + written, last)
        self._torn = False

    def seal(self) -> None:
        from fmlbench.store.parquet import write_rows

        write_rows(self.store.sealed(self.run_id), journal_rows(self._path))
        self._path.unlink()

    def close(self) -> None:
        with self._lock:
            self._file.close()
