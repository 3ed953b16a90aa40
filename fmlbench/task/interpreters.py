"""Finds an interpreter that exists already: our own, a named one, or a conda environment's."""

import contextlib
import json
import os
import platform
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import InputError, unknown_name
from fmlbench.text import decode_output

_PROBE = """\
import json, platform, site, sys
prefixes = [sys.prefix, sys.base_prefix]
print(json.dumps([sys.executable, platform.python_version(), prefixes, site.getsitepackages()]))
"""
_ACTIVATE = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f"; done >&2; env -0'
_SET_BY_THE_SHELL = {"PATH", "PWD", "OLDPWD", "SHLVL", "_"}
_TIMEOUT_SECONDS = 120


class Interpreter(NamedTuple):
    executable: str
    version: str
    prefixes: list[str]
    site_folders: list[str]


def own_interpreter() -> Interpreter:
    sites = site.getsitepackages()
    if site.ENABLE_USER_SITE:
        sites = [site.getusersitepackages(), *sites]
    prefixes = [sys.prefix, sys.base_prefix]
    return Interpreter(sys.executable, platform.python_version(), prefixes, sites)


def is_prerelease(version: str) -> bool:
    """Tell whether a version of Python is an alpha, a beta or a candidate, such as 3.11.0rc1."""
    return bool(re.search(r"\d(a|b|rc)\d", version))


def locate(given: str, beside: Path) -> str:
    """Return the path of a python given as a name on the PATH, a path or an environment's folder.

    A link is kept as it is, since following it would leave a virtual environment.
    """
    path = Path(os.path.abspath(beside / os.path.expanduser(given)))
    if path.is_dir():
        return str(path / "bin" / "python")
    return str(path) if path.exists() else os.path.abspath(shutil.which(given) or path)


def named_interpreter(given: str, beside: Path) -> Interpreter:
    """Ask the interpreter for its version and folders. A relative path starts at `beside`."""
    program = locate(given, beside)
    try:
        return Interpreter(*json.loads(_output([program, "-I", "-c", _PROBE]).splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        raise InputError(
            f"{program} is no working Python 3 interpreter. Name one by its path, as "
            "`which python` prints it in the environment that the task needs."
        ) from None


def conda_interpreter(name: str) -> Interpreter:
    known = _conda_environments()
    if name not in known:
        other = "Or give the path of its python as `interpreter` in [environment]."
        raise unknown_name("conda environment", name, known, other)
    return named_interpreter(known[name], Path())


def _conda_environments() -> dict[str, str]:
    """Return the folder of each conda, mamba or micromamba environment, by its name."""
    programs = [os.environ.get(name) for name in ("CONDA_EXE", "MAMBA_EXE")]
    programs += map(shutil.which, ("conda", "mamba", "micromamba"))
    prefixes: list[str] = []
    # The register serves a batch job, in which conda is seldom on the PATH.
    with contextlib.suppress(OSError):
        register = Path.home() / ".conda" / "environments.txt"
        prefixes += decode_output(register.read_bytes()).splitlines()
    for program in reversed(dict.fromkeys(filter(None, programs))):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            prefixes += json.loads(_output([program, "env", "list", "--json"]))["envs"]
    return {
        "base" if (path / "condabin").is_dir() else path.name: str(path)
        for path in map(Path, prefixes)
        if (path / "conda-meta").is_dir()
    }


def activation(found: Interpreter) -> dict[str, str]:
    """Return the variables that activating a conda environment sets, such as libraries' paths."""
    prefix = Path(found.prefixes[0])
    if not (prefix / "conda-meta").is_dir():
        return {}
    variables = {"CONDA_PREFIX": str(prefix)}
    with contextlib.suppress(OSError, ValueError, KeyError):
        variables |= json.loads((prefix / "conda-meta" / "state").read_bytes())["env_vars"]
    inherited = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    start = inherited | variables | {"PATH": f"{prefix}/bin:{os.defpath}"}
    lines = _output(["bash", "-c", _ACTIVATE], start).split("\0")
    exported = dict(line.split("=", 1) for line in lines if "=" in line)
    return variables | {name: exported[name] for name in exported.keys() - _SET_BY_THE_SHELL}


def _output(command: list[str], env: dict[str, str] | None = None) -> str:
    """Return what a command prints, or nothing if it cannot start or takes too long."""
    try:
        done = subprocess.run(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return decode_output(done.stdout)
