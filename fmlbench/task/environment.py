"""Sets up the Python environment in which a task's commands run."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from fmlbench.errors import FmlbenchError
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
from fmlbench.task.requirements import resolved_requirements
from fmlbench.task.source import SourceFiles
from fmlbench.task.source_install import FOLDER
from fmlbench.terminal import warn
from fmlbench.text import decode_output


@dataclass(frozen=True)
class PythonEnvironment:
    """An environment that is ready, with the version of each package in it."""

    bin: Path
    folders: tuple[Path, ...]  # all that its interpreter reads
    packages: dict[str, str]
    variables: dict[str, str] = field(default_factory=dict)
    imports_source: bool = False  # its Python imports from the copy that $FMLBENCH_SOURCE names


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


def set_up_environment(task: Task, source: SourceFiles) -> PythonEnvironment:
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
    lines, installed = resolved_requirements(task, source)
    venv = built_environment(task.spec.name, wanted.python, lines, installed)
    interpreter = (venv / "bin" / "python").resolve()
    if not interpreter.exists():
        raise FmlbenchError(
            f"The interpreter behind {venv} is gone. Delete {venv.parent} to have it built again."
        )
    lines = decode_output((venv / "pyvenv.cfg").read_bytes()).splitlines()
    config = dict(line.partition(" = ")[::2] for line in lines)
    packages = installed_packages([str(path) for path in venv.glob("lib/*/site-packages")])
    folders = [venv, interpreter.parent.parent, Path(config["home"]).parent]
    if installed:
        folders.append(venv.parent / FOLDER)
    if installed and wanted.preload:
        warn("the requirements install the source, so stages start cold. Drop `preload`.")
    return PythonEnvironment(
        venv / "bin",
        tuple(folders),
        packages | {"python": config["version_info"]},
        imports_source=bool(installed),
    )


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
