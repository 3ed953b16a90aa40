"""The writer of one run's log.

DuckDB allows a single writing process, so each run appends to a JSON Lines file of its own, under
a lock that the kernel drops when the process dies. A finished run is sealed to Parquet.
"""

import fcntl
import io
import os
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import FmlbenchError
from fmlbench.events import Event
from fmlbench.store.layout import Store, new_run_id, sync
from fmlbench.store.reading import journal_line, journal_rows
from fmlbench.store.rows import Row, next_row
from fmlbench.store.verify import verified
from fmlbench.terminal import warn

_LOCK_TRIES = 50  # a reader holds the lock for an instant, to see whether the run is alive


class _Tip(NamedTuple):
    size: int
    row: Row | None


class Journal:
    def __init__(self, store: Store, resume: str | None = None) -> None:
        """Start a new log, or take over the one that the run `resume` left."""
        store.migrate()
        self.store = store
        self.run_id = resume or new_run_id()
        self._path = store.journal(self.run_id)
        self._torn = bool(resume)
        self._lock = threading.Lock()
        if resume:
            self._draft = None
            self._file = locked(self._path)
            try:
                self._tip = self._last_whole_event()
            except BaseException:
                self._file.close()
                raise
        else:
            # Hidden until its first events are in, so that no kill leaves a run without a start.
            self._draft = self._path.with_name(f".{self._path.name}.draft")
            self._file = self._draft.open("xb", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            self._tip = _Tip(0, None)
        last = self._tip.row
        self._attempt = last["attempt"] + 1 if last else 0
        self._clock_zero = time.monotonic() - (last["elapsed"] if last else 0)

    @property
    def elapsed(self) -> float:
        """Seconds over all attempts, without the time between them."""
        return float(time.monotonic() - self._clock_zero)

    @property
    def closed(self) -> bool:
        return self._file.closed

    def rows(self) -> Iterator[Row]:
        return journal_rows(self._path)

    def append(self, *events: Event) -> None:
        """Return once the events are on disk."""
        with self._lock:
            row, lines = self._tip.row, []
            for event in events:
                row = next_row(row, event, self.run_id, self._attempt, self.elapsed)
                lines.append(journal_line(row))
            self._write(b"".join(lines), row)
            if self._draft:
                self._draft.rename(self._path)
                self._draft = None
                sync(self.store.runs)

    def _write(self, data: bytes, last: Row | None) -> None:
        descriptor, start = self._file.fileno(), self._tip.size
        if self._torn:  # a signal, a kill or a full disk cut the last write short
            os.ftruncate(descriptor, start)
        self._torn = True
        written = 0
        while written < len(data):
            written += os.pwrite(descriptor, data[written:], start + written)
        os.fsync(descriptor)
        self._tip = _Tip(start + written, last)
        self._torn = False

    def _last_whole_event(self) -> _Tip:
        size = 0
        with self._path.open("rb") as file:
            for line in file:
                if b"\0" in line:
                    self._drop_blank_tail(size, file.readlines())
                    break
                size += len(line) if line.endswith(b"\n") else 0
        last = None
        for last in verified(self.rows(), self.run_id):  # noqa: B007
            pass
        return _Tip(size, last)

    def _drop_blank_tail(self, size: int, later_lines: list[bytes]) -> None:
        """A power cut can leave blank blocks in the last write. Earlier ones are damage."""
        if size and not any(b'"type": "step_ended"' in line for line in later_lines[:-1]):
            kept = shutil.copy(self._path, self._path.with_suffix(f".{time.time_ns()}.damaged"))
            self._file.truncate(size)
            warn(f"{self._path} ends in blank blocks, and is cut there. {kept} is a copy.")

    def seal(self) -> None:
        from fmlbench.store.parquet import write_rows

        write_rows(self.store.sealed(self.run_id), self.rows())
        self._path.unlink()

    def close(self) -> None:
        with self._lock:
            self._file.close()
            if self._draft:
                self._draft.unlink(missing_ok=True)


def locked(journal: Path) -> io.FileIO:
    """The journal, open for writing by this process alone."""
    for _ in range(_LOCK_TRIES):
        try:
            file = journal.open("r+b", buffering=0)
        except FileNotFoundError:
            raise FmlbenchError(f"Run {journal.stem} has just finished.") from None
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last writer may have sealed or replaced it since we opened it.
            if os.path.samestat(os.fstat(file.fileno()), journal.stat()):
                return file
        except (BlockingIOError, FileNotFoundError):
            time.sleep(0.02)
        file.close()
    raise FmlbenchError(
        f"Run {journal.stem} is still running in another process. Wait for it, or stop it first."
    )
