"""Keeps the part of a download that has arrived, so that a later process can go on from there."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from fmlbench.cache_users import Use, is_abandoned, own_name
from fmlbench.task.cache import place_for

_GIVEN_UP = "given_up"
_STALLED_SECONDS = 900  # a living download gives up sooner


@contextlib.contextmanager
def partial_file(key: str) -> Iterator[Path]:
    """Yield a file of this process's own, with what a failed or killed download of `key` left.

    The block moves the file away once it is whole.
    """
    place = place_for("partial-downloads", key)
    use = Use(place)
    file = place / own_name()
    place.mkdir(parents=True, exist_ok=True)
    killed = [part for part in place.glob("*-*-*") if is_abandoned(part, _STALLED_SECONDS)]
    for left in [place / _GIVEN_UP, *killed]:
        with contextlib.suppress(OSError):  # of several processes, the one that renames it has it
            left.rename(file)
    try:
        file.touch()
        yield file
    finally:
        with contextlib.suppress(FileNotFoundError):
            if file.stat().st_size:
                file.rename(place / _GIVEN_UP)
            file.unlink()
        with contextlib.suppress(OSError):  # it holds a part
            place.rmdir()
        del use
