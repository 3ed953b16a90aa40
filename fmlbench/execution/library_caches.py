"""Lets a stage write in a read-only cache of models or data, in a view that lasts for one step.

Hugging Face's libraries take locks, and write results, beside what they have cached. So the stage
is pointed at real folders in its home, which hold a link to each file of the cache.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from fmlbench.execution.access import Access
from fmlbench.execution.workspace import remove

_VARIABLES = (
    "HF_DATASETS_CACHE",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_MODULES_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "SENTENCE_TRANSFORMERS_HOME",
    "TORCH_HOME",
    "TRANSFORMERS_CACHE",
    "XDG_CACHE_HOME",
)
_NAMED = re.compile(
    rf"(?P<name>\b(?:{'|'.join(_VARIABLES)}|cache_dir)=|--cache[_-]dir[ =])"
    r"""(?P<place>(?:'[^']*'|"[^"]*"|[^\s'";&|()<>\\])+)"""
)
_DATA = re.compile(r"\$(?:FMLBENCH_DATA\b|\{FMLBENCH_DATA\})")
_LOCK = ".lock"
_MANY_FILES = 1000


class LibraryCaches:
    """The views of the caches that one work tree's stages name."""

    def __init__(self, home: Path, data: Path) -> None:
        self._home = home
        self._data = data
        self._views: dict[str, Path] = {}  # by the cache that each shows
        # Of each cache's view: the folders, and the links with their targets.
        self._entries: dict[str, list[tuple[Path, str | None]]] = {}
        self._laid_out: set[str] = set()

    def redirect(
        self, line: str, variables: Mapping[str, str], access: Access
    ) -> tuple[str, dict[str, str]]:
        """Return a stage's line and variables, with a view in place of each cache that it may read.

        A variable of the user's own shell counts too.
        """

        def in_line(named: re.Match[str]) -> str:
            view = self._view("".join(shlex.split(named["place"])), access)
            return named["name"] + _quoted_like(named["place"], view) if view else named[0]

        given = {name: variables.get(name) or os.environ.get(name, "") for name in _VARIABLES}
        views = {name: view for name, place in given.items() if (view := self._view(place, access))}
        redirected = _NAMED.sub(in_line, line)
        if (views or redirected != line) and not access.network:
            views["HF_HUB_OFFLINE"] = "1"  # or each file would wait for several failed requests
        return redirected, {**variables, **views}

    def forget(self) -> None:
        """Note that the home has been emptied."""
        self._laid_out.clear()

    def lay_out(self, access: Access) -> None:
        """Leave just the views of what a stage may read, since names of files can be labels.

        A view that an earlier stage of the step had keeps what was written in it.
        """
        for cache, view in self._views.items():
            is_wanted = access.shows(cache)
            if is_wanted == (cache in self._laid_out):
                continue
            # An earlier stage may have locked its home, or left a link in the view's place.
            self._home.chmod(0o755)
            remove(view)
            self._laid_out ^= {cache}
            for path, target in self._entries[cache] if is_wanted else ():
                if target:
                    path.symlink_to(target)
                else:
                    path.mkdir()

    def _view(self, given: str, access: Access) -> str | None:
        cache = os.path.normpath(os.path.expanduser(_DATA.sub(lambda _: str(self._data), given)))
        if not (os.path.isabs(cache) and os.path.isdir(cache) and access.shows(cache)):
            return None
        if cache not in self._views:
            self._views[cache] = view = self._home / f".cache-views-{len(self._views)}"
            self._entries[cache] = list(_entries(cache, view, access.all_hidden()))
        return str(self._views[cache])


def _quoted_like(old: str, new: str) -> str:
    """Quote a path with the marks that the old one had, which may be Python's in `python -c`."""
    if old[0] in "'\"" and not re.search(r"""['"$`\\]""", new):
        return old[0] + new + old[0]
    return shlex.quote(new)


def _entries(cache: str, view: Path, hidden: set[str]) -> Iterator[tuple[Path, str | None]]:
    """Yield what makes up a view. A link to a lock would be read-only, so there is none."""
    for folder, subfolders, files in os.walk(cache):
        here = view / os.path.relpath(folder, cache)
        if os.path.realpath(folder) in hidden:
            subfolders.clear()
        elif len(files) > _MANY_FILES and folder != cache and not any(map(_is_lock, files)):
            subfolders.clear()  # an unpacked data set, in which nothing is written
            yield here, folder
        else:
            yield here, None
            links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
            for name in (*files, *links):
                if not _is_lock(name):
                    yield here / name, os.path.join(folder, name)


def _is_lock(name: str) -> bool:
    return name.endswith(_LOCK)
