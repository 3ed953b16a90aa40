"""Locates a store's caches, and lets a cache tell whether a file has changed since it was read."""

import json
import os
from pathlib import Path
from typing import Any

from fmlbench.digests import digest
from fmlbench.places import StrPath, cache_folder
from fmlbench.store.layout import Store, atomic_write, require_utf8

Stamp = list[int]


def writable_cache(store: Store) -> Path:
    """Return the store's cache folder, or for a read-only store one in the user's cache."""
    nearest_folder = store.cache if store.cache.is_dir() else store.cache.parent
    if os.access(nearest_folder, os.W_OK) and not store.cache.is_file():
        return store.cache
    return require_utf8(cache_folder()) / "stores" / digest(str(store.folder))[:16]


def stamp(path: StrPath) -> Stamp | None:
    """Return numbers that change with any write to the file, or None if there is no file.

    No program can set `st_ctime` back. On Windows that is the time of creation, hence `st_mtime`.
    """
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_ctime_ns, status.st_mtime_ns, status.st_ino]


def read_memo(path: Path) -> Any:
    """Return what `write_memo` saved, or None if the file is missing or damaged."""
    try:
        checksum, memo = json.loads(path.read_bytes())
        return memo if checksum == digest(memo) else None
    except (OSError, TypeError, ValueError):
        return None


def write_memo(path: Path, memo: object) -> None:
    """Save a JSON value together with its checksum."""
    with atomic_write(path) as draft:
        draft.write_text(json.dumps([digest(memo), memo]), encoding="utf-8")
