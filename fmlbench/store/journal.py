"""The writer of one run's log.

DuckDB allows a single writing process, so each run appends to a JSON Lines file of its own, under
a lock that the kernel drops when the process dies. A finished run is sealed to Parquet.
"""

import shutil
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from fmlbench.events import Event
from fmlbench.store.journal_file import JournalFile
from fmlbench.store.layout import Store, new_run_id
from fmlbench.store.packing import Packer
from fmlbench.store.reading import journal_rows
from fmlbench.store.rows import Row, next_row
from fmlbench.store.verify import verified
from fmlbench.store.writers import heartbeat_file
from fmlbench.terminal import warn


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
        self._file = JournalFile(self._path, exists=bool(resume))
        self._packer = Packer()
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

    @property
    def has_finished(self) -> bool:
        last = self._tip.row or {}
        return (last.get("type"), last.get("status")) == ("run_ended", "finished")

    def rows(self) -> Iterator[Row]:
        return journal_rows(self._path)

    def append(self, *events: Event) -> None:
        """Add events to the log, and return once they are on disk."""
        with self._lock:
            if self._torn:  # a signal, a kill or a full disk cut the last write short
                self._file.truncate(self._tip.size)
                self._packer = Packer()
            self._torn = True
            row, lines = self._tip.row, []
            for event in events:
                row = next_row(row, event, self.run_id, self._attempt, self.elapsed)
                lines.append(self._packer.line(row))
            self._file.write_at(self._tip.size, data := b"".join(lines))
            self._file.commit()
            self._tip = _Tip(self._tip.size + len(data), row)
            self._torn = False

    def _last_whole_event(self) -> _Tip:
        size = 0
        with self._path.open("rb") as file:
            for line in file:
                if b"\0" in line:
                    self._drop_blank_tail(size, file.readlines())
                    break
                size += len(line) if line.endswith(b"\n") else 0
        [last] = deque(verified(self.rows(), self.run_id), maxlen=1)
        return _Tip(size, last)

    def _drop_blank_tail(self, size: int, later_lines: list[bytes]) -> None:
        """Cut off blank blocks that a power cut left in the last write. Earlier ones are damage."""
        if size and not any(b'"type": "step_ended"' in line for line in later_lines[:-1]):
            kept = shutil.copy(self._path, self._path.with_suffix(f".{time.time_ns()}.damaged"))
            self._file.truncate(size)
            self._file.commit()
            warn(f"{self._path} ends in blank blocks, and is cut there. {kept} is a copy.")

    def seal(self) -> None:
        """Replace the journal with a Parquet file, which is never written again."""
        from fmlbench.store.parquet import write_rows

        write_rows(self.store.sealed(self.run_id), self.rows())
        self._file.remove()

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
        self._file = JournalFile(store.journal(resume), exists=True) if resume else None

    def so_far(self) -> bytes:
        return self._store.journal(self.run_id).read_bytes() if self.run_id else b""

    def add(self, run_id: str, chunks: Sequence[tuple[int, bytes]]) -> None:
        """Write each chunk at its position, and cut the file after the last."""
        if self._file is None:
            self._file, self.run_id = JournalFile(self._store.journal(run_id), exists=False), run_id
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
        for left in (store.journal(run_id), heartbeat_file(store.journal(run_id))):
            left.unlink(missing_ok=True)
        return True
    store.migrate()
    with closing(JournalFile(store.journal(run_id), exists=True)):  # which refuses a live run
        if not _may_have_finished(store.journal(run_id)):
            return False
    with closing(Journal(store, run_id)) as journal:
        if finished := journal.has_finished:
            journal.seal()
    return finished


def _may_have_finished(journal: Path) -> bool:
    """Look for a run's end, which is far quicker than checking the whole of a long journal."""
    with journal.open("rb") as file:
        return any(b'"run_ended"' in line and b'"finished"' in line for line in file)


def restore_journal(store: Store, run_id: str, content: bytes) -> None:
    """Lay down a journal that `JournalCopy.so_far` read on another machine."""
    store.journal(run_id).write_bytes(content)
