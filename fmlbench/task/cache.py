"""Builds each folder in the user's cache once, whoever asks first.

An entry's place is `KIND/KEY`. Each attempt to build it has a folder of its own, `KEY-OWNER`, which
never moves, since an environment cannot. The first attempt that is whole and on disk gets the link
`KEY.complete`. Making a link is atomic on every file system, so the lock only saves double work.
Deleting any such folder is safe.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock, Timeout

from fmlbench.cache_users import Use, is_abandoned, own_name
from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError
from fmlbench.execution.workspace import remove
from fmlbench.locks import require_locks
from fmlbench.places import cache_folder
from fmlbench.store.layout import sync
from fmlbench.task.cache_use import note_use
from fmlbench.terminal import progress

KEY_DIGITS = 20
_MARKER = ".complete"
_UNFINISHED = ".building"
_SYNCS_AT_ONCE = 16  # a file system commits those that wait together

_uses: dict[tuple[int, Path], Use] = {}


def built_once(kind: str, key: object, build: Callable[[Path], None]) -> Path:
    """Return the folder for `key`, calling `build` to fill it if no call has yet succeeded.

    The entry counts as in use until this process ends.
    """
    return built_at(held_place(kind, key), build)


def place_for(kind: str, key: object) -> Path:
    """Return the place of the entry for `key`, whether or not it has been built."""
    return cache_folder() / kind / digest(key)[:KEY_DIGITS]


def held_place(kind: str, key: object) -> Path:
    """Return the place of the entry for `key`, and count it as in use until this process ends."""
    place = place_for(kind, key)
    if (os.getpid(), place) not in _uses:
        _uses[os.getpid(), place] = Use(place)
    return place


def release_entries() -> None:
    """Declare that this process no longer needs what `built_once` has given it."""
    _uses.clear()


def built_at(place: Path, build: Callable[[Path], None]) -> Path:
    """Do as `built_once` does, for a caller that holds a `Use` of the entry itself."""
    require_locks(cache_folder(), "FMLBENCH_CACHE")
    note_use(place)
    if folder := complete_folder(place):
        return folder
    with _locked(place):
        return complete_folder(place) or _attempt(place, build)


def complete_folder(place: Path) -> Path | None:
    """Return the folder that was built for an entry, or None if there is none yet."""
    with contextlib.suppress(FileNotFoundError):
        if (marker := place.parent / os.readlink(_link(place))).exists():
            return marker.parent
    return place if (place / _MARKER).exists() else None  # as 0.1.0 built it


def forget(kind: str, key: object) -> None:
    """Make the next call of `built_once` build this folder anew. The old one stays until pruned."""
    withdraw(place_for(kind, key))


def withdraw(place: Path) -> Path | None:
    """Mark an entry as not built, and return the folder that it had, if any."""
    if folder := complete_folder(place):
        mark = place / _MARKER if folder == place else _link(place)
        mark.unlink(missing_ok=True)
        sync(mark.parent)  # before any file goes, so that a part never passes for the whole
    return folder


def publish(place: Path, folder: Path) -> Path:
    """Mark `folder` as the entry's, unless another has been, and return the one that is."""
    if folder == place:
        (place / _MARKER).touch()
        return place
    try:
        _link(place).symlink_to(f"{folder.name}/{_MARKER}")
    except FileExistsError:
        if first := complete_folder(place):
            return first
        _link(place).unlink(missing_ok=True)  # somebody deleted the folder behind it
        return publish(place, folder)
    sync(place.parent)
    return folder


def _link(place: Path) -> Path:
    return place.with_suffix(".complete")


@contextlib.contextmanager
def _locked(place: Path) -> Iterator[None]:
    place.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(place.with_suffix(".lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        with progress(f"Waiting for another process that is building {place.parent.name}"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _attempt(place: Path, build: Callable[[Path], None]) -> Path:
    """Build the entry in a new folder, and return the folder of whoever finishes first."""
    _clear_abandoned(place)
    folder = place.with_name(f"{place.name}-{own_name()}")
    unfinished = folder.with_suffix(_UNFINISHED)
    unfinished.touch()
    try:
        folder.mkdir()
        build(folder)
        (folder / _MARKER).touch()
        _sync_all(folder)
        if not _take(unfinished):
            raise FmlbenchError(f"{folder} was removed while it was being built. Try again.")
    except BaseException:
        _discard(folder)
        _take(unfinished)
        raise
    sync(place.parent)
    if (first := publish(place, folder)) != folder:
        _discard(folder)
    return first


def _clear_abandoned(place: Path) -> None:
    """Remove what killed processes left of their attempts."""
    for unfinished in place.parent.glob(f"{place.name}-*{_UNFINISHED}"):
        if is_abandoned(unfinished) and _take(unfinished):
            _discard(unfinished.with_suffix(""))


def _take(unfinished: Path) -> bool:
    """Delete an attempt's mark. Only the one process that does so may publish or clear it."""
    try:
        unfinished.unlink()
    except FileNotFoundError:
        return False
    return True


def _discard(folder: Path) -> None:
    with contextlib.suppress(OSError):  # what stays is in nobody's way
        remove(folder)


def _sync_all(folder: Path) -> None:
    """Wait until all that `folder` holds is on disk."""

    def refuse(error: OSError) -> None:
        raise error

    try:
        paths = []
        for parent, _, names in os.walk(folder, onerror=refuse):
            files = (Path(parent, name) for name in names)
            paths += [Path(parent), *(f for f in files if stat.S_ISREG(f.lstat().st_mode))]
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            list(pool.map(sync, paths))
    except PermissionError:  # the build left something that its owner may not open
        os.sync()
