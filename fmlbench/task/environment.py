"""Sets up the Python environment in which a task's commands run."""

import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.task.cache import built_once
from fmlbench.task.editable_installs import safe_editable_installs
from fmlbench.task.interpreters import (
    Interpreter,
    activation,
    conda_interpreter,
    named_interpreter,
    own_interpreter,
)
from fmlbench.task.loading import Task
from fmlbench.terminal import progress
from fmlbench.text import decode_output, read_text

# uv does not read pip's settings.
_PIP_SETTINGS = {
    "PIP_FIND_LINKS": "UV_FIND_LINKS",
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
}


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
    names = (path.stem for folder in reversed(folders) for path in Path(folder).glob("*.dist-info"))
    found = dict(name.lower().rpartition("-")[::2] for name in names)
    return dict(sorted(found.items())) or {d.name: d.version for d in distributions(path=folders)}


def own_packages() -> dict[str, str]:
    """Return the versions of Python and of the packages with which fmlbench itself runs."""
    own = own_interpreter()
    return installed_packages(own.site_folders) | {"python": own.version}


def set_up_environment(task: Task) -> PythonEnvironment:
    """Find the environment that the task names, or build it from its requirements."""
    wanted = task.spec.environment
    if wanted is None or wanted.only_preloads:
        return _existing(task, own_interpreter())
    if wanted.interpreter:
        return _existing(task, named_interpreter(wanted.interpreter, task.folder))
    if wanted.conda:
        return _existing(task, conda_interpreter(wanted.conda))
    python = wanted.python or ".".join(platform.python_version_tuple()[:2])
    requirements = requirement_lines(task)

    def build(folder: Path) -> None:
        (folder / "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
        venv = str(folder / "venv")
        with progress(f"Building the environment of {task.spec.name} (once; a minute or so)"):
            _uv(folder, "venv", "--no-project", "--python", python, venv)
            if requirements:
                # Stages write no bytecode, so without this each would compile its imports anew.
                install = ("pip", "install", "--compile-bytecode", "-r", "requirements.txt")
                _uv(folder, *install, "--python", venv)

    key = [python, requirements, sys.platform, platform.machine()]
    venv = built_once("environments", key, build) / "venv"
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
    named = [*found.prefixes, *found.site_folders]
    folders = [Path(name) for name in dict.fromkeys(named) if os.path.isdir(name)]
    folders += safe_editable_installs(task, found.site_folders)
    bin_folder = Path(found.executable).parent
    python = bin_folder / "python"
    if not (python.exists() and python.samefile(found.executable)):
        bin_folder = built_once("launchers", found.executable, partial(_write_launcher, found))
    packages = installed_packages(found.site_folders) | {"python": found.version}
    return PythonEnvironment(bin_folder, (*folders, bin_folder), packages, activation(found))


def _write_launcher(found: Interpreter, folder: Path) -> None:
    """Write scripts named python and python3, for an interpreter that has another name."""
    for name in ("python", "python3"):
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(found.executable)} "$@"\n')
        (folder / name).chmod(0o755)


def _uv(folder: Path, *arguments: str) -> None:
    """Run uv in `folder`, with the package indexes that pip's variables name."""
    from uv import find_uv_bin

    env = dict(os.environ)
    for pip_name, uv_name in _PIP_SETTINGS.items():
        if value := env.get(pip_name):
            env.setdefault(uv_name, ",".join(value.split()) if "LINKS" in uv_name else value)
    done = subprocess.run(
        [find_uv_bin(), "--color", "never", *arguments],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        raise FmlbenchError(
            "Could not build the task's environment. Check the network and the [environment] "
            f"table of task.toml. uv said:\n{decode_output(done.stderr).strip()[-2000:]}"
        )
