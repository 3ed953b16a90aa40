"""FMLBENCH_SANDBOX_READ: further places that stages may read on this machine."""

import os
from collections.abc import Iterable
from functools import cache
from glob import escape, glob
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.places import STORE_MARKER
from fmlbench.terminal import warn

READ_VARIABLE = "FMLBENCH_SANDBOX_READ"


def further_places(hidden: Iterable[Path], private: Iterable[Path] = ()) -> list[Path]:
    """List the places that the variable names, and refuse one that would show a secret.

    A place may not lie in any of these folders. It may enclose one of `hidden`, which the sandbox
    covers, but none of `private`.
    """
    given = filter(None, os.environ.get(READ_VARIABLE, "").split(os.pathsep))
    places = [Path(os.path.abspath(os.path.expanduser(each))) for each in given]
    uncovered = [each.resolve() for each in private]
    secrets = [*(each.resolve() for each in hidden), *uncovered]
    for place in places:
        real = place.resolve()
        shown = [each for each in secrets if real.is_relative_to(each)]
        shown += [each for each in uncovered if each.is_relative_to(real)]
        shown += [up for up in (real, *real.parents) if _is_private(up)]
        if real in (Path("/"), Path.home().resolve()):
            shown.append(real)
        if shown:
            raise InputError(
                f"{READ_VARIABLE} names {place}, which would show candidates private files of "
                f"{shown[0]}. Name only the folders that stages need, and keep them elsewhere."
            )
        if not os.path.exists(real):
            warn(f"{READ_VARIABLE} names {place}, which does not exist on this machine.")
        for each in secrets:
            # One warning for a folder, and none for what lies in it.
            if each.is_relative_to(real) and not set(each.parents).intersection(secrets):
                warn(f"{READ_VARIABLE} names {place}; {each} in it stays hidden from stages.")
        for each in _private_below(real):
            if not any(map(each.is_relative_to, secrets)):
                warn(f"{READ_VARIABLE} names {place}, so candidates can read {each}.")
    return places


def _is_private(folder: Path) -> bool:
    """Tell whether a folder is any store, or any task's private/."""
    of_a_task = folder.name == "private" and os.path.exists(folder.with_name("task.toml"))
    return of_a_task or os.path.exists(folder / STORE_MARKER)


@cache
def _private_below(place: Path) -> list[Path]:
    """Look for stores and tasks' private files, but not deep, since a place may be huge."""
    return [
        Path(path)
        for depth in ("*", "*/*")
        for path in glob(f"{escape(str(place))}/{depth}/")
        if _is_private(Path(path))
    ]
