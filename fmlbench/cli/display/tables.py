"""Writes a result in each output format, so that no reader takes its text for markup or code."""

import csv
import io
import json
import math
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fmlbench.cli.display import paper
from fmlbench.cli.display.across import Spread, captions, entries_across
from fmlbench.cli.options import Format
from fmlbench.errors import InputError
from fmlbench.terminal import note, printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from fmlbench.store.sql import QueryResult

    Unfetched = DuckDBPyRelation | QueryResult

_BY_ENDING: dict[str, Format] = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".parquet": "parquet",
    ".tex": "latex",
}
_MOST_ROWS_NAMED = 4
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


@dataclass(frozen=True)
class Table:
    """Rows to print or to save, with the names of their columns."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    decimals: Mapping[str, int | None] = field(default_factory=dict)  # set for a paper's table

    @classmethod
    def of(cls, result: "Unfetched") -> "Table":
        """Fetch all the rows of a query's result."""
        return cls(result.columns, result.fetchall())

    def is_numeric(self, column: int) -> bool:
        values = (row[column] for row in self.rows if row[column] is not None)
        return all(type(value) in (int, float, Decimal, Spread) for value in values)

    def for_paper(self, wanted: Mapping[str, int | None]) -> "Table":
        """Return only the columns that a paper prints, with their decimals."""
        narrow = self.narrowed(list(wanted))
        return replace(narrow, decimals={name: wanted.get(name) for name in narrow.columns})

    def narrowed(self, wanted: Sequence[str]) -> "Table":
        """Return the wanted columns, without those that say nothing."""
        columns = self.by_name()
        names = paper.chosen_columns(columns, wanted) or list(wanted or columns)
        rows = list(zip(*(columns.get(name, ()) for name in names), strict=False))
        return Table(names, rows)

    def by_name(self) -> dict[str, list[Any]]:
        return {name: [row[n] for row in self.rows] for n, name in enumerate(self.columns)}

    def notes(self) -> list[str]:
        """Return each reason in the column `note` once, with its rows unless it holds for all."""
        columns = self.by_name()
        keys = [name for name in paper.ROW_NAMES if len(set(columns.get(name, ()))) > 1]
        rows: dict[str, list[str]] = {}
        for n, reasons in enumerate(columns.get("note", ())):
            for reason in str(reasons).split("; ") if reasons else ():
                rows.setdefault(reason, []).append(_row_name(columns, keys, n))
        return [f"Note{_which(named, len(self.rows))}: {reason}." for reason, named in rows.items()]

    def printed_cells(self) -> list[list[str]]:
        """Return the text of every cell, with the same decimals down each column."""
        cells = [[cell_text(value) for value in row] for row in self.rows]
        for n, name in enumerate(self.columns):
            numbers = paper.numbers(name, [row[n] for row in self.rows], self.decimals.get(name))
            for row, number in zip(cells, numbers, strict=True):
                if number is not None:
                    row[n] = number
        return cells


def _row_name(columns: Mapping[str, Sequence[Any]], keys: Sequence[str], row: int) -> str:
    """Name a row by these columns, as in "aide against placebo"."""
    named = ((key, value) for key in keys if (value := columns[key][row]))
    return " ".join(f"against {value}" if key == "other" else str(value) for key, value in named)


def _which(names: list[str], rows: int) -> str:
    """Say which rows a note is about."""
    if len(names) == rows:
        return ""
    if len(names) > _MOST_ROWS_NAMED or not all(names):
        return f" on {len(names):,} of {rows:,} rows"
    return f" on {', '.join(names)}"


def emit(
    result: "Table | Unfetched",
    format: Format | None = None,
    output: Path | None = None,
    *,
    in_a_paper: Mapping[str, int | None] | None = None,
    in_a_terminal: Sequence[str] = (),
    across: bool = False,
) -> None:
    """Print a result, or write it to the file `output`.

    Without a `format`, the file's ending decides, and otherwise it is a plain table. `in_a_paper`
    narrows LaTeX and Markdown to these columns (to all, if it is empty) with these decimals, and
    leaves out those that say nothing. `in_a_terminal` does the same for a plain table on the
    screen. Both put the notes on standard error. `across` gives people `results_table`'s layout.
    """
    if output:
        check_output(output)
    if format is None:
        format = _BY_ENDING.get(output.suffix.lower(), "table") if output else "table"
    notes: list[str] = []
    if format == "parquet":
        if output is None and sys.stdout.isatty():
            raise InputError("Parquet is binary. Add --output FILE.")
        data = _parquet(result)
    else:
        table = result if isinstance(result, Table) else Table.of(result)
        on_screen = output is None and sys.stdout.isatty()
        if across and format in ("table", "latex", "markdown"):
            notes, table = captions(table.by_name()), Table(*entries_across(table.by_name()))
        elif in_a_paper is not None and format in ("latex", "markdown"):
            notes, table = table.notes(), table.for_paper(in_a_paper)
        elif in_a_terminal and on_screen and format == "table":
            notes = [*table.notes(), f"--wide shows all {len(table.columns)} columns."]
            table = table.narrowed(in_a_terminal)
        if format == "table":
            text = _plain(table, shutil.get_terminal_size().columns if on_screen else None)
        else:
            text = _WRITERS[format](table)
        data = (printable(text) if on_screen else text).encode(errors="replace")
    if output:
        write_output(output, data)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    for each in notes:
        note(each)


