"""Lays out a plain-text table so that it fits the terminal without hiding a column."""

import textwrap
from dataclasses import dataclass

_GAP = "  "


def _text_width(text: str) -> int:
    """Return the width of a printable text on a terminal, where some characters take two cells."""
    if text.isascii():  # as most tables are, which spares them the import
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@dataclass(eq=False)
class _Column:
    name: str
    cells: list[str]
    numeric: bool

    def __post_init__(self) -> None:
        self.width = max(map(_text_width, [self.name, *self.cells]))

    def lines(self) -> list[str]:
        return [self._fit(text) for text in [self.name, "-" * self.width, *self.cells]]

    def _fit(self, text: str) -> str:
        spare = self.width - _text_width(text)
        if spare < 0:
            from rich.cells import set_cell_size

            return set_cell_size(text, self.width - 1) + "…"
        return " " * spare + text if self.numeric else text + " " * spare


def lay_out(names: list[str], rows: list[list[str]], numeric: list[bool], width: int | None) -> str:
    """Return the table as text of at most this width, or of any width for None."""
    columns = [_Column(name, [row[n] for row in rows], numeric[n]) for n, name in enumerate(names)]
    if not rows:
        return textwrap.fill(_GAP.join(names), width or 10**6) + "\n(no rows)\n"
    if width is None or _width(columns) <= width:
        return _block(columns)
    if len(rows) == 1:
        pad = max(map(_text_width, names))
        return "".join(f"{column.name:<{pad}}{_GAP}{column.cells[0]}\n" for column in columns)
    return _folded(columns, width)


def _folded(columns: list[_Column], width: int) -> str:
    """Fold a table that is too wide into blocks, each led by the columns that name the rows.

    Columns that are the same in every row are stated once, above the blocks.
    """
    first, *others = columns
    constant = [c for c in others if len(set(c.cells)) == 1 and c.width < width // 2]
    varying = [column for column in others if column not in constant]
    first.width = min(first.width, width // 2)
    keys = [first]
    while varying and not _name_the_rows(keys) and _width([*keys, varying[0]]) <= width // 2:
        keys.append(varying.pop(0))
    blocks = [[*keys]]
    room = width - _width(keys) - len(_GAP)
    for column in varying:
        column.width = min(column.width, max(2, room))
    for group in _with_intervals(varying, room):
        if _width([*blocks[-1], *group]) > width:
            blocks.append([*keys])
        blocks[-1] += group
    parts = [_block(block) for block in blocks]
    if constant:
        shared = ", ".join(f"{column.name}={column.cells[0]}" for column in constant)
        parts.insert(0, textwrap.fill(f"In every row: {shared}", width, break_on_hyphens=False))
    return "\n".join(parts)


def _with_intervals(columns: list[_Column], room: int) -> list[list[_Column]]:
    """Group the two ends of each interval, and its figure before them, as far as there is room."""
    groups: list[list[_Column]] = []
    for column in reversed(columns):
        is_an_end = groups and groups[0][0].name.endswith(("_low", "_high"))
        if is_an_end and _width([column, *groups[0]]) <= room:
            groups[0].insert(0, column)
        else:
            groups.insert(0, [column])
    return groups


def _name_the_rows(columns: list[_Column]) -> bool:
    """Tell whether these columns tell every row apart, and not by numbers alone."""
    rows = list(zip(*(column.cells for column in columns), strict=True))
    return len(set(rows)) == len(rows) and not all(column.numeric for column in columns)


def _width(columns: list[_Column]) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP)


def _block(columns: list[_Column]) -> str:
    lines = zip(*(column.lines() for column in columns), strict=True)
    return "".join(_GAP.join(line).rstrip() + "\n" for line in lines)
