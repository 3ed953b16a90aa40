"""Builds each folder in the user's cache once, whoever asks first."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from fmlbench.digests import digest
from fmlbench.places import cache_folder
from fmlbench.terminal import progress

MARKER = ".complete"


def built_once(kind: str, key: object, build: Callable[[Path], None]) -> Path:
    """Return the folder for `key`, calling `build` to fill it if no call has yet succeeded.

    It is built in place, since an environment cannot be moved. A marker inside says that it is
    whole, so deleting any such folder is safe.
    """
    folder = folder_for(kind, key)
    marker = folder / MARKER
    if marker.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        with progress(f"Waiting for another process that is building {kind}"):
            lock.acquire()
    try:
        if not marker.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            marker.touch()
    finally:
        lock.release()
    return folder


def forget(kind: str, key: object) -> None:
    """Make the next call of `built_once` build this folder anew."""
    (folder_for(kind, key) / MARKER).unlink(missing_ok=True)


def folder_for(kind: str, key: object) -> Path:
    """Return the place of the folder for `key`, whether or not it has been built."""
    return cache_folder() / kind / digest(key)[:20]
