"""Keeps the data of draws other than the fixed one, in a part of the cache of bounded size."""

import contextlib
import fcntl
import os
import secrets
import weakref
from collections.abc import Callable
from pathlib import Path

from fmlbench.execution.usage import entries_below
from fmlbench.execution.workspace import remove
from fmlbench.places import cache_folder, draw_cache_bytes
from fmlbench.task.cache import MARKER, built_once, folder_for

_KIND = "data"  # beside the fixed draw's, so that a stage cannot tell them apart by their place
_ENTRY_BYTES = 4096


class DrawnData:
    """The folder of one draw, filled by `build`. Nothing removes it while this object lives."""

    def __init__(self, key: object, build: Callable[[Path], None]) -> None:
        # Stages see the folder's name, and could otherwise try draws until one gives that name.
        salted = [_salt(), key]
        self.folder = folder_for(_KIND, salted)
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        in_use = _open_use_file(self.folder)
        weakref.finalize(self, os.close, in_use)
        fcntl.flock(in_use, fcntl.LOCK_SH)
        os.utime(in_use)

        def build_within_limit(folder: Path) -> None:
            build(folder)
            _prune()

        built_once(_KIND, salted, build_within_limit)


def cached_draws() -> dict[Path, int]:
    """Return the bytes of each draw's folder, with the one that was last asked for first."""
    uses = (cache_folder() / _KIND).glob("*.use")
    kept = [use for use in uses if use.with_suffix("").is_dir()]
    kept.sort(key=lambda use: -use.stat().st_mtime_ns)
    return {use.with_suffix(""): _own_bytes(use.with_suffix("")) for use in kept}


def _prune() -> None:
    """Remove the oldest draws that nobody is using, until the rest are within the limit."""
    sizes = cached_draws()
    excess = sum(sizes.values()) - draw_cache_bytes()
    for folder in reversed(sizes):
        if excess > 0 and _remove_if_idle(folder):
            excess -= sizes[folder]


def _remove_if_idle(folder: Path) -> bool:
    in_use = _open_use_file(folder)
    try:
        fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    else:
        (folder / MARKER).unlink(missing_ok=True)  # first, so that a part never passes for whole
        remove(folder)
        return True
    finally:
        os.close(in_use)


def _open_use_file(folder: Path) -> int:
    """Open the empty file that a folder's users lock, and whose time is that of its last use."""
    return os.open(folder.with_suffix(".use"), os.O_RDWR | os.O_CREAT, 0o666)


def _own_bytes(folder: Path) -> int:
    """Measure a folder without its hard links, which are mostly the raw data that draws share."""
    total = 0
    for entry in entries_below([str(folder)]):
        with contextlib.suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            total += max(status.st_size if status.st_nlink == 1 else 0, _ENTRY_BYTES)
    return total


def _salt() -> str:
    def make(folder: Path) -> None:
        (folder / "salt").write_text(secrets.token_hex(16))

    return (built_once("salts", _KIND, make) / "salt").read_text()
