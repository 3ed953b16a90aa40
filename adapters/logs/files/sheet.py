"""A table as a spreadsheet saves it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from fmlbench.adapters.logs import read_file
from fmlbench.errors import InputError

MAX_BYTES = 32 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)


class SheetRow(NamedTuple):
    line: int
    cells: dict[str, str]  # those that hold something
    surplus: bool  # it holds something beyond the header's last column


def read_sheet(path: Path, needed: Collection[str], aliases: Mapping[str, str]) -> list[SheetRow]:
    """The rows below the first that names the `needed` columns."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 2**20} MiB. Split it.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save the sheet as CSV.")
    lines = io.StringIO(read_file(path)).readlines()

    def names(cells: list[str]) -> list[str]:
        words = ("_".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells)
        return [aliases.get(word, word) for word in words]

    for start, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            for _, first in _records(path, [line], separator, start, strict=False):
                if set(header := names(first)) >= set(needed):
                    if twice := [name for name in header if name and header.count(name) > 1]:
                        raise InputError(f"{path} has two columns for {twice[0]!r}. Remove one.")
                    return [
                        _row(number, header, cells)
                        for number, cells in _records(
                            path, lines[start + 1 :], separator, start + 1
                        )
                        if any(cells) and names(cells) != header and not _is_comment(cells)
                    ]
    raise InputError(
        f"{path} has no header row with the columns {', '.join(needed)}. Add or rename them."
    )


def _records(
    path: Path, lines: list[str], separator: str, before: int, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its first line."""
    reader, read = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if (
                strict
                and reader.line_num > read + 1
                and "".join(lines[read : reader.line_num]).count('"') % 2
            ):
                raise csv.Error("a quotation mark is not closed")
            yield before + read + 1, [_tidy(cell) for cell in cells]
            read = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {before + read + 1}: {error}. Correct it.") from None


def _tidy(cell: str) -> str:
    visible = re.sub("[\0\x1a\u200b\ufeff]", "", unicodedata.normalize("NFC", cell))
    return " ".join(visible.split())


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(re.search(r"\d", cell) for cell in cells[1:])


def _row(line: int, header: list[str], cells: list[str]) -> SheetRow:
    named = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
    last = max(column for column, name in enumerate(header) if name)
    return SheetRow(line, named, any(cells[last + 1 :]))


class Numbers:
    """Reads 1,234 by the decimal mark that the file's other numbers show."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._marks = {mark for cell in cells if (mark := _evident_mark(_bare(cell)))}

    def read(self, cell: str) -> float:
        text = _bare(cell)
        marks = set(_evident_mark(text) or "") or self._marks or set("." * ("," not in text))
        if len(marks) != 1 and re.fullmatch(_AMBIGUOUS, text):
            raise ValueError(
                f"{cell!r} may have a decimal or a thousands mark. Add a decimal place"
            )
        mark = max(marks, default=".")
        whole, _, fraction = text.partition(mark)
        groups = whole.split("." if mark == "," else ",")
        plain = f"{''.join(groups)}{'.' * (mark in text)}{fraction}"
        if _NUMBER.fullmatch(plain) and all(len(group) == 3 for group in groups[1:]):
            value = float(Decimal(plain) / (100 if "%" in cell else 1))
            if math.isfinite(value):
                return value
        raise ValueError(f"{cell!r} is not a number")


def _bare(cell: str) -> str:
    text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", cell.removeprefix("'").removesuffix("%").strip())  # noqa: RUF001
    return text.replace("−", "-").replace("–", "-")


def _evident_mark(text: str) -> str | None:
    """None where the text has no mark, or has one that may as well group thousands."""
    if not re.fullmatch(r"[-+]?[\d.,]*\d[.,]?([eE][-+]?\d+)?", text):
        return None
    marks = re.findall("[.,]", text)
    if not marks or re.fullmatch(_AMBIGUOUS, text):
        return None
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return str(marks[-1])
