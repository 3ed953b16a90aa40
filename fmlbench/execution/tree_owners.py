"""Gives each work tree to one process, without locks.

On a cluster's file system a lock may hold on one node only, or not at all. Making a folder and
renaming a file are atomic everywhere. So a tree belongs to whoever made its folder, and a file in
it names that process and its node.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from fmlbench.nodes import has_ended, node_name

# Release 0.1.0 counts from 0 and wipes what it finds, and may be running on the same cache.
_FIRST_NUMBER = 1000


def claim_folder(home: Path) -> Path:
    """Make the first free numbered folder in `home`, and return the file that marks it as ours."""
    home.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(_FIRST_NUMBER):
        with contextlib.suppress(FileExistsError):
            (home / str(number)).mkdir()
            break
    mark = home / str(number) / f"{_prefix()}{os.getpid()}"
    mark.touch()
    return mark


def take_over_abandoned(home: Path) -> Iterator[Path]:
    """Take over each folder whose process has surely ended, and yield its new mark.

    That can be known only of this node's processes, since its last start.
    """
    for folder in home.glob("[0-9]*"):
        # Another process may take the folder first, or it may be another user's.
        with contextlib.suppress(OSError):
            for mark in _marks_of_the_dead(folder):
                yield mark.rename(folder / f"{_prefix()}{os.getpid()}")


def is_abandoned(folder: Path) -> bool:
    """Tell whether `take_over_abandoned` would take this folder."""
    return bool(_marks_of_the_dead(folder))


def _marks_of_the_dead(folder: Path) -> list[Path]:
    marks = folder.glob(f"{_prefix()}*")
    return [mark for mark in marks if has_ended(int(mark.name.rpartition("-")[2]))]


def _prefix() -> str:
    return f"owner-{node_name()}-"
