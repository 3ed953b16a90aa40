"""Collects the code that a task hands to the agent, and tells which of it may be edited."""

import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.task.cache import built_once
from fmlbench.task.commits import files_at_commit
from fmlbench.task.downloads import fetch_wheel
from fmlbench.task.lfs import FETCH_IT, is_lfs_pointer
from fmlbench.task.loading import TASK_FILE, Task
from fmlbench.task.patterns import is_listed
from fmlbench.task.walking import fingerprint, listing_digest, walk
from fmlbench.task.withheld import hidden_places, refuse_links_to, withheld_files
from fmlbench.terminal import first_few, warn
from fmlbench.text import is_utf8


@dataclass(frozen=True)
class SourceFiles:
    """The files of a source, wherever each lies on this machine."""

    files: dict[str, Path]  # by path in the source
    digest: str
    links: dict[str, Path]  # by place, relative to a candidate's copy
    contents: str  # a digest that does not depend on where the links lead on this machine
    withheld: dict[str, Path]  # the further files that preparation alone gets
    local_data: dict[str, Path]  # what the `path` of each [[data]] table names, by its name
    hidden: set[Path]  # all that could show either kind, where stages may read a folder around it

    @property
    def private_places(self) -> list[Path]:
        """List the places, in the task's folder or not, that no candidate may read."""
        return [*self.withheld.values(), *self.local_data.values()]

    def add_withheld(self, tree: Path) -> None:
        """Copy the files of `source.prepare_only` into preparation's copy of the source."""
        for name, path in self.withheld.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tree / name)


def collect_source(task: Task) -> SourceFiles:
    """Fetch the source, lay its overlays over it, and leave out what agents must not see."""
    source = task.spec.source
    local_data = {data.name: Path(data.path) for data in task.spec.data if data.path}
    links = {place: _link_target(task, to, local_data) for place, to in source.links.items()}
    # Where the source encloses the task's folder, the agent must not get the judge with it.
    skipped = {task.folder / name for name in ("", "private", *task.spec.profile_folders)}
    skipped |= {*local_data.values()}
    roots = []
    if source.pypi and source.sha256:
        roots.append(_unpacked_wheel(source.pypi, source.sha256))
    if source.git and source.commit:
        roots.append(files_at_commit(source.git, source.commit, task.folder))
        clone = task.place(source.clone)
        in_clone = [path for path in local_data.values() if path.is_relative_to(clone)]
        skipped |= {roots[0] / path.relative_to(clone) for path in in_clone}
    for folder in source.folders:
        if not (root := task.place(folder)).is_dir():
            key = "path" if folder == source.path else "overlay"
            raise InputError(f"source.{key} names {root}, which is no folder. Fix task.toml.")
        roots.append(root)
    skipped |= {root / place for root in roots for place in [*links, *source.exclude]}
    files = {
        name: path
        for root in roots
        for name, path in walk(root, skipped)
        if path not in skipped and not is_listed(source.exclude, name)
    }
    files = _without_judges(files)
    _warn_of_pointers(files, roots[0] if source.git else None)
    for name in files:
        if not is_utf8(name) and is_listed(task.spec.editable, name):
            warn(f"the name {name} is not UTF-8, so agents cannot edit that file. Rename it.")
    withheld = withheld_files(files, source.prepare_only)
    refuse_links_to(task, withheld, links)
    files = {name: path for name, path in files.items() if name not in withheld}
    prints = {name: fingerprint(path) for name, path in files.items()}
    unfrozen = {place: listing_digest(target) for place, target in links.items()}
    unfrozen |= {name: fingerprint(path.resolve()) for name, path in withheld.items()}
    inside = {place: target for place, target in links.items() if not place.startswith("../")}
    files |= {place: _link_to(target) for place, target in inside.items()}
    whole = digest(prints | {place: fingerprint(files[place]) for place in inside})
    files = dict(sorted(files.items()))
    hidden = hidden_places(task, withheld, local_data.values())
    return SourceFiles(files, whole, links, digest(prints | unfrozen), withheld, local_data, hidden)


def _warn_of_pointers(files: dict[str, Path], commit: Path | None) -> None:
    """Name the files that Git LFS has not fetched. The task may well run without them."""
    pointers = {name: path for name, path in files.items() if is_lfs_pointer(path)}
    if not pointers:
        return
    cure = FETCH_IT
    if commit and any(path.is_relative_to(commit) for path in pointers.values()):
        cure = f"Install Git LFS, run `git lfs install`, and delete {commit.parent}."
    warn(
        f"the source has a Git LFS pointer in place of {first_few(sorted(pointers))}, so code "
        f"that reads such a file will fail. {cure} To do without it, list it in source.exclude."
    )


def _without_judges(files: dict[str, Path]) -> dict[str, Path]:
    """Drop each private/ that lies beside a task file.

    A repository may hold a copy of this task, as its commits do, or other tasks on its code.
    """
    task_files = (name for name in files if f"/{name}".endswith(f"/{TASK_FILE}"))
    private = tuple(f"{name.removesuffix(TASK_FILE)}private/" for name in task_files)
    return {name: path for name, path in files.items() if not name.startswith(private)}


def _link_target(task: Task, given: str, local_data: dict[str, Path]) -> Path:
    """Resolve a value of `source.links`, and refuse one that would expose private/."""
    target = task.place(given)
    if not target.exists():
        raise InputError(f"source.links names {target}, which does not exist. Fix task.toml.")
    if task.folder.is_relative_to(target) or target.is_relative_to(task.folder / "private"):
        raise InputError(f"source.links names {target}, which would show private/ to candidates.")
    for name, path in local_data.items():
        if path.is_relative_to(target) or target.is_relative_to(path):
            raise InputError(
                f"source.links names {target}, which would show the data {name} to candidates. "
                "Keep the two apart."
            )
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
    """Tell whether a path matches `editable` and not `protected`, and an agent can spell it."""
    return is_listed(spec.editable, path) and not is_listed(spec.protected, path) and is_utf8(path)
