"""What a running command takes up, in memory and on disk."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

_ENTRY_BYTES = 512  # so that names alone cannot hold any amount


def entries_below(folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
    """Walk these folders, following no link and passing over what vanishes meanwhile."""
    pending = list(folders)
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                yield entry


def bytes_on_disk(folders: Iterable[str], changed_since_ns: int = 0) -> int:
    total = 0
    for entry in entries_below(folders):
        with contextlib.suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            if status.st_ctime_ns >= changed_since_ns:
                total += max(status.st_size, status.st_blocks * 512) + _ENTRY_BYTES
    return total


def use_more_memory_than(processes: list["psutil.Process"], memory_bytes: int) -> bool:
    import psutil

    def total(quick: bool) -> int:
        used = 0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                resident = process.memory_info().rss
                used += resident
                if not quick:
                    used += getattr(process.memory_full_info(), "pss", resident) - resident
        return used

    # The quick figure counts shared pages once for each worker process.
    return total(quick=True) > memory_bytes and total(quick=False) > memory_bytes
