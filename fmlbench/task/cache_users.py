"""Records which processes use an entry of the cache.

Each use is an empty file that is named after its process, and not a lock, which other nodes might
not see.
"""

import contextlib
import os
import secrets
import socket
import time
import weakref
from functools import cache
from pathlib import Path

import psutil

from fmlbench.digests import digest

# Nothing tells whether a process on another machine still lives, so it is believed for this long.
_FOREIGN_SECONDS = 14 * 24 * 3600


class Use:
    """Keeps the entry at `place` from being removed while this object lives."""

    def __init__(self, place: Path) -> None:
        mark = _marks(place) / own_name()
        with contextlib.suppress(OSError):  # a cache that is only read needs no record
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
            weakref.finalize(self, _release, mark, os.getpid())
            for stale in filter(is_abandoned, _marks_of(place)):
                stale.unlink()


def _release(mark: Path, pid: int) -> None:
    if pid == os.getpid():  # and not a fork of the user
        with contextlib.suppress(OSError):
            mark.unlink()


def is_in_use(place: Path) -> bool:
    """Tell whether a process is using or building the entry at `place`."""
    return not all(map(is_abandoned, _marks_of(place)))


def last_use(place: Path) -> float | None:
    """Return the time at which a use of the entry last began or ended, if one is on record."""
    return _marks(place).stat().st_mtime if _marks(place).exists() else None


def own_name() -> str:
    """Make a new name for a file, by which `is_abandoned` knows this process as its owner."""
    return f"{_machine()}-{os.getpid()}-{secrets.token_hex(4)}"


def is_abandoned(path: Path) -> bool:
    """Tell whether the process has ended that took the end of this file's name from `own_name`."""
    machine, pid, _ = path.stem.split("-")[-3:]
    try:
        if machine == _machine():
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        return time.time() - path.lstat().st_mtime > _FOREIGN_SECONDS
    except (psutil.NoSuchProcess, FileNotFoundError):
        return True
    except psutil.AccessDenied:
        return False


def _marks(place: Path) -> Path:
    return place.with_suffix(".users")


def _marks_of(place: Path) -> list[Path]:
    return list(_marks(place).glob("*-*-*"))


@cache
def _machine() -> str:
    """Name the place where process ids have one meaning: a host, or a container on it."""
    namespace = Path("/proc/self/ns/pid")
    return digest([socket.gethostname(), namespace.exists() and namespace.stat().st_ino])[:8]
