"""Reads a model's reply as a plan and a list of changes. What is in doubt is refused."""

import re
from collections.abc import Collection
from dataclasses import dataclass

SEARCH, DIVIDER, REPLACE = "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE"

_FENCE = re.compile(r"([ \t]*)(`{3,}+(?!.*`)|~{3,})(.*)")
_MARKER_LIKE = re.compile(r"<{4} *(SEARCH|ORIGINAL)|>{4} *(REPLACE|UPDATED)", re.I)
_BEFORE_A_PATH = re.compile(r"(#+ |[-*] |\d+[.)] )?[*`]*((new )?(file ?name|file|path)\**:)?", re.I)
_PATH = re.compile(r"[\w./\\-]*\.[A-Za-z]\w*|[\w.-]*(/[\w.-]+)+")
_LONGEST_PATH_LINE = 1100


class BadEdit(Exception):
    """A reply's edit cannot be applied.

    Args:
        *args: The message. It says why, in words meant for the model that wrote the reply.

    Example:
        Log the attempt as a rejected step:

        ```python
        try:
            lab.step(apply_reply(reply, parent.files), parent)
        except BadEdit as problem:
            lab.reject(str(problem), parent)
        ```
    """


@dataclass(frozen=True)
class WholeFile:
    """A code block that gives all of a file."""

    path: str
    lines: list[str]
    fence: str


@dataclass(frozen=True)
class Replacement:
    """A SEARCH block, with the lines to put in place of its match."""

    paths: tuple[str, ...]  # the files that it may mean: one, where it has a path line
    search: list[str]
    replace: list[str]


Change = WholeFile | Replacement


def without_thinking(reply: str) -> str:
    """Drop the drafts that local reasoning models put before a reply; some omit the opening tag."""
    thought, closed, answer = reply.partition("</think>")
    if reply.lstrip().startswith("<think>"):
        return answer
    return answer if closed and thought.endswith("\n") and "<think>" not in thought else reply


def read_plan(reply: str) -> str:
    """Return the words before the reply's first change."""
    words: list[str] = []
    for line in _lines(reply):
        if _FENCE.fullmatch(line) or _MARKER_LIKE.search(line):
            above = "\n".join(words).rstrip().rpartition("\n")
            return (above[0] if _path_in(above[2], ()) else "".join(above)).strip()
        words.append(line)
    return "\n".join(words).strip()


def read_changes(reply: str, known: Collection[str]) -> list[Change]:
    """Return the reply's changes, in order. `known` are the paths of the files that exist."""
    return _ReplyReader(_lines(reply), known).changes()


def _lines(reply: str) -> list[str]:
    return re.split(r"\r\n?|\n", without_thinking(reply.removeprefix("\ufeff")))


class _ReplyReader:
    """Goes through a reply's lines once, and collects its changes."""

    def __init__(self, lines: list[str], known: Collection[str]) -> None:
        self._lines = lines
        self._known = known
        self._at = 0
        self._words: list[str] = []  # the lines since the last change, but for blank ones
        self._last_paths: tuple[str, ...] = ()

    def changes(self) -> list[Change]:
        found: list[Change] = []
        in_fence = False  # one that is around SEARCH blocks
        while self._at < len(self._lines):
            line = self._lines[self._at]
            self._at += 1
            fence = _FENCE.fullmatch(line)
            if line.strip() == SEARCH:
                found.append(self._replacement(line[: line.index("<")]))
            elif _MARKER_LIKE.search(line):
                raise BadEdit(f"the marker {line.strip()[:60]!r} is misspelt or out of place")
            elif fence and in_fence and not fence[3].strip():
                in_fence = False
            elif fence and not in_fence and self._search_comes_next():
                in_fence = True
            elif fence and not in_fence:
                found.append(self._whole_file(fence[1], fence[2]))
            elif line.strip():
                if in_fence and not _path_in(line, self._known):
                    raise BadEdit("a code block mixes SEARCH blocks with other text")
                self._words.append(line)
        if in_fence:
            raise BadEdit("a code block is not closed")
        return found

    def _search_comes_next(self) -> bool:
        first, second, *_ = [*filter(str.strip, self._lines[self._at : self._at + 6]), "", ""]
        after_a_path = second.strip() == SEARCH and _path_in(first, self._known) is not None
        return first.strip() == SEARCH or after_a_path

    def _whole_file(self, indent: str, fence: str) -> WholeFile:
        """Read a code block, from after its opening fence."""
        path = self._path_above()
        if path is None:
            raise BadEdit("a code block has no path on the line above it")
        lines = self._lines_until(indent, fence, f"the code block of {path} is not closed")
        if any(line.startswith(fence) for line in lines):
            raise BadEdit(f"the code block of {path} holds another; put it in a longer fence")
        if any(_MARKER_LIKE.search(line) for line in lines):
            raise BadEdit(f"the code block of {path} mixes SEARCH blocks with other text")
        self._words, self._last_paths = [], (path,)
        return WholeFile(path, lines, fence)

    def _replacement(self, indent: str) -> Replacement:
        """Read a SEARCH block, from after its first marker, and find the files it may mean."""
        lines = self._lines_until(indent, REPLACE, f"a SEARCH block lacks its {REPLACE} line")
        dividers = [at for at, line in enumerate(lines) if line.rstrip() == DIVIDER]
        if any(_MARKER_LIKE.search(line) for line in lines):
            raise BadEdit(f"a SEARCH block lacks its {REPLACE} line")
        if len(dividers) != 1:
            raise BadEdit(f"a SEARCH block has {len(dividers)} {DIVIDER} lines, and needs one")
        if path := self._path_above():
            self._last_paths = (path,)
        else:
            words = "\n".join(self._words)
            named = [path for path in self._known if path.rpartition("/")[2] in words]
            meant = dict.fromkeys([*self._last_paths, *named])
            self._last_paths = tuple(meant or self._known)
        self._words = []
        return Replacement(self._last_paths, lines[: dividers[0]], lines[dividers[0] + 1 :])

    def _path_above(self) -> str | None:
        return _path_in(self._words[-1], self._known) if self._words else None

    def _lines_until(self, indent: str, end: str, otherwise: str) -> list[str]:
        """Read the lines up to `end`, or raise BadEdit with `otherwise`.

        A block that stands in a list is indented, and that is taken off.
        """
        for at in range(self._at, len(self._lines)):
            if self._lines[at].rstrip() == indent + end:
                lines, self._at = self._lines[self._at : at], at + 1
                if not all(line.startswith(indent) for line in lines if line.strip()):
                    raise BadEdit("a block is indented more than the lines in it")
                return [line.removeprefix(indent) for line in lines]
        raise BadEdit(otherwise)


def _path_in(line: str, known: Collection[str]) -> str | None:
    """Return the path in a line that holds nothing else but Markdown and a label, or None."""
    line = line.strip()
    if line in known:
        return line
    lead = _BEFORE_A_PATH.match(line)
    assert lead
    path = line[lead.end() :].strip(" *`:\"'").removeprefix("./")
    plausible = len(line) <= _LONGEST_PATH_LINE and _PATH.fullmatch(path)
    return path if path in known or plausible else None
