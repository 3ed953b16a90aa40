"""A journal's file, which only one process writes even where locks fail.

No process writes into a file that another has made. One that continues a journal first puts a copy
of its own in that journal's place. An earlier writer that is still alive after all can then harm
nothing, and it learns of the change at its next write.
"""

import io
import os
import shutil
import sys
import time
from pathlib import Path

from fmlbench.errors import FmlbenchError
from fmlbench.store.layout import draft_of, drafts_of, sync
from fmlbench.store.writers import (
    DEAD_AFTER_SECONDS,
    Heartbeat,
    heartbeat_file,
    try_lock,
    unseen_writer,
)

_LOCK_TRIES = 50  # a reader holds the lock for an instant, to see whether the run is alive


class JournalFile:
    """Writes a new journal, or one that `exists` and has no other writer."""

    def __init__(self, path: Path, *, exists: bool) -> None:
        self._path = path
        self._process = os.getpid()
        self._found = _locked(path) if exists else None  # until the copy has replaced it
        self._size = os.fstat(self._found.fileno()).st_size if self._found else 0
        self._file: io.FileIO | None = None
        self._draft: Path | None = None
        self._heartbeat: Heartbeat | None = None
        self._closed = False

    @property
    def closed(self) -> bool:
        return self._closed or os.getpid() != self._process

    def write_at(self, position: int, data: bytes) -> None:
        file, written = self._own_file(), 0
        file.seek(position)
        while written < len(data):
            written += file.write(data[written:])

    def truncate(self, size: int) -> None:
        self._own_file().truncate(size)

    def commit(self) -> None:
        """Return once what was written is on disk, under the journal's own name."""
        os.fsync(self._own_file().fileno())
        if self._draft:
            self._publish(self._draft)
        if not _is_at(self._own_file(), self._path):
            raise self._taken_over()

    def remove(self) -> None:
        """Delete the journal, once its events are in a sealed log."""
        if sys.platform == "win32":  # which deletes no open file
            self.close()
        self._path.unlink(missing_ok=True)
        heartbeat_file(self._path).unlink(missing_ok=True)

    def close(self) -> None:
        if self.closed:
            return
        self._closed = True
        try:
            if self._heartbeat and self._file:
                is_ours = bool(self._draft) or _is_at(self._file, self._path)
                self._heartbeat.stop(remove=is_ours)
        finally:
            for file in filter(None, (self._file, self._found)):
                file.close()
        if self._draft:
            self._draft.unlink(missing_ok=True)

    def _own_file(self) -> io.FileIO:
        """Return the file to write. It is hidden until its first commit, so a kill harms none."""
        if self.closed:
            raise ValueError(f"{self._path} is closed in this process")
        if self._file is None:
            for left in drafts_of(self._path) if self._found else ():
                left.unlink(missing_ok=True)
            self._draft = draft_of(self._path)
            if self._found:
                shutil.copy(self._path, self._draft)
            self._file = self._draft.open("r+b" if self._found else "x+b", buffering=0)
            try_lock(self._file)
        return self._file

    def _publish(self, draft: Path) -> None:
        """Give the draft the journal's name."""
        found = self._found
        if found and not (_is_at(found, self._path) and self._path.stat().st_size == self._size):
            raise self._taken_over()
        self._heartbeat = self._heartbeat or Heartbeat(self._path)
        if sys.platform == "win32":  # which renames no open file, and has no lock to keep
            for file in filter(None, (self._file, found)):
                file.close()
            self._file = draft.replace(self._path).open("r+b", buffering=0)
        else:
            draft.replace(self._path)
        self._draft = self._found = None
        if found:
            found.close()
        sync(self._path.parent)

    def _taken_over(self) -> FmlbenchError:
        return FmlbenchError(
            f"{self._path} was changed, replaced or removed by another process, so this one stops. "
            "If that process runs on another node, locks do not reach between the two."
        )


def _is_at(file: io.FileIO, path: Path) -> bool:
    """Tell whether an open file is still the one at this path."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _locked(journal: Path) -> io.FileIO:
    """Open and lock a journal, and refuse one that has a writer."""
    for _ in range(_LOCK_TRIES):
        try:
            file = journal.open("r+b", buffering=0)
        except FileNotFoundError:
            raise FmlbenchError(f"Run {journal.stem} has just finished.") from None
        try:
            if host := unseen_writer(journal):
                raise FmlbenchError(
                    f"Run {journal.stem} is still running on {host}. Wait for it, or stop it "
                    f"first. If it was killed, try again in {DEAD_AFTER_SECONDS // 60} minutes."
                )
            # Its last writer may have sealed or replaced it since we opened it.
            if try_lock(file) and _is_at(file, journal):
                return file
        except BaseException:
            file.close()
            raise
        file.close()
        time.sleep(0.02)
    raise FmlbenchError(
        f"Run {journal.stem} is still running in another process. Wait for it, or stop it first."
    )
