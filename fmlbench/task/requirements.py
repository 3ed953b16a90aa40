"""Reads a task's requirements, whose paths may name its own files or those of its source."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import InputError, suggest
from fmlbench.task.loading import Task
from fmlbench.task.source import SourceFiles
from fmlbench.task.source_install import FOLDER
from fmlbench.task.walking import fingerprint
from fmlbench.text import read_text

_INCLUDED = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_CONSTRAINTS = re.compile(r"(?:-c|--constraint)[ =]*([^ =:/$][^:]*)")
_LOCAL = re.compile(
    r"(?!.*(?:\$| --))"  # variables and options are left to uv
    r"(?:(?:-e|--editable)[ =]*+(?![\w+]+:)|(?=[.~/]|[^@:;]*/|[^@:;]*\.whl$))"
    r"""["']?(?P<path>[^-\s"'][^\[;"']*?)(?P<extras>\[[^\]]*\])?["']?(?P<marker>\s*;.*)?"""
)
PROJECT_FILES = ("pyproject.toml", "setup.py")


class Requirements(NamedTuple):
    """What to build an environment from."""

    lines: list[str]  # as uv is to read them, in the environment's folder
    source: SourceFiles | None  # if they install it


def requirement_lines(task: Task, source: SourceFiles | None = None) -> list[str]:
    """List the task's requirements, with those of included files.

    They are sorted and have no comments, so that tasks which need the same share one environment.
    A file that the task's folder lacks is looked for in `source`.
    """
    lines = task.spec.environment.requirements if task.spec.environment else []
    if isinstance(lines, str):
        lines = [f"-r {lines}"]
    files = source.files if source else {}
    return sorted(set(_with_included(lines, task.folder, "", files, ())))


def resolved_requirements(task: Task, source: SourceFiles) -> Requirements:
    """Return the requirements with each path made to lead to the file or folder that it means."""
    lines, installs_source = [], False
    for line in requirement_lines(task, source):
        if named := _CONSTRAINTS.fullmatch(line):
            path, _ = _find(named[1], task.folder, "", source.files)
            line = f"-c {path} # {fingerprint(path)}"
        elif named := _LOCAL.fullmatch(line):
            rest = (named["extras"] or "") + (named["marker"] or "")
            if project := _project_in_source(named["path"], task, source):
                line, installs_source = (
                    f"-e ./{os.path.normpath(f'{FOLDER}/{project}')}{rest}",
                    True,
                )
            elif task.place(named["path"]).is_dir():  # a copy, since stages cannot read the folder
                line = task.place(named["path"]).as_uri() + rest
            else:
                path, _ = _find(named["path"], task.folder, "", source.files)
                line = f"{path.as_uri()}{rest} # {fingerprint(path)}"
        lines.append(line)
    return Requirements(lines, source if installs_source else None)


def _project_in_source(given: str, task: Task, source: SourceFiles) -> str | None:
    """Return the source's folder that a path names, from the source's top or the task's folder."""
    place, spec = task.place(given), task.spec.source
    origins = [task.place(each) for each in (*spec.folders, spec.git) if each]
    names = [str(place.relative_to(each)) for each in origins if place.is_relative_to(each)]
    for name in (*names, given):
        if any(os.path.normpath(f"{name}/{file}") in source.files for file in PROJECT_FILES):
            return name
    if os.path.normpath(given) == ".":
        raise InputError(
            "environment.requirements installs the source, which has neither pyproject.toml nor "
            "setup.py at its top. Name the folder that has one, or list the packages it needs."
        )
    return None


def _with_included(
    lines: list[str], folder: Path, inside: str, files: Mapping[str, Path], within: tuple[Path, ...]
) -> Iterator[str]:
    """Yield the requirements, following each `-r`. `within` are the files already being read."""
    for line in (line.partition(" #")[0].strip() for line in lines):
        if included := _INCLUDED.fullmatch(line):
            path, name = _find(included[1], folder, inside, files)
            if path not in within:
                more = read_text(path).replace("\\\n", " ").splitlines()
                yield from _with_included(
                    more, path.parent, os.path.dirname(name), files, (*within, path)
                )
        elif (limits := _CONSTRAINTS.fullmatch(line)) and inside:
            yield f"-c {os.path.join(inside, limits[1])}"
        elif line and not line.startswith("#"):
            yield line


def _find(given: str, folder: Path, inside: str, files: Mapping[str, Path]) -> tuple[Path, str]:
    """Find a file from `folder`, or else from the source's folder `inside`.

    Returns where it lies, and what its name in the source would be.
    """
    name = os.path.normpath(os.path.join(inside, given))
    if (path := (folder / os.path.expanduser(given)).resolve()).is_file():
        return path, name
    if name in files and files[name].is_file():
        return files[name].resolve(), name
    raise InputError(
        f"environment.requirements names the file {path}, which does not exist, and the source "
        f"has no {name}. To name packages, write a list. {suggest(name, files)}".strip()
    )
