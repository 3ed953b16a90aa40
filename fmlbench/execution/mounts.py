"""Which places a sandbox made of mounts must show, and which it must cover."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from fmlbench.execution.access import is_below


class Mount(NamedTuple):
    kind: Literal["writable", "readable", "covered folder", "covered file"]
    source: str


def mounts(readable: Iterable[str], writable: Iterable[str], hidden: set[str]) -> dict[str, Mount]:
    """Return the mount for each place, and for each hidden one inside those.

    A folder comes before what lies in it.
    """
    found = {path: Mount("writable", path) for path in writable}
    # A place that is reached through a link must exist under both names.
    places = {name for path in readable for name in (path, os.path.realpath(path))}
    for place in sorted(places):
        above = max((other for other in found if is_below(place, other)), default=None)
        if above is None or found[above].kind == "covered folder":
            real = os.path.realpath(place)
            found[place] = Mount("readable", real)
            for secret in (path for path in hidden if is_below(path, real)):
                covered = os.path.join(place, os.path.relpath(secret, real))
                found[covered] = cover(os.path.isdir(secret))
    return dict(sorted(found.items()))


def cover(is_folder: bool) -> Mount:
    return Mount("covered folder" if is_folder else "covered file", os.devnull)
