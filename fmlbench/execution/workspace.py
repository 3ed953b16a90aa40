"""One worker's folders, made clean again before each step.

Copying a large source for each step is slow, so the tree is kept and repaired. `git clean` is not
enough for that: it spares whatever is named `.git`, and it trusts a file's modification time, which
a candidate can set. A file's change time cannot be set, so the repair goes by that.
"""

import contextlib
import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fmlbench.execution.snapshot import Snapshot
from fmlbench.execution.tree_owners import claim_folder, take_over_abandoned

_Stamp = tuple[int, int, int]
_DEEPEST_OUTPUT = 12
# Worker processes put sockets in $TMPDIR, and a socket's whole path may have 107 bytes.
_LONGEST_FOLDER = 70


class Workspace:
    """A copy of the source (`tree`), and the folders for a step's output and scratch files.

    Those of `links` whose place begins with `../` are laid around the tree.
    """

    def __init__(self, home: Path, snapshot: Snapshot, links: Mapping[str, Path]) -> None:
        clear_abandoned_trees(home)
        self._mark = claim_folder(home.resolve())
        self._closed = False
        self.folder = self._mark.parent
        levels = max((place.split("/").count("..") for place in links), default=0)
        self.tree = self.folder.joinpath(*["_"] * levels, "repo")
        self.beside = {
            Path(os.path.normpath(self.tree / place)): target
            for place, target in links.items()
            if place.startswith("../")
        }
        self.out = self.folder / "out"
        self._short_folder = None
        if len(os.fsencode(self.folder)) > _LONGEST_FOLDER:
            self._short_folder = Path(tempfile.mkdtemp(prefix="fmlbench-", dir="/tmp")).resolve()
        self.tmp = (self._short_folder or self.folder) / "tmp"
        self.scorer_home = self.folder / "scorer"
        self._snapshot = snapshot
        self._paths = snapshot.paths
        self._folders = {str(up) for path in self._paths for up in Path(path).parents}
        self._stamps: dict[str, _Stamp] = {}
        self.tree.mkdir(parents=True)
        for link, target in self.beside.items():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)

    def checkout(self, files: Mapping[str, str | None], *, keep_out: bool = False) -> None:
        """Leave the source with `files` over it (None deletes), and the other folders empty."""
        emptied = [self.tmp, self.scorer_home]
        if not keep_out:
            emptied.append(self.out)
        for folder in emptied:
            remove(folder)
            folder.mkdir()
        if self.tree.is_symlink() or not self.tree.is_dir():  # possible with no sandbox
            remove(self.tree)
            self.tree.mkdir()
        intact: set[str] = set()
        self._prune(str(self.tree), "", intact)
        if missing := [path for path in self._paths if path not in intact and path not in files]:
            self._snapshot.check_out(self.tree, missing)
            self._stamps |= {path: _stamp(os.lstat(self.tree / path)) for path in missing}
        for path, text in sorted(files.items(), key=lambda item: item[1] is not None):
            target = self.tree / path
            remove(target)
            if text is not None:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(text.encode())
                target.chmod(0o755 if self._snapshot.is_executable(path) else 0o644)

    def sanitize_output(self) -> None:
        """Leave only plain files in `out`: a link could hand the scorer its own labels, and a pipe
        would make it wait."""
        _keep_plain_files(self.out, _DEEPEST_OUTPUT)
        self.out.mkdir(exist_ok=True)

    def _prune(self, folder: str, prefix: str, intact: set[str]) -> None:
        """Remove all that is not as it was checked out, and add the rest to `intact`."""
        _wipe_attributes(folder)
        with os.scandir(folder) as entries:
            for entry in list(entries):
                path = prefix + entry.name
                if entry.is_dir(follow_symlinks=False) and path in self._folders:
                    self._prune(entry.path, path + "/", intact)
                elif self._stamps.get(path) == _stamp(entry.stat(follow_symlinks=False)):
                    intact.add(path)
                else:
                    remove(Path(entry.path))

    def close(self) -> None:
        if self._closed:  # the folder's name may be another's by now
            return
        self._closed = True
        if self._short_folder:
            remove(self._short_folder)
        _give_up(self._mark)


def clear_abandoned_trees(home: Path) -> None:
    """Remove the work trees that this node's killed processes left in `home`."""
    for mark in take_over_abandoned(home):
        _give_up(mark)


def _give_up(mark: Path) -> None:
    """Remove a work tree, and its mark last, so that it stays ours for as long as that takes."""
    # What cannot be removed, as while NFS holds an open file, stays behind under its number.
    with contextlib.suppress(OSError):
        for path in sorted(mark.parent.iterdir(), key=lambda path: path == mark):
            remove(path)
        mark.parent.rmdir()


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_ino, status.st_ctime_ns, status.st_size


def _keep_plain_files(path: Path, levels: int) -> None:
    mode = path.lstat().st_mode if os.path.lexists(path) else 0
    if stat.S_ISDIR(mode) and levels:
        _wipe_attributes(str(path))
        for child in list(path.iterdir()):
            _keep_plain_files(child, levels - 1)
    elif not stat.S_ISREG(mode):
        remove(path)


def _wipe_attributes(folder: str) -> None:
    """Reset a folder's attributes, which could carry a message to a later stage or step."""
    os.chmod(folder, 0o755)
    with contextlib.suppress(OSError, AttributeError):  # not every system has them
        for name in os.listxattr(folder):
            if name.startswith(("user.", "system.posix_acl_")):
                os.removexattr(folder, name)
    os.chmod(folder, 0o755)  # removing an access list changes the mode
    os.utime(folder)


def remove(path: Path) -> None:
    """Remove whatever is there, however deep or write-protected, following no link."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return
    if not stat.S_ISDIR(mode):
        path.unlink()
        return
    path.chmod(0o700)
    # Subfolders are hoisted rather than entered, so that no depth overflows a path or the stack.
    while children := list(path.iterdir()):
        for child in children:
            if not stat.S_ISDIR(child.lstat().st_mode):
                child.unlink()
                continue
            child.chmod(0o700)
            for entry in list(os.scandir(child)):
                if entry.is_dir(follow_symlinks=False):
                    os.chmod(entry.path, 0o700)
                    os.rename(entry.path, path / os.urandom(8).hex())
                else:
                    os.unlink(entry.path)
            child.rmdir()
    path.rmdir()
