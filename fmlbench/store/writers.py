"""Tells whether a journal has a writer, on this machine or on another that shares the store.

A writer holds a lock, which the kernel drops the moment that it dies. On some cluster file systems
other nodes do not see that lock, and Windows has none. So a writer also keeps touching a small
file, its heartbeat, which has the name of its host.
"""

import contextlib
import io
import os
import platform
import sys
import threading
import time
import weakref
from pathlib import Path

_SECONDS_BETWEEN_BEATS = 15
DEAD_AFTER_SECONDS = 120  # NFS may show a file's times a minute late

_locked_files: weakref.WeakSet[io.FileIO] = weakref.WeakSet()


def _close_locked_files() -> None:
    for file in list(_locked_files):
        file.close()


if sys.platform == "win32":
    HAS_LOCKS = False

    def _flock(file: io.FileIO, *, shared: bool) -> None:
        pass

else:
    import fcntl

    HAS_LOCKS = True

    def _flock(file: io.FileIO, *, shared: bool) -> None:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    # The workers of an agent's process pool would otherwise hold the lock after the agent's death.
    os.register_at_fork(after_in_child=_close_locked_files)


def try_lock(file: io.FileIO, *, shared: bool = False) -> bool:
    """Lock a file until it is closed, and return False if another process has it locked."""
    _locked_files.add(file)
    try:
        _flock(file, shared=shared)
    except BlockingIOError:
        return False
    return True


def has_writer(journal: Path) -> bool:
    """Tell whether some process is writing this journal."""
    with journal.open("rb", buffering=0) as file:
        with contextlib.suppress(OSError):  # on a file system without locks, the heartbeat must do
            if not try_lock(file, shared=True):
                return True
        just_resumed = not os.path.samestat(os.fstat(file.fileno()), journal.stat())
    return just_resumed or unseen_writer(journal) is not None


def unseen_writer(journal: Path) -> str | None:
    """Return the host of a writer that was alive just now, and whose lock may not show here."""
    heartbeat = heartbeat_file(journal)
    try:
        age = time.time() - heartbeat.stat().st_mtime
        host = heartbeat.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    lock_would_show = HAS_LOCKS and host in (platform.node(), "")
    return host if age < DEAD_AFTER_SECONDS and not lock_would_show else None


def heartbeat_file(journal: Path) -> Path:
    return journal.with_name(f".{journal.stem}.writer")


class Heartbeat:
    """Shows other machines that this process is writing a journal, until it is stopped."""

    def __init__(self, journal: Path) -> None:
        self._file = heartbeat_file(journal)
        self._file.unlink(missing_ok=True)  # a colleague's could not be written over
        self._file.write_text(platform.node(), encoding="utf-8", errors="replace")
        self._stopped = threading.Event()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def _beat(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_BEATS):
            with contextlib.suppress(OSError):
                os.utime(self._file)

    def stop(self, *, remove: bool) -> None:
        self._stopped.set()
        if remove:
            self._file.unlink(missing_ok=True)
