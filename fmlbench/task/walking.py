"""Lists a folder's files, and tells whether one has changed."""

import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from fmlbench.digests import digest, file_digest
from fmlbench.places import SECRET_FILE, STORE_MARKER, cache_folder

_LITTER = {".git", "__pycache__", ".DS_Store", ".ipynb_checkpoints"}


def walk(root: Path, skip: Collection[Path] = ()) -> Iterator[tuple[str, Path]]:
    """Yield the name and path of each file and link below `root`.

    It leaves out litter such as __pycache__, stores, the secrets of sweeps, virtual environments
    and our cache.
    """
    skipped = {*skip, cache_folder()}
    for folder, folders, names in os.walk(root):
        here = Path(folder)
        names += [name for name in folders if (here / name).is_symlink()]
        folders[:] = [
            name
            for name in folders
            if name not in _LITTER
            and here / name not in skipped
            and not (here / name / STORE_MARKER).exists()
            and not (here / name / "pyvenv.cfg").exists()
        ]
        for name in names:
            path = here / name
            is_left_out = name in _LITTER or name.endswith(SECRET_FILE)
            if not is_left_out and (path.is_symlink() or path.is_file()):
                yield path.relative_to(root).as_posix(), path


def fingerprint(path: Path) -> str:
    """Return a text that changes with a file's bytes or executable bit, or with a link's target."""
    if path.is_symlink():
        return f"link:{os.readlink(path)}"
    return file_digest(path) + ("+x" if path.stat().st_mode & stat.S_IXUSR else "")


def walk_through_links(root: Path, above: Collection[Path] = ()) -> Iterator[tuple[str, Path]]:
    """Yield files as `walk` does, but enter linked folders, unless they lead back up."""
    within = {*above, root.resolve()}
    for name, path in walk(root):
        if not path.is_dir():
            yield name, path
        elif not any(seen.is_relative_to(path.resolve()) for seen in within):
            for below, file in walk_through_links(path.resolve(), within):
                yield f"{name}/{below}", file


def listing_digest(place: Path) -> str:
    """Hash the names and sizes of the files in `place`, which may be too large to read."""
    files = walk_through_links(place) if place.is_dir() else [("", place)]
    return digest({name: path.stat().st_size for name, path in files if path.exists()})
