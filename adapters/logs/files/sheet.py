"""Reads a table as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fmlbench.adapters.files import read_saved
from fmlbench.adapters.numbers import AmbiguousNumber, evident_decimal_mark, parse_number
from fmlbench.errors import InputError

MAX_BYTES = 32 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100


class SheetRow(NamedTuple):
    line: int
    cells: dict[str, str]  # those that hold something
    surplus: bool  # it holds something beyond the header's last column
    by_fallback: bool  # a needed column was found only under one of the `fallbacks`


def read_sheet(
    path: Path,
    needed: Collection[str],
    aliases: Mapping[str, str],
    fallbacks: Mapping[str, str] | None = None,
) -> list[SheetRow]:
    """Return the rows below the first that names the `needed` columns.

    `aliases` maps other names of a column to ours. So does `fallbacks`, where ours is absent.
    """
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 2**20} MiB. Split it.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save the sheet as CSV.")
    lines = io.StringIO(read_saved(path)).readlines()

    def own_names(cells: list[str]) -> list[str]:
        words = ("_".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells)
        return [aliases.get(word, word) for word in words]

    def names(cells: list[str]) -> list[str]:
        found = own_names(cells)
        lacking = {other: own for other, own in (fallbacks or {}).items() if own not in found}
        return [lacking.get(name, name) for name in found]

    for start, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            _, first = next(_records(path, [line], separator, start))
            header = names(first)
            if not set(header) >= set(needed):
                continue
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"{path} has two columns for {twice[0]!r}. Remove one.")
            by_fallback = header != own_names(first)
            return [
                _row(number, header, cells, by_fallback)
                for number, cells in _records(path, lines[start + 1 :], separator, start + 1)
                if any(cells) and names(cells) != header and not _is_comment(cells)
            ]
    raise InputError(
        f"{path} has no header row with the columns {', '.join(needed)}. Add or rename them."
    )


def _records(
    path: Path, lines: list[str], separator: str, before: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's cells, with the number of its first line in the file."""
    reader, read = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            spanned = lines[read : reader.line_num]
            if len(spanned) > 1 and "".join(spanned).count('"') % 2:
                raise csv.Error("a quotation mark is not closed")
            yield before + read + 1, [_tidy(cell) for cell in cells]
            read = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {before + read + 1}: {error}. Correct it.") from None


def _tidy(cell: str) -> str:
    """Drop a cell's invisible characters and surplus spaces."""
    visible = re.sub("[\0\x1a\u200b\ufeff]", "", unicodedata.normalize("NFC", cell))
    return " ".join(visible.split())


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(re.search(r"\d", cell) for cell in cells[1:])


def _row(line: int, header: list[str], cells: list[str], by_fallback: bool) -> SheetRow:
    named = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
    last = max(column for column, name in enumerate(header) if name)
    return SheetRow(line, named, any(cells[last + 1 :]), by_fallback)


class Numbers:
    """Reads a sheet's numbers. It reads 1,234 by the decimal mark that the others show."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._marks = {mark for cell in cells if (mark := evident_decimal_mark(_untypeset(cell)))}

    def read(self, cell: str) -> float:
        """Return the cell's number, or raise ValueError with a clause that quotes the cell."""
        mark = None
        if len(self._marks) == 1:
            (mark,) = self._marks
        elif not self._marks and "," not in cell:
            mark = "."
        try:
            value = parse_number(_untypeset(cell), mark)
        except AmbiguousNumber:
            raise ValueError(
                f"{cell!r} may have a decimal or a thousands mark. Add a decimal place"
            ) from None
        if value is None:
            raise ValueError(f"{cell!r} is not a number")
        return value


def _untypeset(cell: str) -> str:
    """Undo what a printed table does: a dash for a minus, and gaps between groups of digits."""
    return re.sub(r"(?<=\d)[ '\u2019](?=\d{3}\b)", "", cell).replace("–", "-")
