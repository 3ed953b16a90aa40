"""Matches the paths of a source to the paths and globs of a task file."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def is_listed(patterns: Sequence[str], path: str) -> bool:
    """Tell whether a path matches one of these paths and globs."""
    return any(_matches(path.split("/"), _parts(pattern)) for pattern in patterns)


def _parts(pattern: str) -> list[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return [*parts, "**"] if pattern.endswith("/") else parts


def _matches(path: list[str], pattern: list[str]) -> bool:
    """Match a path to a pattern, in which `*` stays within a folder and `**` crosses any number."""
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**":
        rest = pattern[1:]
        return not rest or any(_matches(path[skip:], rest) for skip in range(len(path)))
    same = path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])
    return same and _matches(path[1:], pattern[1:])
