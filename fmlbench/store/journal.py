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
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import FmlbenchError
from fmlbench.events import Event
from fmlbench.store.layout import Store, new_run_id, sync
from fmlbench.store.reading import journal_rows
from fmlbench.store.rows import Row, journal_line, next_row
from fmlbench.store.verify import verified
from fmlbench.terminal import warn

_LOCK_TRIES = 50  # a reader holds the lock for an instant, to see whether the run is alive


class _JournalFile:
    """A journal's file, locked so that this process alone writes it."""

    def __init__(self, path: Path, *, exists: bool) -> None:
        self._path = path
        # A new one is hidden until its first events are in, so no kill leaves a run with no start.
        self._draft = None if exists else path.with_name(f".{path.name}.draft")
        if self._draft:
            self._file = self._draft.open("xb", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
        else:
            self._file = locked(path)

    @property
    def closed(self) -> bool:
        return self._file.closed

    def write_at(self, position: int, data: bytes) -> None:
        written = 0
        while written < len(data):
            written += os.pwrite(self._file.fileno(), data[written:], position + written)

    def truncate(self, size: int) -> None:
        self._file.truncate(size)

    def commit(self) -> None:
        """Return once what was written is on disk, under the journal's own name."""
        os.fsync(self._file.fileno())
        if self._draft:
            self._draft.rename(self._path)
            self._draft = None
            sync(self._path.parent)

    def close(self) -> None:
        self._file.close()
        if self._draft:
            self._draft.unlink(missing_ok=True)


class _Tip(NamedTuple):
    """Where the last whole event ends, and that event."""

    size: int
    row: Row | None


class Journal:
    """Appends events to a new log, or to the one that the run `resume` left."""

    def __init__(self, store: Store, resume: str | None = None) -> None:
        store.migrate()
        self.store = store
        self.run_id = resume or new_run_id()
        self._path = store.journal(self.run_id)
        self._file = _JournalFile(self._path, exists=bool(resume))
        self._torn = bool(resume)  # whether anything may follow the tip
        self._lock = threading.Lock()
        try:
            self._tip = self._last_whole_event() if resume else _Tip(0, None)
        except BaseException:
            self._file.close()
            raise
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
        """Add events to the log, and return once they are on disk."""
        with self._lock:
            row, lines = self._tip.row, []
            for event in events:
                row = next_row(row, event, self.run_id, self._attempt, self.elapsed)
                lines.append(journal_line(row))
            self._write(b"".join(lines), row)

    def _write(self, data: bytes, last: Row | None) -> None:
        start = self._tip.size
        if self._torn:  # a signal, a kill or a full disk cut the last write short
            self._file.truncate(start)
        self._torn = True
        self._file.write_at(start, data)
        self._file.commit()
        self._tip = _Tip(start + len(data), last)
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
        """Cut off blank blocks that a power cut left in the last write. Earlier ones are damage."""
        if size and not any(b'"type": "step_ended"' in line for line in later_lines[:-1]):
            kept = shutil.copy(self._path, self._path.with_suffix(f".{time.time_ns()}.damaged"))
            self._file.truncate(size)
            warn(f"{self._path} ends in blank blocks, and is cut there. {kept} is a copy.")

    def seal(self) -> None:
        """Replace the journal with a Parquet file, which is never written again."""
        from fmlbench.store.parquet import write_rows

        write_rows(self.store.sealed(self.run_id), self.rows())
        self._path.unlink()

    def close(self) -> None:
        with self._lock:
            self._file.close()


class JournalCopy:
    """The journal of a run that goes on elsewhere, written from the chunks that a `Tail` read.

    It is locked as a run's own journal is, so the run shows as running and nobody else resumes it.
    """

    def __init__(self, store: Store, resume: str | None) -> None:
        self.run_id = resume
        self._store = store
        self._file = _JournalFile(store.journal(resume), exists=True) if resume else None

    def so_far(self) -> bytes:
        return self._store.journal(self.run_id).read_bytes() if self.run_id else b""

    def add(self, run_id: str, chunks: Sequence[tuple[int, bytes]]) -> None:
        """Write each chunk at its position, and cut the file after the last."""
        if self._file is None:
            self._file, self.run_id = (
                _JournalFile(self._store.journal(run_id), exists=False),
                run_id,
            )
        for position, data in chunks:
            self._file.write_at(position, data)
        self._file.truncate(position + len(data))
        self._file.commit()

    def close(self) -> None:
        if self._file:
            self._file.close()


def seal_if_finished(store: Store, run_id: str) -> bool:
    """Tell whether a run has finished, and seal it if it was killed before it could do so."""
    if store.sealed(run_id).exists():
        store.journal(run_id).unlink(missing_ok=True)
        return True
    with closing(Journal(store, run_id)) as journal:
        last = deque(journal.rows(), maxlen=1)[0]
        if finished := (last["type"], last.get("status")) == ("run_ended", "finished"):
            journal.seal()
    return finished


def restore_journal(store: Store, run_id: str, content: bytes) -> None:
    """Lay down a journal that `JournalCopy.so_far` read on another machine."""
    store.journal(run_id).write_bytes(content)


def locked(journal: Path) -> io.FileIO:
    """Open a journal for writing by this process alone."""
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
