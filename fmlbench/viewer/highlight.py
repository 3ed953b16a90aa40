"""Turns code and diffs into numbered lines of HTML, with their syntax in colour."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, String

from fmlbench.terminal import printable

# Colouring more than this would delay the page, so it is shown plain.
_MOST_CHARACTERS = 40_000
_MOST_OF_A_REPLY = 12_000
_LONGEST_LINE = 2000
_CLASSES = {
    Comment: "comment",
    String: "string",
    Number: "number",
    Keyword: "keyword",
    Name.Function: "name",
    Name.Class: "name",
    Name.Decorator: "name",
}
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_DEFINITION = re.compile(r"\s*(def|class) \w+[(:]")
_FENCED = re.compile(r"^```(\w+).*\n((?:(?!```).*\n)*)```", re.MULTILINE)
_ENDINGS = {"python": "py", "shell": "sh"}
_KINDS = {"+": "added", "-": "removed", " ": "same"}

Pieces = list[tuple[str, str]]  # of one line, each as its class and its text


@dataclass
class Line:
    """One line to show. `kind` is `same`, `added`, `removed` or `hunk`."""

    kind: str
    text: str
    old: int | None = None
    new: int | None = None
    pieces: Pieces | None = None
    changed: tuple[int, int] = (0, 0)  # the part that differs from the line that it replaces

    @property
    def html(self) -> Markup:
        start, end = self.changed
        parts, at = [], 0
        for name, text in self.pieces or [("", self.text)]:
            low, high = max(0, start - at), max(0, end - at)
            before, marked, after = (_html(t) for t in (text[:low], text[low:high], text[high:]))
            inner = f"{before}<mark>{marked}</mark>{after}" if marked else before + after
            parts.append(f'<span class="{name}">{inner}</span>' if name else inner)
            at += len(text)
        return Markup("".join(parts))


def _html(text: str) -> str:
    return str(escape(printable(text))) if text else ""


def code_lines(path: str, content: str) -> list[Line]:
    lines = [Line("same", text, new=n) for n, text in enumerate(_split(content), start=1)]
    _colour(path, lines)
    return lines


def with_coloured_code(reply: str) -> Markup:
    """Return a reply as it is, but with colours in each block of code that names its language."""
    parts, at = [], 0
    for block in _FENCED.finditer(reply[:_MOST_OF_A_REPLY]):
        ending = _ENDINGS.get(block[1], block[1])
        lines = code_lines(f"code.{ending}", block[2])
        parts += [_html(reply[at : block.start(2)]), *(f"{line.html}\n" for line in lines)]
        at = block.end(2)
    return Markup("".join([*parts, _html(reply[at:])]))


def diff_lines(path: str, diff: str, content: str | None) -> list[Line]:
    """Return the lines of one file's unified diff. `content` is the file's whole new text."""
    lines = list(_parsed(diff))
    blocks = [list(block) for _, block in groupby(lines, lambda line: line.kind)]
    if len(diff) <= _MOST_CHARACTERS:
        _colour_in_place(path, [line for line in lines if line.new], _split(content or ""))
        for block in blocks:
            if block[0].kind != "hunk" and block[0].pieces is None:
                _colour(path, block)
    for removed, added in pairwise(blocks):
        if (removed[0].kind, added[0].kind, len(removed)) == ("removed", "added", len(added)):
            for old, new in zip(removed, added, strict=True):
                _mark_change(old, new)
    return lines


def _split(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _parsed(diff: str) -> Iterator[Line]:
    """Yield a diff's lines without its header. Those before any hunk have no numbers."""
    old = new = None
    for text in _split(diff):
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
        kind = _KINDS.get(text[:1])
        if old is None or new is None:
            if not text.startswith(("--- ", "+++ ")):
                yield Line(kind, text[1:]) if kind else Line("hunk", text)
        elif kind is None:
            yield Line("hunk", text)
        else:
            in_old, in_new = kind != "added", kind != "removed"
            yield Line(kind, text[1:], old if in_old else None, new if in_new else None)
            old, new = old + in_old, new + in_new


def _colour_in_place(path: str, lines: list[Line], file: list[str]) -> None:
    """Colour lines of a file from the definition above them, as a hunk may begin in a string."""
    starts = [0, *(n for n, text in enumerate(file) if _DEFINITION.match(text))]
    places = [(line.new - 1, line) for line in lines if line.new and line.new <= len(file)]
    for start, group in groupby(places, lambda place: starts[bisect_right(starts, place[0]) - 1]):
        own = dict(group)
        coloured = _coloured(path, tuple(file[start : max(own) + 1]))
        for n, line in own.items():
            if coloured and file[n] == line.text:
                line.pieces = coloured[n - start]


def _colour(path: str, lines: list[Line]) -> None:
    coloured = _coloured(path, tuple(line.text for line in lines))
    for line, pieces in zip(lines, coloured, strict=False):
        line.pieces = pieces


@lru_cache(maxsize=32)
def _coloured(path: str, lines: tuple[str, ...]) -> list[Pieces]:
    """Return the pieces of each line, or nothing for an unknown language or too long a text."""
    text = "".join(f"{line}\n" for line in lines)
    lexer = _lexer(PurePosixPath(path).name)
    if not lexer or len(text) > _MOST_CHARACTERS or any(len(t) > _LONGEST_LINE for t in lines):
        return []
    found: list[Pieces] = [[]]
    for _, token, value in lexer().get_tokens_unprocessed(text):
        first, *others = value.split("\n")
        found[-1].append((_class_of(token), first))
        found += [[(_class_of(token), other)] for other in others]
    # Some lexers drop or reorder text, and what is shown must be the code.
    is_whole = ["".join(piece for _, piece in pieces) for pieces in found[:-1]] == list(lines)
    return found[:-1] if is_whole else []


_lexer = lru_cache(maxsize=256)(find_lexer_class_for_filename)


@lru_cache(maxsize=256)
def _class_of(token: tuple[str, ...]) -> str:
    return next((name for kind, name in _CLASSES.items() if token in kind), "")


def _mark_change(old: Line, new: Line) -> None:
    """Mark the words between the start and the end that two lines share."""
    left, right = (re.findall(r"\d+\.\d+|\w+|\W", line.text) for line in (old, new))
    start = _shared_start(left, right)
    end = _shared_start(left[len(start) :][::-1], right[len(start) :][::-1])
    if "".join([*start, *end]).strip():
        for line in (old, new):
            line.changed = (sum(map(len, start)), len(line.text) - sum(map(len, end)))


def _shared_start(left: list[str], right: list[str]) -> list[str]:
    pairs = zip(left, right, strict=False)
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
