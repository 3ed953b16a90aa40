"""Running git on a folder of ours, whichever repository the user stands in."""

import os
import shutil
import subprocess
from pathlib import Path

from fmlbench.errors import FmlbenchError

_ABOUT_ACCESS = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_CONFIG", "GIT_PROXY", "GIT_EXEC_PATH")


class GitFailed(Exception):
    """Holds what git said."""


def git(folder: Path, *arguments: str, stdin: bytes = b"", as_user: bool = False) -> bytes:
    """`as_user` keeps the user's settings, which reaching a private repository needs."""
    if not shutil.which("git"):
        raise FmlbenchError("fmlbench needs git, and there is none on the PATH. Install it.")
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or (as_user and name.startswith(_ABOUT_ACCESS))
    }
    env |= {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent), "GIT_TERMINAL_PROMPT": "0"}
    if not as_user:
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=env, input=stdin, capture_output=True
    )
    if done.returncode:
        raise GitFailed(done.stderr.decode(errors="replace").strip()[-2000:])
    return done.stdout
