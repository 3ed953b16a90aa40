"""Finds the one place in the code that a SEARCH block or a hunk means."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from fmlbench.agents.proposer.forms import Replacement

Lines = Mapping[str, list[str]]  # of each file


class Match(NamedTuple):
    path: str
    start: int
    quoted: list[str]  # the lines that the change covers, as the reply would write them
    new: list[str]


def find_matches(change: Replacement, files: Lines) -> list[Match]:
    """Return the places that fit under the strictest reading that has any."""
    search, replace = change.search, change.replace
    matches = (
        _whole_lines(search, replace, files)
        or _shifted(search, replace, files)
        or _parts_of_a_line(search, replace, files)
        or _shifted(*_without_blank_edges(search, replace), files)
    )
    if len(matches) > 1 and change.line:
        return [match for match in matches if match.start + 1 == change.line] or matches
    if len(matches) > 1 and change.below and len(files) == 1:
        (lines,) = files.values()
        above = [
            at for at, line in enumerate(lines) if line.strip().startswith(change.below.strip())
        ]
        if len(above) == 1:
            return [match for match in matches if match.start >= above[0]][:1] or matches
    return matches


def _starts(wanted: list[str], files: Lines, *, indented_alike: bool) -> list[tuple[str, int]]:
    """Find where these lines occur, trailing spaces aside, and leading ones too if asked."""
    clean = str.rstrip if indented_alike else str.strip
    wanted = list(map(clean, wanted))
    cleaned = {path: list(map(clean, lines)) for path, lines in files.items()}
    return [
        (path, at)
        for path, lines in cleaned.items()
        for at, line in enumerate(lines)
        if line == wanted[0] and lines[at : at + len(wanted)] == wanted
    ]


def _whole_lines(search: list[str], replace: list[str], files: Lines) -> list[Match]:
    starts = _starts(search, files, indented_alike=True)
    return [Match(path, at, search, replace) for path, at in starts]


def _shifted(search: list[str], replace: list[str], files: Lines) -> list[Match]:
    """Find the places that match once every line is moved sideways by the same amount.

    The new lines move with them. If those begin at another depth than the old, it would be a guess
    whether they have been moved already.
    """
    written = _margin(search)
    if any(map(str.strip, replace)) and _first_indent(replace) != _first_indent(search):
        return []
    if not all(line.startswith(written) for line in replace if line.strip()):
        return []
    matches = []
    for path, at in _starts(search, files, indented_alike=False):
        found = files[path][at : at + len(search)]
        quoted, new = (_moved(lines, written, _margin(found)) for lines in (search, replace))
        if list(map(str.rstrip, quoted)) == list(map(str.rstrip, found)):
            matches.append(Match(path, at, quoted, new))
    return matches


def _first_indent(lines: list[str]) -> str:
    first = next(filter(str.strip, lines))
    return first.removesuffix(first.lstrip())


def _margin(lines: list[str]) -> str:
    return min((_first_indent([line]) for line in lines if line.strip()), key=len)


def _moved(lines: list[str], old: str, new: str) -> list[str]:
    return [new + line.removeprefix(old) if line.strip() else line for line in lines]


def _without_blank_edges(search: list[str], replace: list[str]) -> tuple[list[str], list[str]]:
    """Drop the blank lines around a SEARCH text, and as many from the new text."""
    while not search[0].strip():
        search, replace = search[1:], replace if "".join(replace[:1]).strip() else replace[1:]
    while not search[-1].strip():
        search, replace = search[:-1], replace if "".join(replace[-1:]).strip() else replace[:-1]
    return search, replace


def _parts_of_a_line(search: list[str], replace: list[str], files: Lines) -> list[Match]:
    """Find the places where a block of one line matches a part of a line.

    With more lines on either side, the indentation meant would be a guess.
    """
    if len(search) != 1 or len(replace) != 1:
        return []
    old, new = search[0], replace[0]
    if old != old.lstrip() or new != new.lstrip():
        return []
    # Never part of a name or a number: `lr = 0.1` is not in `lr = 0.15`.
    part = re.compile(rf"(?<![\w.])(?={re.escape(old)}(?![\w.]))")
    return [
        Match(path, at, [line], [line[: found.start()] + new + line[found.start() + len(old) :]])
        for path, lines in files.items()
        for at, line in enumerate(lines)
        for found in part.finditer(line)
    ]
