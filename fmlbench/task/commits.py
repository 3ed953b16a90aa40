"""The files of one commit of a git repository, without its history."""

import os
import shutil
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.task.cache import built_once
from fmlbench.task.git import GitFailed, git
from fmlbench.terminal import progress


def files_at_commit(address: str, commit: str, beside: Path) -> Path:
    if (local := beside / os.path.expanduser(address)).exists() or ":" not in address:
        address = str(local.resolve())

    def build(folder: Path) -> None:
        (folder / "files").mkdir()
        try:
            with progress(f"Fetching {address} at {commit[:10]}"):
                _check_out(folder / "files", address, commit)
        except GitFailed as failure:
            error = InputError if os.path.isabs(address) else FmlbenchError
            raise error(
                f"Could not fetch {address}. Check source.git and your access to it. For a machine "
                f"with no network, run `fmlbench task setup` beforehand. git said: {failure}"
            ) from None
        shutil.rmtree(folder / "files" / ".git")

    return built_once("commits", [address, commit], build) / "files"


def _check_out(tree: Path, address: str, commit: str) -> None:
    def run(*arguments: str) -> None:
        git(tree, "-c", "core.autocrlf=false", *arguments, as_user=True)

    run("init", "--quiet", "--template=")
    run("remote", "add", "--", "origin", address)
    try:
        run("fetch", "--quiet", "--depth=1", "origin", commit)
    except GitFailed:  # the hash is shortened, or the server hands out whole branches only
        run("fetch", "--quiet", "--tags", "origin")
    try:
        run("rev-parse", "--verify", f"{commit}^{{commit}}")
    except GitFailed:
        raise InputError(f"{address} has no commit {commit}. Check source.commit.") from None
    run("checkout", "--quiet", "--detach", commit)
    if (tree / ".gitmodules").exists():
        run("submodule", "update", "--quiet", "--init", "--recursive")
