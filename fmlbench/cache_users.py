"""Records which processes use an entry of the cache.

Each use is an empty file that is named after its process, and not a lock, which other nodes might
not see.
"""

import contextlib
import os
import secrets
import time
import weakref
from pathlib import Path

from fmlbench.nodes import has_ended, node_name

_FOREIGN_SECONDS = 14 * 24 * 3600

_own_marks: set[Path] = set()


class Use:
    """Keeps the entry at `place` from being removed while this object lives."""

    def __init__(self, place: Path) -> None:
        mark = _marks(place) / own_name()
        with contextlib.suppress(OSError):  # a cache that is only read needs no record
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
            _own_marks.add(mark)
            weakref.finalize(self, _release, mark, os.getpid())
            for stale in filter(is_abandoned, _marks_of(place)):
                stale.unlink()


def refresh_marks() -> None:
    """Show other nodes that this process is still alive."""
    for mark in tuple(_own_marks):  # a copy, since other threads change the set
        with contextlib.suppress(OSError):
            os.utime(mark)


def _release(mark: Path, pid: int) -> None:
    _own_marks.discard(mark)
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
    return f"{node_name()}-{os.getpid()}-{secrets.token_hex(4)}"


def is_abandoned(path: Path, foreign_seconds: float = _FOREIGN_SECONDS) -> bool:
    """Tell whether the process has ended that took the end of this file's name from `own_name`.

    That cannot be known of another node, or of this one before a restart. Such a process counts as
    ended once the file has not changed for `foreign_seconds`.
    """
    node, pid, _ = path.stem.split("-")[-3:]
    if node == node_name():
        return has_ended(int(pid))
    try:
        return time.time() - path.lstat().st_mtime > foreign_seconds
    except FileNotFoundError:
        return True


def _marks(place: Path) -> Path:
    return place.with_suffix(".users")


def _marks_of(place: Path) -> list[Path]:
    return list(_marks(place).glob("*-*-*"))
