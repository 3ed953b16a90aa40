"""The edits that a unified diff makes."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.task.git import GitFailed, git
from fmlbench.task.walking import walk
from fmlbench.text import read_text

REFERENCE_PATCH = "private/reference.patch"


def patched(files: Mapping[str, str], patch: Path) -> dict[str, str | None]:
    """The new text of each file that the patch changes, and None for each that it deletes."""
    tidied = read_text(patch).rstrip("\n") + "\n"
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        for name, text in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(text.encode())
        try:
            git(tree, "apply", stdin=patch.read_bytes())
        except GitFailed:
            try:
                git(tree, "apply", "--ignore-whitespace", stdin=tidied.encode())
            except GitFailed as failure:
                raise InputError(
                    f"{patch} does not apply to the editable files. Make it again with "
                    f"`git diff --relative` inside the source. git said: {failure}"
                ) from None
        after = {name: path.read_bytes().decode(errors="replace") for name, path in walk(tree)}
    changed = (name for name in sorted({*files, *after}) if files.get(name) != after.get(name))
    return {name: after.get(name) for name in changed}
