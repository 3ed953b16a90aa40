"""Which cells this process has taken, so that two sweeps on one store never run the same."""

import errno
import fcntl
from tempfile import TemporaryFile

from fmlbench.store.layout import Store

# By file and cell. The kernel's locks do not keep two threads of one process apart.
_HOLDERS: dict[tuple[object, str], "Claims"] = {}


class Claims:
    """Locks one byte of an empty file for each cell. The kernel frees it when the process dies.

    Where the cells are not `shared` with other sweeps, nobody else sees that file.
    """

    def __init__(self, store: Store, *, shared: bool) -> None:
        store.migrate()  # which refuses a file system without locks
        self._file = (store.runs / ".sweep.lock").open("ab") if shared else TemporaryFile()  # noqa: SIM115

    def take(self, key: str) -> bool:
        """Claim a cell, unless another sweep has it."""
        if _HOLDERS.setdefault((self._file.name, key), self) is not self:
            return False
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _byte(key))
        except OSError as error:
            del _HOLDERS[self._file.name, key]
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise
        return True

    def release(self, key: str) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _byte(key))
        del _HOLDERS[self._file.name, key]

    def close(self) -> None:
        for place, holder in list(_HOLDERS.items()):
            if holder is self:
                del _HOLDERS[place]
        self._file.close()


def _byte(key: str) -> int:
    return int(key[:15], 16)
