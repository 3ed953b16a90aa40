"""Collects the code that a task hands to the agent, and tells which of it may be edited."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.task.cache import built_once
from fmlbench.task.commits import files_at_commit
from fmlbench.task.downloads import fetch_wheel
from fmlbench.task.loading import TASK_FILE, Task
from fmlbench.task.walking import fingerprint, listing_digest, walk


@dataclass(frozen=True)
class SourceFiles:
    """The files of a source, wherever each lies on this machine."""

    files: dict[str, Path]  # by path in the source
    digest: str
    links: dict[str, Path]  # by place, relative to a candidate's copy
    contents: str  # a digest that does not depend on where the links lead on this machine


def collect_source(task: Task) -> SourceFiles:
    """Fetch the source, lay its overlays over it, and leave out what agents must not see."""
    source = task.spec.source
    roots = []
    if source.pypi and source.sha256:
        roots.append(_unpacked_wheel(source.pypi, source.sha256))
    if source.git and source.commit:
        roots.append(files_at_commit(source.git, source.commit, task.folder))
    for folder in source.folders:
        if not (root := task.place(folder)).is_dir():
            key = "path" if folder == source.path else "overlay"
            raise InputError(f"source.{key} names {root}, which is no folder. Fix task.toml.")
        roots.append(root)
    links = {place: _link_target(task, given) for place, given in source.links.items()}
    # Where the source encloses the task's folder, the agent must not get the judge with it.
    skipped = {task.folder / name for name in ("", "private", *task.spec.profile_folders)}
    skipped |= {root / place for root in roots for place in [*links, *source.exclude]}
    files = {
        name: path
        for root in roots
        for name, path in walk(root, skipped)
        if path not in skipped and not is_listed(source.exclude, name)
    }
    files = _without_judges(files)
    prints = {name: fingerprint(path) for name, path in files.items()}
    listings = {place: listing_digest(target) for place, target in links.items()}
    inside = {place: target for place, target in links.items() if not place.startswith("../")}
    files |= {place: _link_to(target) for place, target in inside.items()}
    whole = digest(prints | {place: fingerprint(files[place]) for place in inside})
    return SourceFiles(dict(sorted(files.items())), whole, links, digest(prints | listings))


def _without_judges(files: dict[str, Path]) -> dict[str, Path]:
    """Drop each private/ that lies beside a task file.

    A repository may hold a copy of this task, as its commits do, or other tasks on its code.
    """
    task_files = (name for name in files if f"/{name}".endswith(f"/{TASK_FILE}"))
    private = tuple(f"{name.removesuffix(TASK_FILE)}private/" for name in task_files)
    return {name: path for name, path in files.items() if not name.startswith(private)}


def _link_target(task: Task, given: str) -> Path:
    """Resolve a value of `source.links`, and refuse one that would expose private/."""
    target = task.place(given)
    if not target.exists():
        raise InputError(f"source.links names {target}, which does not exist. Fix task.toml.")
    if task.folder.is_relative_to(target) or target.is_relative_to(task.folder / "private"):
        raise InputError(f"source.links names {target}, which would show private/ to candidates.")
    return target


def _link_to(target: Path) -> Path:
    """Return a cached link to `target`, which a snapshot can take like any other file."""
    return built_once("links", str(target), lambda to: (to / "link").symlink_to(target)) / "link"


def _unpacked_wheel(release: str, sha256: str) -> Path:
    def unpack(folder: Path) -> None:
        with zipfile.ZipFile(fetch_wheel(release, sha256)) as wheel:
            wheel.extractall(folder / "files")

    return built_once("wheels", sha256, unpack) / "files"


class EditRules(Protocol):
    """What says which paths may be edited: a task file, or what an agent is told of it."""

    @property
    def editable(self) -> Sequence[str]: ...

    @property
    def protected(self) -> Sequence[str]: ...


def is_editable(spec: EditRules, path: str) -> bool:
    """Tell whether a path matches `editable` and not `protected`."""
    return is_listed(spec.editable, path) and not is_listed(spec.protected, path)


def is_listed(patterns: Sequence[str], path: str) -> bool:
    """Tell whether a path matches one of these paths and globs."""
    return any(_matches(path.split("/"), _parts(pattern)) for pattern in patterns)


def _parts(pattern: str) -> list[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return [*parts, "**"] if pattern.endswith("/") else parts


def _matches(path: list[str], pattern: list[str]) -> bool:
    """Match a path to a pattern, in which `*` stays within a folder and `**` crosses any number."""
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**":
        rest = pattern[1:]
        return not rest or any(_matches(path[skip:], rest) for skip in range(len(path)))
    same = path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])
    return same and _matches(path[1:], pattern[1:])
