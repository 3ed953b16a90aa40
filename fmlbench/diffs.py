"""A step's code is a mapping from path to text. Here it is edited, hashed and compared."""

import difflib
import re
from collections.abc import Mapping

from fmlbench.digests import digest

Files = Mapping[str, str]
Edits = Mapping[str, str | None]  # None deletes the file


def with_edits(files: Files, edits: Edits) -> dict[str, str]:
    """Return the code that results from laying `edits` over `files`."""
    return {path: text for path, text in sorted({**files, **edits}.items()) if text is not None}


def edits_between(before: Files, after: Files) -> dict[str, str | None]:
    """Return the edits that turn `before` into `after`, in order of path."""
    paths = sorted(before.keys() | after.keys())
    return {path: after.get(path) for path in paths if before.get(path) != after.get(path)}


def code_hash(files: Files) -> str:
    return digest(dict(files))


def unified_diff(path: str, old: str | None, new: str | None) -> str:
    """Return one file's change as git would apply it. None stands for no file."""
    lines = difflib.unified_diff(
        _lines(old),
        _lines(new),
        "/dev/null" if old is None else f"a/{path}",
        "/dev/null" if new is None else f"b/{path}",
    )
    return "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines
    )


def _lines(text: str | None) -> list[str]:
    # Not str.splitlines, which also breaks at form feeds and the like, as git does not.
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")
