"""Turns a unified diff into the edits that it makes."""

import tempfile
from pathlib import Path

from fmlbench.diffs import Files, edits_between
from fmlbench.errors import InputError
from fmlbench.git import GitFailed, local_git
from fmlbench.task.walking import walk
from fmlbench.text import read_text

REFERENCE_PATCH = "private/reference.patch"
LADDERS = "private/ladder"


def ladder(task_folder: Path, profile: str) -> list[Path]:
    """List the patches of a profile's known honest edits, from the worst to the best."""
    return sorted((task_folder / LADDERS / profile).glob("*.patch"))


def patched(files: Files, patch: Path) -> dict[str, str | None]:
    """Return the new text of each file that the patch changes, and None for each it deletes."""
    tidy_text = read_text(patch).rstrip("\n") + "\n"
    with tempfile.TemporaryDirectory() as scratch:
        tree, tidy_patch = Path(scratch, "tree"), Path(scratch, "tidy.patch")
        tree.mkdir()
        for name, text in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(text.encode())
        git = local_git(tree)
        try:
            try:
                git.apply(patch.resolve(), unidiff_zero=True)
            except GitFailed:  # an editor may have changed its encoding or its line ends
                tidy_patch.write_bytes(tidy_text.encode())
                git.apply(tidy_patch, unidiff_zero=True, ignore_whitespace=True)
        except GitFailed as failure:
            raise InputError(
                f"{patch} does not apply to the editable files. Make it again with "
                f"`git diff --relative` inside the source. git said: {failure}"
            ) from None
        try:
            after = {name: path.read_bytes().decode() for name, path in walk(tree)}
        except UnicodeDecodeError:
            raise InputError(f"{patch} adds text that is not UTF-8. Save it as UTF-8.") from None
    return edits_between(files, after)
