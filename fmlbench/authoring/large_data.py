"""Finds the data inside a repository that is better linked than copied."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from fmlbench.task.walking import walk

LARGE_FILE_BYTES = 4 * 2**20
MANY_FILES = 1000


def large_data(repository: Path, editable: Collection[str], skip: Collection[str]) -> list[str]:
    """List the large files, the folders of many files, and the links that lead out.

    A link is read-only, so the deepest that will do is taken: scripts may write beside their data.
    """
    files = dict(walk(repository, [repository / name for name in skip]))
    above = {name: [str(up) for up in PurePosixPath(name).parents][:-1] for name in files}
    counts = Counter(folder for folders in above.values() for folder in folders)
    code = [name for name in files if name in editable or name.endswith(".py")]
    crowded = {folder for folder, count in counts.items() if count > MANY_FILES}
    crowded -= {folder for name in code for folder in above[name]}
    folders = crowded - {str(PurePosixPath(folder).parent) for folder in crowded}

    def is_large(path: Path) -> bool:
        if path.is_symlink():
            return path.exists() and not path.resolve().is_relative_to(repository.resolve())
        return path.stat().st_size > LARGE_FILE_BYTES

    loose = (name for name in files if name not in editable and folders.isdisjoint(above[name]))
    return sorted([*folders, *(name for name in loose if is_large(files[name]))])
