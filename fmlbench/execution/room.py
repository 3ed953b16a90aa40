"""Tells whether a command failed for want of room on the disk: of bytes, inodes or quota."""

import errno
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import NO_ROOM, FmlbenchError
from fmlbench.execution.usage import bytes_on_disk, entries_below


class Room(NamedTuple):
    size: int
    files: int


_AMPLE_ROOM = Room(10**9, 1000)
_ANY_ROOM = Room(10**6, 4)


def lack_of_room(folder: Path, printed: str) -> str | None:
    """Say what the disk lacks and how to mend it, after a command that printed this has failed."""
    # A program that runs out of room may clear up before it exits.
    complained = any(os.strerror(code) in printed for code in NO_ROOM)
    needed = _AMPLE_ROOM if complained else _ANY_ROOM
    disk = os.statvfs(folder)
    if disk.f_bavail * disk.f_frsize < needed.size:
        return "is full. Free some space, 1 GB at least"
    if disk.f_files and disk.f_favail < needed.files:  # some file systems do not count them
        return "has no space for more files (inodes). Delete some, a few thousand at least"
    # A quota shows in no figure, so it takes a trial. The large one may be slow.
    try:
        _take_up(folder, needed if os.strerror(errno.EDQUOT) in printed else _ANY_ROOM)
    except OSError as error:
        if error.errno in NO_ROOM:
            return "has no space left in your quota. Free 1 GB and a few thousand files at least"
    return None


def refuse_full_disk(folder: Path, failure: Exception) -> None:
    """Raise FmlbenchError if a tool has failed for want of room, which git does not always say."""
    if lack := lack_of_room(folder, str(failure)):
        raise FmlbenchError(f"The disk that holds {folder} {lack}.") from None


def holds_ample(folder: Path, shipped_files: int) -> bool:
    """Tell whether a command's folder takes up more room than a command should need."""
    # With a wide margin for files, since the source's folders and a cache's view count too.
    files = sum(1 for _ in entries_below([str(folder)])) - shipped_files
    return files > 10 * _AMPLE_ROOM.files or bytes_on_disk([str(folder)]) > _AMPLE_ROOM.size


def _take_up(folder: Path, room: Room) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as trial:
        for number in range(room.files):
            Path(trial, str(number)).touch()
        if hasattr(os, "posix_fallocate"):  # macOS lacks it
            with open(Path(trial, "large"), "wb") as large:
                os.posix_fallocate(large.fileno(), 0, room.size)
