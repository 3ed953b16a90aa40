"""Fetches the files of one commit of a git repository, without its history."""

import os
import shutil
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.git import GitFailed, fetching_git, local_git
from fmlbench.task.cache import built_once
from fmlbench.terminal import progress


def files_at_commit(address: str, commit: str, beside: Path) -> Path:
    """Return a cached folder with the commit's files. A relative `address` starts at `beside`."""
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
    """Fetch the commit, and write its files and those of its submodules into the empty `tree`."""
    local = local_git(tree)
    local.init(quiet=True)
    local.remote("add", "--", "origin", address)
    git = fetching_git(tree)  # only now, since the user's settings may depend on the remote
    try:
        git.fetch("origin", commit, depth=1, quiet=True)
    except GitFailed:  # the hash is shortened, or the server hands out whole branches only
        git.fetch("origin", tags=True, quiet=True)
    try:
        local.rev_parse(f"{commit}^{{commit}}", verify=True)
    except GitFailed:
        raise InputError(f"{address} has no commit {commit}. Check source.commit.") from None
    git.checkout(commit, detach=True, quiet=True)
    if (tree / ".gitmodules").exists():
        git.submodule("update", "--quiet", "--init", "--recursive")
