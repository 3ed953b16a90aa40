"""Freezes a source in a git repository, and fills work trees from it."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from fmlbench.errors import FmlbenchError
from fmlbench.execution.room import refuse_full_disk
from fmlbench.git import GitFailed, local_git

if TYPE_CHECKING:
    from git import Git

# No .gitattributes in the source may change a byte or run a filter.
_VERBATIM = b"* -text -filter -ident -working-tree-encoding\n"
_LINK_MODE = "120000"
_EXECUTABLE_MODE = "100755"


class _Blob(NamedTuple):
    mode: str
    hash: str


class Snapshot:
    """The files that `Snapshot.write` froze in a folder. They are in git's index, in no commit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with _repository(folder) as git:
            listing = os.fsdecode(git.ls_files(stage=True, z=True))
        lines = (line.split("\t", 1) for line in listing.split("\0")[:-1])
        self._blobs = {path: _Blob(*fields.split()[:2]) for fields, path in lines}

    @staticmethod
    def write(folder: Path, files: Mapping[str, Path]) -> None:
        """Freeze `files`, given by their paths in the source, in the empty `folder`."""
        with _repository(folder) as git:
            git.init(bare=True, quiet=True)
        (folder / "git" / "info").mkdir(exist_ok=True)
        (folder / "git" / "info" / "attributes").write_bytes(_VERBATIM)
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            for name, origin in files.items():
                (Path(staging) / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(origin, Path(staging) / name, follow_symlinks=False)
            with _repository(folder, Path(staging)) as git, _path_list(files, folder) as paths:
                git(c="core.compression=1").update_index("--add", "-z", "--stdin", istream=paths)

    @property
    def paths(self) -> list[str]:
        return list(self._blobs)

    def __contains__(self, path: str) -> bool:
        return path in self._blobs

    def is_link(self, path: str) -> bool:
        return path in self._blobs and self._blobs[path].mode == _LINK_MODE

    def is_executable(self, path: str) -> bool:
        return path in self._blobs and self._blobs[path].mode == _EXECUTABLE_MODE

    def read(self, path: str) -> bytes:
        """Return a file's content, or a link's target."""
        with _repository(self._folder) as git:
            return bytes(git.cat_file("blob", self._blobs[path].hash))

    def has_word(self, word: str, patterns: Iterable[str]) -> bool:
        """Tell whether the word occurs in a file whose path matches one of these globs."""
        with _repository(self._folder) as git:
            try:
                git.grep("--cached", "--quiet", "--word-regexp", word, "--", *patterns)
            except GitFailed:  # as when it finds nothing
                return False
        return True

    def check_out(self, tree: Path, paths: Iterable[str]) -> None:
        """Write these files into `tree`, over whatever is in their place."""
        with _repository(self._folder, tree) as git, _path_list(paths, self._folder) as listed:
            git.checkout_index("--force", "-z", "--stdin", istream=listed)


@contextmanager
def _repository(folder: Path, tree: Path | None = None) -> Iterator["Git"]:
    """Yield git for the snapshot in `folder`, with `tree` as its work tree; explain a failure."""
    git = local_git(tree or folder)
    git.update_environment(GIT_DIR=str(folder / "git"))
    if tree:
        git.update_environment(GIT_WORK_TREE=str(tree))
    try:
        yield git
    except GitFailed as failure:
        refuse_full_disk((tree or folder).parent, failure)
        raise FmlbenchError(
            f"git failed on the cached source in {folder}. Check that the disk has room; "
            f"deleting that folder is safe. git said: {failure}"
        ) from None


@contextmanager
def _path_list(paths: Iterable[str], beside: Path) -> Iterator[IO[bytes]]:
    """Yield a file that lists `paths` for git's `-z --stdin`; they may not fit a command line."""
    with tempfile.TemporaryFile(dir=beside.parent) as file:
        file.write(b"".join(os.fsencode(path) + b"\0" for path in paths))
        file.seek(0)
        yield file
