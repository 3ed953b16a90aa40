"""What fmlbench may expect of file locks.

A cluster's file system may keep `flock` within each node, and no process can tell. A lock may
therefore save work, but no result may depend on one. A file system with no locks at all is refused.
"""

import errno
import tempfile
from functools import cache
from pathlib import Path

from fmlbench.errors import FmlbenchError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@cache
def require_locks(folder: Path, variable: str) -> None:
    """Refuse `folder`, which need not exist yet, if its file system has no locks.

    `variable` names the setting that moves the folder, such as FMLBENCH_CACHE.
    """
    import fcntl  # here, since Windows lacks it

    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            for lock in (fcntl.flock, fcntl.lockf):
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock(file, fcntl.LOCK_UN)
    except OSError as error:
        if error.errno in _NO_LOCKS:  # any other fault is for the write that meets it to report
            raise FmlbenchError(
                f"The file system of {folder} has no file locks ({error.strerror}), and fmlbench "
                f"needs them. Set {variable} to a folder on another one, such as a local disk, or "
                "have this one mounted with `flock` or `localflock`."
            ) from None