def write_output(output: Path, data: bytes) -> None:
    """Write the file of --output. If that fails, the file stays as it was."""
    from fmlbench.store.layout import output_file

    with output_file(output) as draft:
        draft.write_bytes(data)


def check_output(output: Path) -> None:
    """Raise `InputError` unless `output` can be the name of a file in an existing folder."""
    if not output.parent.is_dir():
        raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give --output a file's name.")


def cell_text(value: Any) -> str:
    """Format a value for people to read. A number gets four decimals, or what a small one needs."""
    if value is None:
        return "-"
    if isinstance(value, str) and value.isprintable():  # as most cells are
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if 0 < abs(value) < 0.001 or abs(value) >= 1e12:
            return f"{value:.2e}"
        return f"{value:.4f}" if abs(value) < 1000 else f"{value:.1f}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    return printable(str(value)).replace("\n", "\\n").replace("\t", " ")


def _plain(table: Table, width: int | None) -> str:
    from fmlbench.cli.display.columns import lay_out

    def cell(value: Any) -> str:
        if isinstance(value, Spread):
            return f"{value}{'*' if value.best else ' '}"
        return cell_text(value)

    cells = [[cell(value) for value in row] for row in table.rows]
    numeric = [table.is_numeric(column) for column in range(len(table.columns))]
    return lay_out([cell_text(name) for name in table.columns], cells, numeric, width)


def _csv(table: Table) -> str:
    """Write CSV at full precision."""

    def cell(value: Any) -> Any:
        # A spreadsheet would run such a cell as a formula.
        risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
        return f"'{value}" if risky else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in [table.columns, *table.rows])
    return text.getvalue()


def _json(table: Table) -> str:
    """Write a list with one object for each row. JSON has no NaN, so that becomes null."""

    def plain(value: Any) -> Any:
        if isinstance(value, float | Decimal):
            return float(value) if math.isfinite(value) else None
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, datetime):
            return value.isoformat()
        return value if isinstance(value, str | int | None) else str(value)

    keys = _distinct(table.columns)
    objects = (json.dumps(dict(zip(keys, map(plain, row), strict=True))) for row in table.rows)
    return "[" + ",\n ".join(objects) + "]\n"


def _distinct(names: Sequence[str]) -> list[str]:
    """Return the names with a suffix on each repeat, for the formats that need unique ones."""
    distinct: list[str] = []
    for name in names:
        while name in distinct:
            name += "_1"
        distinct.append(name)
    return distinct


def _markdown(table: Table) -> str:
    """Write a Markdown table, with numbers aligned to the right."""

    def cell(value: Any, text: str) -> str:
        if isinstance(value, Spread) and value.best:
            return f"**{text}**"
        special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"  # _ within a word is harmless
        return re.sub(special, r"\\\g<0>", text)

    def line(values: Sequence[Any], texts: Sequence[str]) -> str:
        return "| " + " | ".join(map(cell, values, texts)) + " |\n"

    rule = "|".join("--:" if table.is_numeric(n) else "---" for n in range(len(table.columns)))
    header = line(table.columns, [cell_text(name) for name in table.columns])
    return f"{header}|{rule}|\n" + "".join(map(line, table.rows, table.printed_cells()))


def _latex(table: Table) -> str:
    """Write a LaTeX tabular that needs no package."""

    def cell(value: Any, text: str) -> str:
        if isinstance(value, Spread):
            formula = text.replace("±", r"\pm").replace(",", "{,}")
            return rf"$\mathbf{{{formula}}}$" if value.best else f"${formula}$"
        if isinstance(value, int | float | Decimal):
            return re.sub("^[-<]", r"$\g<0>$", text)
        return "--" if value is None else text.translate(_LATEX_ESCAPES)

    def line(values: Sequence[Any], texts: Sequence[str]) -> str:
        return " & ".join(map(cell, values, texts)) + " \\\\\n"

    names = [cell_text(paper.heading(name) if table.decimals else name) for name in table.columns]
    alignment = "".join("r" if table.is_numeric(n) else "l" for n in range(len(table.columns)))
    return (
        f"\\begin{{tabular}}{{{alignment}}}\n\\hline\n{line(names, names)}\\hline\n"
        f"{''.join(map(line, table.rows, table.printed_cells()))}\\hline\n\\end{{tabular}}\n"
    )


def _parquet(result: "Table | Unfetched") -> bytes:
    """Return the bytes of a Parquet file, in which a query's columns keep their types."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if isinstance(result, Table):
        names = result.columns
        arrow = pa.table({name: [row[n] for row in result.rows] for n, name in enumerate(names)})
    else:
        arrow = result.to_arrow_table()
    data = io.BytesIO()
    pq.write_table(arrow.rename_columns(_distinct(arrow.column_names)), data)
    return data.getvalue()


_WRITERS: dict[str, Callable[[Table], str]] = {
    "csv": _csv,
    "json": _json,
    "latex": _latex,
    "markdown": _markdown,
}
