"""Keeps the data of draws other than the fixed one, in a part of the cache of bounded size."""

import contextlib
import secrets
from collections.abc import Callable
from pathlib import Path

from fmlbench.cache_users import Use
from fmlbench.execution.usage import entries_below
from fmlbench.places import draw_cache_bytes
from fmlbench.task.cache import built_at, built_once, place_for
from fmlbench.task.cache_entries import cache_entries, remove_if_idle

_KIND = "data"  # beside the fixed draw's, so that a stage cannot tell them apart by their place
_ENTRY_BYTES = 4096


class DrawnData:
    """The folder of one draw, filled by `build`. Nothing removes it while this object lives.

    `name` stands for the draw without giving it away, and stays if the folder is built again.
    """

    def __init__(self, key: object, build: Callable[[Path], None]) -> None:
        # Stages see the folder's name, and could otherwise try draws until one gives that name.
        place = place_for(_KIND, [_salt(), key])
        self.name = place.name
        self._use = Use(place)
        place.with_suffix(".use").touch()  # it marks a draw, and says when it was last asked for

        def build_within_limit(folder: Path) -> None:
            build(folder)
            _prune()

        self.folder = built_at(place, build_within_limit)


def cached_draws() -> dict[Path, int]:
    """Return the bytes of each draw's entry, with the one that was last asked for first."""
    draws = [entry for entry in cache_entries(_KIND) if entry.place.with_suffix(".use").exists()]
    draws.sort(key=lambda entry: -entry.place.with_suffix(".use").stat().st_mtime_ns)
    return {entry.place: sum(map(_own_bytes, entry.folders)) for entry in draws}


def _prune() -> None:
    """Remove the oldest draws that nobody is using, until the rest are within the limit."""
    sizes = cached_draws()
    excess = sum(sizes.values()) - draw_cache_bytes()
    for place in reversed(sizes):
        if excess > 0 and remove_if_idle(place):
            excess -= sizes[place]


def _own_bytes(folder: Path) -> int:
    """Measure a folder without its hard links, which are mostly the raw data that draws share."""
    total = 0
    for entry in entries_below([str(folder)]):
        with contextlib.suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            total += max(status.st_size if status.st_nlink == 1 else 0, _ENTRY_BYTES)
    return total


def _salt() -> str:
    def make(folder: Path) -> None:
        (folder / "salt").write_text(secrets.token_hex(16))

    return (built_once("salts", _KIND, make) / "salt").read_text()
