"""A source frozen in a git repository, from which work trees are filled."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from fmlbench.errors import FmlbenchError

# No setting of the user's, and no .gitattributes in the source, may change a byte or run a filter.
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_VERBATIM = "* -text -filter -ident -working-tree-encoding\n"
_LINK_MODE = "120000"
_EXECUTABLE_MODE = "100755"


class Snapshot:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        listing = self._git("ls-files", "--stage", "-z").split(b"\0")[:-1]
        entries = (os.fsdecode(line).split("\t", 1) for line in listing)
        self._entries = {path: described.split()[:2] for described, path in entries}

    @staticmethod
    def write(folder: Path, files: Mapping[str, Path]) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            for name, origin in files.items():
                (Path(staging) / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(origin, Path(staging) / name, follow_symlinks=False)
            _git(folder, "init", "--quiet", "--bare", "--template=")
            (folder / "git" / "info").mkdir(exist_ok=True)
            (folder / "git" / "info" / "attributes").write_text(_VERBATIM)
            add = ("-c", "core.compression=1", "update-index", "--add", "-z", "--stdin")
            _git(folder, *add, tree=Path(staging), paths=files)

    @property
    def paths(self) -> list[str]:
        return list(self._entries)

    def __contains__(self, path: str) -> bool:
        return path in self._entries

    def is_link(self, path: str) -> bool:
        return path in self._entries and self._entries[path][0] == _LINK_MODE

    def is_executable(self, path: str) -> bool:
        return path in self._entries and self._entries[path][0] == _EXECUTABLE_MODE

    def read(self, path: str) -> bytes:
        return self._git("cat-file", "blob", self._entries[path][1])

    def check_out(self, tree: Path, paths: Iterable[str]) -> None:
        _git(self._folder, "checkout-index", "--force", "-z", "--stdin", tree=tree, paths=paths)

    def _git(self, *arguments: str) -> bytes:
        return _git(self._folder, *arguments)


def _git(
    folder: Path, *arguments: str, tree: Path | None = None, paths: Iterable[str] = ()
) -> bytes:
    if not shutil.which("git"):
        raise FmlbenchError("fmlbench needs git, and there is none on the PATH. Install it.")
    from git import Git, GitCommandError

    # Run from a git hook, we inherit variables that point at the user's own repository.
    inherited = [name for name in os.environ if name.startswith("GIT_")]
    places = {"GIT_DIR": str(folder / "git"), "GIT_WORK_TREE": tree and str(tree)}
    with tempfile.TemporaryFile(dir=folder.parent) as listing:
        listing.write(b"".join(os.fsencode(path) + b"\0" for path in paths))
        listing.seek(0)
        try:
            output: bytes = Git(tree or folder).execute(
                ["env", *(f"-u{name}" for name in inherited)]
                + [f"{name}={value}" for name, value in (_NO_USER_CONFIG | places).items() if value]
                + ["git", *arguments],
                istream=listing,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        except GitCommandError as error:
            raise FmlbenchError(
                f"git failed on the cached source in {folder}. Check that the disk has room; "
                f"deleting that folder is safe. {error.stderr.strip()}"
            ) from None
    return output
