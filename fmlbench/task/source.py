"""The code that a task hands to the agent: which files it has, and which may be edited."""

import zipfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.task.cache import built_once
from fmlbench.task.downloads import fetch_wheel
from fmlbench.task.loading import Task
from fmlbench.task.spec import TaskSpec
from fmlbench.task.walking import fingerprint, walk


@dataclass(frozen=True)
class SourceFiles:
    files: dict[str, Path]  # by path in the source
    digest: str


def collect_source(task: Task) -> SourceFiles:
    source = task.spec.source
    roots = []
    if source.pypi and source.sha256:
        roots.append(_unpacked_wheel(source.pypi, source.sha256))
    for key, relative in (("path", source.path), ("overlay", source.overlay)):
        if relative is not None:
            root = (task.folder / Path(relative).expanduser()).resolve()
            if not root.is_dir():
                raise InputError(f"source.{key} names {root}, which is no folder. Fix task.toml.")
            roots.append(root)
    # Where the source encloses the task's folder, the agent must not get the judge with it.
    judge = {task.folder, task.folder / "private"}
    files = {name: path for root in roots for name, path in walk(root, judge)}
    files = dict(sorted(files.items()))
    return SourceFiles(files, digest({name: fingerprint(path) for name, path in files.items()}))


def _unpacked_wheel(release: str, sha256: str) -> Path:
    def unpack(folder: Path) -> None:
        with zipfile.ZipFile(fetch_wheel(release, sha256)) as wheel:
            wheel.extractall(folder / "files")

    return built_once("wheels", sha256, unpack) / "files"


def is_editable(spec: TaskSpec, path: str) -> bool:
    def listed(patterns: list[str]) -> bool:
        return any(_matches(path.split("/"), _parts(pattern)) for pattern in patterns)

    return listed(spec.editable) and not listed(spec.protected)


def _parts(pattern: str) -> list[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return [*parts, "**"] if pattern.endswith("/") else parts


def _matches(path: list[str], pattern: list[str]) -> bool:
    """`*` stays within one folder, and `**` crosses any number."""
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**":
        rest = pattern[1:]
        return not rest or any(_matches(path[skip:], rest) for skip in range(len(path)))
    same = path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])
    return same and _matches(path[1:], pattern[1:])
