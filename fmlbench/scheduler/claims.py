"""Which cells this process has taken, so that two sweeps on one store never run the same."""

import errno
import fcntl

from fmlbench.errors import FmlbenchError
from fmlbench.store.layout import Store


class Claims:
    """A cell is one locked byte of an empty file. The kernel frees it when the process dies."""

    def __init__(self, store: Store) -> None:
        store.migrate()
        self._file = (store.runs / ".sweep.lock").open("ab")

    def take(self, key: str) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _byte(key))
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise FmlbenchError(
                f"Cannot lock {self._file.name}: {error.strerror}. Put the store on a file "
                "system with locks."
            ) from None
        return True

    def release(self, key: str) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _byte(key))

    def close(self) -> None:
        self._file.close()


def _byte(key: str) -> int:
    return int(key[:15], 16)
