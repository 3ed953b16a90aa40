"""Reads the two forms of diff that models write: unified, and `*** Begin Patch`.

A model cannot count lines, so a hunk is placed by its text. Its numbers only tell matches apart.
"""

import re
from collections.abc import Callable, Sequence

from fmlbench.agents.proposer.forms import BadEdit, Change, Replacement, WholeFile
from fmlbench.agents.proposer.naming import Paths

BEGIN_PATCH, END_PATCH = "*** Begin Patch", "*** End Patch"

_HUNK = re.compile(r"@@(?: -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@.*| .*@@.*|@*| (.*))")
_DIFF = re.compile(r"@@( -\d|$| .*@@)|diff --git |--- \S.*\n\+\+\+ ", re.M)
_GIT_HEADER = re.compile(r"diff -|index [0-9a-f]|new file mode ")
_BEYOND_A_PATCH = re.compile(r"(rename|copy) from |deleted file mode |\*\*\* (Delete File|Move to)")
_CHANGED_LINE = re.compile(r"@@|\+|-(?! \S|-+$)")  # and no item of a list, or rule
_PATCHED_FILE = re.compile(r"\*\*\* (Add|Update) File: (.+)")
_CANNOT = "an edit cannot delete or rename a file"


def starts_a_diff(lines: Sequence[str]) -> bool:
    return bool(_DIFF.match("\n".join(lines[:2])))


def length_of_a_bare_diff(lines: Sequence[str]) -> int:
    """Count the lines of a diff that no fence ends, and that words may follow."""
    end = 1 + max((at for at, line in enumerate(lines) if _CHANGED_LINE.match(line)), default=0)
    while end < len(lines) and lines[end].startswith((" ", "-", "\\")):
        end += 1
    return end


def read_unified(lines: Sequence[str], paths: Paths, otherwise: tuple[str, ...]) -> list[Change]:
    """Read a unified diff. Hunks with no header are for one of the files `otherwise`."""
    changes: list[Change] = []
    meant, is_new, start = otherwise, False, 0
    for at, line in enumerate(lines):
        if line.startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ "):
            changes += _of_one_file(lines[start:at], meant, is_new)
            old, new = (_named_by(header, paths) for header in lines[at : at + 2])
            if new is None or (old in paths.editable and new != old):
                raise BadEdit(_CANNOT)
            meant, is_new, start = (new,), old is None, at + 2
    return changes + _of_one_file(lines[start:], meant, is_new)


def read_patch(lines: Sequence[str], paths: Paths) -> list[Change]:
    """Read the lines between `*** Begin Patch` and `*** End Patch`."""
    before, *files = _split(lines, _PATCHED_FILE.fullmatch)
    if any(map(str.strip, before)):
        _refuse_what_no_edit_does(before)
        raise BadEdit("a patch must begin with *** Update File: or *** Add File:")
    changes = []
    for header, *body in files:
        action, name = header.removeprefix("*** ").split(" File: ", 1)
        is_new = action == "Add"
        path = name.strip() if is_new else paths.resolve(name.strip())
        changes += _of_one_file([x for x in body if x != "*** End of File"], (path,), is_new)
    return changes


def _named_by(header: str, paths: Paths) -> str | None:
    name = header[4:].partition("\t")[0].strip()
    if name == "/dev/null":
        return None
    return paths.resolve(name if name in paths.editable else re.sub("^[ab]/", "", name))


def _of_one_file(lines: Sequence[str], meant: tuple[str, ...], is_new: bool) -> list[Change]:
    _refuse_what_no_edit_does(lines)
    lines = [line for line in lines if not line.startswith("\\ ")]
    while lines and (not lines[-1] or _GIT_HEADER.match(lines[-1])):
        lines.pop()
    if is_new:
        added = [line for line in lines if not _HUNK.fullmatch(line)]
        if not all(line.startswith("+") for line in added if line):
            raise BadEdit(f"each line of the new file {meant[0]} must begin with +")
        return [WholeFile(meant[0], [line[1:] for line in added])]
    hunks = (_hunk(part, meant) for part in _split(lines, _HUNK.fullmatch) if part)
    return [hunk for hunk in hunks if hunk.search != hunk.replace]


def _hunk(lines: list[str], meant: tuple[str, ...]) -> Replacement:
    header = _HUNK.fullmatch(lines[0])
    body = lines[1:] if header else lines
    while body and not body[-1]:
        body = body[:-1]
    search, replace = [], []
    for line in body:
        # A line with no mark is context that lost its space, and must match like any other.
        text = line[1:] if line.startswith((" ", "+", "-")) else line
        if not line.startswith("+"):
            search.append(text)
        if not line.startswith("-"):
            replace.append(text)
    number, below = header.groups() if header else (None, None)
    return Replacement(meant, search, replace, int(number[:9]) if number else None, below or "")


def _split(lines: Sequence[str], begins_a_part: Callable[[str], object]) -> list[list[str]]:
    """Split the lines before each that begins a part. The first part is what comes before those."""
    parts: list[list[str]] = [[]]
    for line in lines:
        if begins_a_part(line):
            parts.append([])
        parts[-1].append(line)
    return parts


def _refuse_what_no_edit_does(lines: Sequence[str]) -> None:
    if any(map(_BEYOND_A_PATCH.match, lines)):
        raise BadEdit(_CANNOT)
