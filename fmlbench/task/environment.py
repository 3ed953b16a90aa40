"""Sets up the Python environment in which a task's commands run."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.task.building import built_environment
from fmlbench.task.cache import built_once
from fmlbench.task.editable_installs import safe_editable_installs
from fmlbench.task.interpreters import (
    Interpreter,
    activation,
    conda_interpreter,
    is_prerelease,
    named_interpreter,
    own_interpreter,
)
from fmlbench.task.loading import Task
from fmlbench.terminal import warn
from fmlbench.text import decode_output, read_text


@dataclass(frozen=True)
class PythonEnvironment:
    """An environment that is ready, with the version of each package in it."""

    bin: Path
    folders: tuple[Path, ...]  # all that its interpreter reads
    packages: dict[str, str]
    variables: dict[str, str] = field(default_factory=dict)


def installed_packages(folders: list[str]) -> dict[str, str]:
    """Return the version of each package in these site-packages folders."""
    # The folder names say as much as the metadata files, at a fraction of the cost.
    names = (path.name for folder in reversed(folders) for path in Path(folder).glob("*.dist-info"))
    return package_versions(names) or {d.name: d.version for d in distributions(path=folders)}


def package_versions(names: Iterable[str]) -> dict[str, str]:
    """Read each package's version from the names in site-packages. A later name wins."""
    stems = (name.removesuffix(".dist-info") for name in names if name.endswith(".dist-info"))
    return dict(sorted(dict(stem.lower().rpartition("-")[::2] for stem in stems).items()))


def own_packages() -> dict[str, str]:
    """Return the versions of Python and of the packages with which fmlbench itself runs."""
    own = own_interpreter()
    return installed_packages(own.site_folders) | {"python": own.version}


def set_up_environment(task: Task) -> PythonEnvironment:
    """Find the environment that the task names, or build it from its requirements.

    A task with an image gets fmlbench's own, for the shell of an outside agent.
    """
    wanted = task.spec.environment
    if wanted is None or wanted.only_preloads or wanted.image:
        return _existing(task, own_interpreter())
    if wanted.interpreter:
        return _existing(task, named_interpreter(wanted.interpreter, task.folder))
    if wanted.conda:
        return _existing(task, conda_interpreter(wanted.conda))
    venv = built_environment(task.spec.name, wanted.python, requirement_lines(task))
    interpreter = (venv / "bin" / "python").resolve()
    if not interpreter.exists():
        raise FmlbenchError(
            f"The interpreter behind {venv} is gone. Delete {venv.parent} to have it built again."
        )
    lines = decode_output((venv / "pyvenv.cfg").read_bytes()).splitlines()
    config = dict(line.partition(" = ")[::2] for line in lines)
    packages = installed_packages([str(path) for path in venv.glob("lib/*/site-packages")])
    return PythonEnvironment(
        venv / "bin",
        (venv, interpreter.parent.parent, Path(config["home"]).parent),
        packages | {"python": config["version_info"]},
    )


def requirement_lines(task: Task) -> list[str]:
    """List the task's requirements, with those of included files.

    They are sorted and have no comments, so that tasks which need the same share one environment.
    """
    lines = task.spec.environment.requirements if task.spec.environment else []
    if isinstance(lines, str):
        lines = [f"-r {lines}"]
    return sorted(set(_with_included(lines, task.folder, ())))


def _with_included(lines: list[str], folder: Path, within: tuple[Path, ...]) -> Iterator[str]:
    """Yield the requirements, following each `-r`. `within` are the files already being read."""
    for line in (line.partition(" #")[0].strip() for line in lines):
        if included := re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", line):
            path = (folder / included[1]).resolve()
            if path not in within:
                yield from _with_included(_lines_of(path), path.parent, (*within, path))
        elif line and not line.startswith("#"):
            yield line


def _lines_of(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(
            f"environment.requirements names the file {path}, which does not exist. "
            "To name packages, write a list."
        )
    return read_text(path).replace("\\\n", " ").splitlines()


def _existing(task: Task, found: Interpreter) -> PythonEnvironment:
    """Describe the environment of an interpreter that exists already."""
    if is_prerelease(found.version):
        warn(
            f"{found.executable} is Python {found.version}, which is no release, and libraries "
            "such as torch can crash on it. Give the task `requirements` in [environment], or "
            "another `interpreter`."
        )
    named = [*found.prefixes, *found.site_folders]
    folders = [Path(name) for name in dict.fromkeys(named) if os.path.isdir(name)]
    folders += safe_editable_installs(task, found.site_folders)
    bin_folder = Path(found.executable).parent
    python = bin_folder / "python"
    if not (python.exists() and python.samefile(found.executable)):
        bin_folder = built_once(
            "launchers", found.executable, partial(write_launcher, found.executable)
        )
    packages = installed_packages(found.site_folders) | {"python": found.version}
    return PythonEnvironment(bin_folder, (*folders, bin_folder), packages, activation(found))


def write_launcher(executable: str, folder: Path) -> None:
    """Write scripts named python and python3, for an interpreter that has another name."""
    for name in ("python", "python3"):
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(executable)} "$@"\n')
        (folder / name).chmod(0o755)
