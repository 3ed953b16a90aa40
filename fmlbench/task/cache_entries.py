"""Lists the entries that `built_once` has made in the cache, and removes those that are idle."""

import contextlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from fmlbench.cache_users import is_in_use, last_use
from fmlbench.execution.workspace import remove
from fmlbench.places import cache_folder
from fmlbench.task.cache import KEY_DIGITS, complete_folder, publish, withdraw


class CacheEntry(NamedTuple):
    """One environment, download, source or the like."""

    kind: str
    place: Path  # its name in the cache, with which the names of its folders begin
    folders: list[Path]  # the one that was built, and those of other attempts
    is_complete: bool
    last_use: float  # in seconds since 1970
    in_use: bool


def cache_entries(kind: str = "*") -> list[CacheEntry]:
    """List the entries of one kind, or of all. Looking does not count as a use."""
    by_place = defaultdict(list)
    for folder in _folders(cache_folder(), f"{kind}/{'[0-9a-f]' * KEY_DIGITS}"):
        by_place[folder.with_name(folder.name[:KEY_DIGITS])].append(folder)
    entries = []
    for place, folders in by_place.items():
        with contextlib.suppress(FileNotFoundError):  # it is being removed
            used = last_use(place) or folders[0].stat().st_mtime
            state = bool(complete_folder(place)), used, is_in_use(place)
            entries.append(CacheEntry(place.parent.name, place, folders, *state))
    return entries


def remove_if_idle(place: Path) -> bool:
    """Remove an entry unless a process is using or building it, and tell whether it is gone."""
    if is_in_use(place):
        return False
    folders = _folders(place.parent, place.name)
    built = withdraw(place)
    # A user leaves its mark before it looks for the folder, so one of us sees the other.
    if is_in_use(place):
        if built:
            publish(place, built)
        return False
    for folder in folders:
        with contextlib.suppress(FileNotFoundError):  # another process is removing it too
            remove(folder)
    return True


def _folders(root: Path, start: str) -> list[Path]:
    """List the folders whose names begin so. The locks and marks beside them have endings."""
    return sorted(path for path in root.glob(f"{start}*") if not path.suffix and path.is_dir())
