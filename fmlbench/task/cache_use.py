"""Notes which tasks each entry of the cache serves, for `cache list` and `cache prune --task`."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

_task: ContextVar[str | None] = ContextVar("task", default=None)


@contextlib.contextmanager
def used_for(task: str) -> Iterator[None]:
    """Count the entries that this block asks for as this task's."""
    token = _task.set(task)
    try:
        yield
    finally:
        _task.reset(token)


def note_use(place: Path) -> None:
    """Add the present task, if there is one, to those of the entry at `place`."""
    if (task := _task.get()) and task not in tasks_of(place):
        with contextlib.suppress(OSError):  # a cache may be one that is only read
            place.parent.mkdir(parents=True, exist_ok=True)
            with _tasks_file(place).open("a", encoding="utf-8") as tasks:
                tasks.write(f"{task}\n")


def tasks_of(place: Path) -> list[str]:
    """List the tasks that have asked for the entry at `place`."""
    try:
        return sorted(set(_tasks_file(place).read_text("utf-8", "replace").splitlines()))
    except OSError:
        return []


def _tasks_file(place: Path) -> Path:
    return place.with_suffix(".tasks")
