"""Runs git, through GitPython, so that nothing of the user's setup changes a file or runs a hook.

It offers GitPython's `Git` and not its `Repo`, which reads GIT_DIR and the like from this process's
own environment. Inside a git hook, those point at the user's repository.
"""

import os
import shutil
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fmlbench.errors import FmlbenchError
from fmlbench.tether import tethered
from fmlbench.text import decode_output

if TYPE_CHECKING:
    from git import Git

_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_VARIABLES = {"GIT_ATTR_NOSYSTEM": "1", "GIT_TEMPLATE_DIR": "", "GIT_TERMINAL_PROMPT": "0"}
# Given on the command line, these outrank every configuration file, also within submodules.
_SETTINGS = [
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    f"core.attributesFile={os.devnull}",
    "core.autocrlf=false",
    "core.eol=lf",
    "core.symlinks=true",
    "core.sparseCheckout=false",
]
# How the names of the variables begin that reaching a private repository may need.
_ACCESS = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_CONFIG_", "GIT_PROXY", "GIT_EXEC_PATH")
_MAY_WAIT_FOR_A_SERVER = {"fetch", "checkout", "submodule"}  # a checkout does with Git LFS
_LONGEST_MESSAGE = 2000


class GitFailed(Exception):
    """A git command failed. The message is the end of its standard error."""


def local_git(folder: Path) -> "Git":
    """Return git for work in `folder`, with none of the user's configuration.

    Its methods are git's commands, as in `local_git(folder).apply(patch)`. Each returns the bytes
    of its standard output, or raises `GitFailed`.
    """
    git = _git(folder, _SETTINGS, inherited=())
    git.update_environment(**_NO_USER_CONFIG)
    return git


def fetching_git(folder: Path) -> "Git":
    """Return git as `local_git` does, but with the user's credentials, ssh settings and insteadOf.

    The user's filters are switched off, except Git LFS: it only fetches what the commit points at.
    """
    keys = _git(folder, _SETTINGS, _ACCESS).config(list=True, name_only=True, null=True)
    tables = {key.rpartition(".")[0] for key in os.fsdecode(keys).split("\0")}
    filters = sorted(table for table in tables - {"filter.lfs"} if table.startswith("filter."))
    off = [
        f"{name}.{key}=" for name in filters for key in ("clean", "smudge", "process", "required")
    ]
    return _git(folder, [*_SETTINGS, *off], _ACCESS)


def _git(folder: Path, settings: list[str], inherited: tuple[str, ...]) -> "Git":
    """Set git up in `folder`. Of our GIT_ variables, it gets those that begin with `inherited`."""
    if not shutil.which("git"):
        raise FmlbenchError("fmlbench needs git, and there is none on the PATH. Install it.")
    folder = folder.resolve()
    git = _git_class()()
    # -C, since GitPython would run in our own working folder if it could not enter `folder`.
    git.set_persistent_git_options(C=str(folder), c=settings)
    git.update_environment(
        **{name: value for name, value in os.environ.items() if name.startswith(inherited)},
        **_VARIABLES,
        GIT_CEILING_DIRECTORIES=str(folder.parent),
    )
    return git


@cache
def _git_class() -> "type[Git]":
    """Define the class on first use, since importing GitPython is slow and fails without git."""
    from git import Git

    class IsolatedGit(Git):
        def execute(self, command: list[str], **options: Any) -> bytes:  # type: ignore[override]
            # GitPython can add variables to the environment, but cannot take any away.
            unwanted = os.environ.keys() - self.environment().keys()
            if unset := [f"-u{name}" for name in unwanted if name.startswith("GIT_")]:
                command = ["env", *unset, *command]
            may_wait = _MAY_WAIT_FOR_A_SERVER.intersection(command)
            given = command, options.pop("istream", None)
            with tethered(command) if may_wait else nullcontext(given) as (line, standard_input):
                status, stdout, stderr = super().execute(
                    line,
                    istream=standard_input,
                    with_extended_output=True,
                    with_exceptions=False,
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                    **options,
                )
            if status:
                said = decode_output(os.fsencode(stderr)).replace("\0", "")  # a remote may send it
                raise GitFailed(said.strip()[-_LONGEST_MESSAGE:])
            assert isinstance(stdout, bytes)
            return stdout

    return IsolatedGit
