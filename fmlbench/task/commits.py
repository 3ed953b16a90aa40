"""Fetches the files of one commit of a git repository, without its history.

A clone below the mirror that holds the commit stands in for the network.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.execution.room import refuse_full_disk
from fmlbench.git import GitFailed, fetching_git, local_git
from fmlbench.places import mirror_folder
from fmlbench.task.cache import built_once
from fmlbench.task.downloads import mirror_roots
from fmlbench.terminal import note, progress

_WHOLE_HASH = 40  # a shorter one could mean a commit of another repository in the mirror
_SUBMODULE_MODE = "160000"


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
            refuse_full_disk(folder, failure)
            problem = f"Could not fetch {address}. Check source.git and your access to it."
            if os.path.isabs(address):
                raise InputError(f"{problem} git said: {failure}") from None
            advice = _advice_without_network(address, commit)
            raise FmlbenchError(f"{problem} {advice} git said: {failure}") from None
        shutil.rmtree(folder / "files" / ".git")

    return built_once("commits", [address, commit], build) / "files"


def _advice_without_network(address: str, commit: str) -> str:
    mirror = mirror_folder()
    place = mirror or "a folder, and set FMLBENCH_MIRROR to that folder"
    advice = (
        "For a machine with no network, run `fmlbench task setup` beforehand, or run "
        f"`git clone --recursive {address}` elsewhere and put the clone anywhere below {place}."
    )
    if len(commit) < _WHOLE_HASH:
        return f"{advice} A clone is used only if source.commit has all {_WHOLE_HASH} digits."
    if mirror:
        return f"{advice} The clones there now, if any, lack files of the commit {commit}."
    return advice


def _check_out(tree: Path, address: str, commit: str) -> None:
    """Fetch the commit, and write its files and those of its submodules into the empty `tree`."""
    local = local_git(tree)
    local.init(quiet=True)
    local.remote("add", "--", "origin", address)
    git = fetching_git(tree)  # only now, since the user's settings may depend on the remote
    if os.path.isabs(address) or not _check_out_from_mirror(tree, commit):
        try:
            git.fetch("origin", commit, depth=1, quiet=True)
        except GitFailed:  # the hash is shortened, or the server hands out whole branches only
            git.fetch("origin", tags=True, quiet=True)
        try:
            local.rev_parse(f"{commit}^{{commit}}", verify=True)
        except GitFailed:
            raise InputError(f"{address} has no commit {commit}. Check source.commit.") from None
        git.checkout(commit, detach=True, quiet=True)
    if (tree / ".gitmodules").exists():  # this fetches those that the mirror did not give
        # With --checkout and a path, the user's submodule.* settings leave none out.
        git.submodule("update", "--quiet", "--init", "--recursive", "--checkout", "--", ".")


def _check_out_from_mirror(tree: Path, commit: str) -> bool:
    """Check the commit out in the new repository `tree`, and tell whether the mirror had it."""
    if not _borrow_objects(tree, commit):
        return False
    fetching_git(tree).checkout(commit, detach=True, quiet=True)
    for path, pinned in _submodules(tree):
        local_git(path).init(quiet=True)
        if not _check_out_from_mirror(path, pinned):
            shutil.rmtree(path / ".git")
    return True


def _submodules(tree: Path) -> Iterator[tuple[Path, str]]:
    """Yield the folder and the commit of each submodule of what is checked out."""
    for entry in os.fsdecode(local_git(tree).ls_tree("HEAD", r=True, z=True)).split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            details, _, name = entry.partition("\t")
            yield tree / name, details.split()[-1]


def _borrow_objects(tree: Path, commit: str) -> bool:
    """Let `tree` read the objects of a clone that has every file of the commit, if there is one.

    Git never runs in the clone, so the clone stays as it is, and its owner and settings do not
    matter.
    """
    mirror = mirror_folder()
    if not mirror or len(commit) < _WHOLE_HASH:
        return False
    alternates = tree / ".git/objects/info/alternates"
    for objects in _object_folders(mirror):
        alternates.write_bytes(os.fsencode(objects))
        try:  # a partial clone has the commit, but may lack its files
            local_git(tree).rev_list(f"{commit}^{{commit}}^{{tree}}", objects=True, quiet=True)
        except GitFailed:
            alternates.unlink()
        else:
            note(f"Taking {commit[:10]} from the clone {objects.parent}")
            return True
    return False


def _object_folders(mirror: Path) -> Iterator[Path]:
    """Yield the folder of objects of each git repository below the mirror, bare or not."""
    for root in mirror_roots(mirror):
        for folder, folders, files in os.walk(root):
            folders.sort()
            if "HEAD" in files and "objects" in folders:
                folders.remove("objects")
                yield Path(folder, "objects")
