"""Notes who uses each folder of the cache, so that `cache prune` removes none from under a run.

A process lists the folders that it has asked for in one file, which it keeps locked until it ends.
One lock for each folder would run out of descriptors. Where the cache cannot be written, nothing is
noted, and nothing can be pruned either.
"""

import atexit
import contextlib
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from fmlbench.places import cache_folder

# On some clusters a lock shows only on its own machine, so another's list is trusted by its age.
_OTHER_MACHINES_SECONDS = 7 * 86400

_task: ContextVar[str | None] = ContextVar("task", default=None)


@contextlib.contextmanager
def used_for(task: str) -> Iterator[None]:
    """Count the folders that this block asks for as this task's."""
    token = _task.set(task)
    try:
        yield
    finally:
        _task.reset(token)


def note_use(folder: Path) -> None:
    """Keep a folder for as long as this process lives. Call it before looking for the folder."""
    with contextlib.suppress(OSError):
        with _own_list(cache_folder(), os.getpid()).open("a", encoding="utf-8") as listed:
            listed.write(f"{_name(folder)}\n")
        folder.parent.mkdir(exist_ok=True)
        with tasks_file(folder).open("a", encoding="utf-8") as tasks:
            if (task := _task.get()) and task not in tasks_of(folder):
                tasks.write(f"{task}\n")
        os.utime(tasks_file(folder))


def tasks_file(folder: Path) -> Path:
    """Return the file that names a folder's tasks, and whose time is that of its last use."""
    return folder.with_suffix(".tasks")


def tasks_of(folder: Path) -> list[str]:
    try:
        return sorted(set(tasks_file(folder).read_text("utf-8", "replace").splitlines()))
    except OSError:
        return []


def folders_in_use(*, clear_dead: bool = False) -> set[Path]:
    """Return the folders that other processes use. `clear_dead` removes the lists of ended ones."""
    used: set[Path] = set()
    for file in (cache_folder() / "users").glob("*@*"):
        with contextlib.suppress(FileNotFoundError):
            if file.name.endswith(_own_ending(os.getpid())):
                continue
            if _is_live(file):
                used.update(cache_folder() / name for name in file.read_text("utf-8").split())
            elif clear_dead:
                file.unlink()
    return used


@cache
def _own_list(root: Path, pid: int) -> Path:
    """Make this process's list. Its descriptor stays open, so the lock lasts until the end."""
    (root / "users").mkdir(parents=True, exist_ok=True)
    draft = root / "users" / os.urandom(8).hex()
    held = os.open(draft, os.O_RDWR | os.O_CREAT, 0o666)
    fcntl.flock(held, fcntl.LOCK_EX)
    file = draft.rename(f"{draft}{_own_ending(pid)}")  # only now, or it could pass for a dead one's
    atexit.register(_remove_list, file, pid)
    return file


def _remove_list(file: Path, pid: int) -> None:
    if pid == os.getpid():  # and not in a forked child
        with contextlib.suppress(OSError):
            file.unlink()


def _is_live(file: Path) -> bool:
    with file.open("rb") as opened:
        try:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    is_foreign = file.name.partition("@")[2] != socket.gethostname()
    return is_foreign and time.time() - file.stat().st_mtime < _OTHER_MACHINES_SECONDS


def _own_ending(pid: int) -> str:
    return f"-{pid}@{socket.gethostname()}"


def _name(folder: Path) -> str:
    return f"{folder.parent.name}/{folder.name}"
