"""The files that an agent has been seen to write, which are its output and no part of it.

Reading its source finds most of them. The rest are noticed as it runs, and noted in the cache.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from fmlbench.digests import digest
from fmlbench.places import cache_folder

_MOST_NOTED = 1000  # in one run
_watches: list["_Watch"] = []


def is_output(agent: Path, file: Path) -> bool:
    """Tell whether the agent in this file has written that one on this machine."""
    return _marker(agent, str(file)).exists()


@contextlib.contextmanager
def noting_outputs(agent: Path, folder: Path, store: Path) -> Iterator[None]:
    """Note each file below `folder` that this process writes, but for the harness's own."""
    _install_hook()
    _watches.append(watch := _Watch(agent, f"{folder}/", (f"{store}/", f"{cache_folder()}/")))
    try:
        yield
    finally:
        _watches.remove(watch)


class _Watch:
    def __init__(self, agent: Path, folder: str, ours: tuple[str, ...]) -> None:
        self._agent = agent
        self._folder = folder
        self._ours = ours
        self._noted: set[str] = set()

    def note(self, file: str) -> None:
        is_new = file not in self._noted and len(self._noted) < _MOST_NOTED
        if is_new and file.startswith(self._folder) and not file.startswith(self._ours):
            self._noted.add(file)
            marker = _marker(self._agent, file)
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _marker(agent: Path, file: str) -> Path:
    return cache_folder() / "agent-outputs" / digest([str(agent), file])[:20]


@cache
def _install_hook() -> None:
    sys.addaudithook(_hear)  # Python cannot take a hook away again


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches:
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        written = arguments[0]
    elif event == "os.rename":
        written = arguments[1]
    elif event == "sqlite3.connect":
        written = arguments[0]
    else:
        return
    with contextlib.suppress(OSError, TypeError):  # a descriptor is no path
        for watch in _watches:
            watch.note(os.path.abspath(os.fsdecode(written)))
