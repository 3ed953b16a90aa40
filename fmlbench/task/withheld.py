"""Keeps the files of `source.prepare_only` from candidates, wherever those lie on this machine."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from fmlbench.errors import InputError, suggest
from fmlbench.task.loading import Task
from fmlbench.task.patterns import is_listed
from fmlbench.task.walking import walk_through_links


def withheld_files(files: dict[str, Path], patterns: list[str]) -> dict[str, Path]:
    """Return the files of `source.prepare_only`. A misspelt entry would leak, and so is refused."""
    withheld: dict[str, Path] = {}
    for pattern in patterns:
        names = [name for name in files if _is_withheld([pattern], name)]
        if not names:
            raise InputError(
                f"source.prepare_only names {pattern}, which matches no file of the source. "
                f"{suggest(pattern, files)}"
            )
        if broken := [name for name in names if not files[name].is_file()]:
            raise InputError(
                f"source.prepare_only matches the link {broken[0]}, which leads to no file. "
                "Name a folder elsewhere as the `path` of a [[data]] table."
            )
        withheld |= {name: files[name] for name in names}
    _refuse_targets_left(files, withheld)
    return withheld


def _refuse_targets_left(files: dict[str, Path], withheld: dict[str, Path]) -> None:
    """Raise InputError for a withheld link whose file stays in the source under another name."""
    links = {path.resolve(): name for name, path in withheld.items() if path.is_symlink()}
    for name in sorted(files.keys() - withheld.keys()) if links else ():
        if not files[name].is_symlink() and (link := links.get(files[name].resolve())):
            raise InputError(
                f"source.prepare_only matches the link {link}, but candidates would still get "
                f"{name}, to which it leads. Name that file too."
            )


def _is_withheld(patterns: list[str], name: str) -> bool:
    return is_listed([*patterns, *(f"{pattern}/" for pattern in patterns)], name)


def refuse_links_to(task: Task, withheld: dict[str, Path], links: dict[str, Path]) -> None:
    """Raise InputError if `source.links` would show a withheld file, or one named like it."""
    if not withheld:
        return
    for place, target in links.items():
        shown = [
            name
            for name, path in withheld.items()
            for original in (path, *(root / name for root in task.originals))
            if original.resolve().is_relative_to(target) and original.exists()
        ]
        below = (f"{place}/{name}" for name, _ in walk_through_links(target))
        shown += [name for name in below if _is_withheld(task.spec.source.prepare_only, name)]
        if shown:
            raise InputError(
                f"source.links names {target}, which would show candidates {shown[0]} of "
                "source.prepare_only. Keep the two apart."
            )


def hidden_places(task: Task, withheld: dict[str, Path], local_data: Iterable[Path]) -> set[Path]:
    """List where the files that no candidate may read lie, and the histories that hold them."""
    # A folder as a whole, since the names of its files can be labels.
    whole = [re.sub(r"(/\*{0,2})+$", "", each) for each in task.spec.source.prepare_only]
    folders = {str(up) for name in withheld for up in PurePosixPath(name).parents[:-1]}
    names = [*withheld, *(folder for folder in folders if is_listed(whole, folder))]
    named = {root / name for root in task.originals for name in names}
    places = {place for place in (*named, *withheld.values(), *local_data) if place.exists()}
    above = {up for place in (*places, *named) for up in place.parents}
    return _with_filled_folders(places) | {found for up in above for found in _history_in(up)}


def _with_filled_folders(places: Collection[Path]) -> set[Path]:
    """Add each folder that holds nothing else. Hiding it takes one mount, and not one a file."""
    found = set(places)
    while places:
        above = {place.parent for place in places} - found
        places = [up for up in above if os.access(up, os.R_OK) and found.issuperset(up.iterdir())]
        found.update(places)
    return found


def _history_in(folder: Path) -> Iterator[Path]:
    """Yield what holds the commits of a repository here, be it bare or a linked work tree."""
    if os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects"):
        yield folder / "objects"
    if os.path.exists(git := folder / ".git"):
        yield git
    if os.path.isfile(git):
        yield (own := folder / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip())
        if os.path.isfile(common := own / "commondir"):
            yield own / os.fsdecode(common.read_bytes()).strip()
