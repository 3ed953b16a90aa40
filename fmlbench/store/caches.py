"""Where a store's caches lie, and how a cache knows that a file is the one it was made from."""

import json
import os
from pathlib import Path
from typing import Any

from fmlbench.digests import digest
from fmlbench.places import StrPath, cache_folder
from fmlbench.store.layout import Store, atomic_write

Stamp = list[int]


def writable_cache(store: Store) -> Path:
    """The store's own, or for a read-only store a folder in the user's cache."""
    if os.access(store.cache if store.cache.is_dir() else store.folder, os.W_OK) and (
        not store.cache.is_file()
    ):
        return store.cache
    return cache_folder() / "stores" / digest(str(store.folder))[:16]


def stamp(path: StrPath) -> Stamp | None:
    """Changes with any write: unlike the time of modification, no program can set it back."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_ctime_ns, status.st_ino]


def read_memo(path: Path) -> Any:
    """None unless it is as it was written."""
    try:
        checksum, memo = json.loads(path.read_bytes())
        return memo if checksum == digest(memo) else None
    except (OSError, TypeError, ValueError):
        return None


def write_memo(path: Path, memo: object) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps([digest(memo), memo]))
