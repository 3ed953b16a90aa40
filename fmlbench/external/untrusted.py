"""Reading a folder that a running program may change under our hands.

Everything is opened relative to its folder's descriptor, so no swap of a link leads outside.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_DEEPEST = 64
_CAREFULLY = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


@dataclass(frozen=True)
class FolderEntry:
    """A file, link or anything else but a folder. It can be used until the walk moves on."""

    path: str
    status: os.stat_result
    _folder: int

    def open(self) -> BinaryIO:
        name = os.path.basename(self.path)
        descriptor = os.open(name, _CAREFULLY, dir_fd=self._folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "not a plain file")
        return os.fdopen(descriptor, "rb")

    def link_target(self) -> str:
        return os.readlink(os.path.basename(self.path), dir_fd=self._folder)


def entries(root: Path, most: int, enter: Callable[[str], bool]) -> Iterator[FolderEntry]:
    """Walk the folders that `enter` accepts.

    Raises OSError for a folder that cannot be read, and after `most` names.
    """
    seen = 0

    def below(name: str, above: int | None, prefix: str) -> Iterator[FolderEntry]:
        nonlocal seen
        folder = os.open(name, _CAREFULLY | os.O_DIRECTORY, dir_fd=above)
        try:
            with os.scandir(folder) as listing:
                for found in listing:
                    seen += 1
                    if seen > most or prefix.count("/") > _DEEPEST:
                        raise OSError(errno.E2BIG, f"over {most:,} files or {_DEEPEST} levels")
                    path = prefix + found.name
                    try:
                        status = found.stat(follow_symlinks=False)
                        if not stat.S_ISDIR(status.st_mode):
                            yield FolderEntry(path, status, folder)
                        elif enter(path):
                            yield from below(found.name, folder, f"{path}/")
                    except FileNotFoundError:  # removed meanwhile
                        pass
        finally:
            os.close(folder)

    return below(str(root), None, "")
