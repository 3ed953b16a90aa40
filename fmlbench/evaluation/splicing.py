"""Edits source code at the places that its syntax tree gives, and keeps every other byte."""

import ast
import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from fmlbench.diffs import Files

_LINE_END = re.compile(rb"\r\n|\r|\n")


class Splice(NamedTuple):
    """Text to put in place of a range of a file's bytes."""

    start: int
    end: int
    text: str


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Apply splices that do not overlap. Those at one place come out in the order given."""
    data = text.encode()
    in_order = sorted(splices, key=lambda each: (each.start, each.end))
    for start, end, new in reversed(in_order):
        data = data[:start] + new.encode() + data[end:]
    return data.decode()


class PythonFile:
    """A Python file's syntax tree, and where each node lies in its bytes."""

    def __init__(self, text: str) -> None:
        code, data = text.removeprefix("\ufeff"), text.encode()
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(code)
        self._data = data
        first = len(data) - len(code.encode())
        self._line_starts = [first, *(end.end() for end in _LINE_END.finditer(data)), len(data)]

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1]

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end = self.line_start(node.end_lineno or node.lineno) + (node.end_col_offset or 0)
        return self.line_start(node.lineno) + node.col_offset, end

    def text_before(self, node: ast.stmt) -> str:
        """Return what precedes a statement on its line, which is mostly its indentation."""
        return self._data[self.line_start(node.lineno) : self.span(node)[0]].decode()


def python_files(files: Files) -> dict[str, PythonFile]:
    """Parse the Python among these files. One that does not parse is left out."""
    parsed = {}
    for path, text in files.items():
        try:
            if path.endswith(".py"):
                parsed[path] = PythonFile(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two: too deep
            pass
    return parsed
