"""Reads the baselines' test scores from a table, such as the official scorer's raw one."""

from pathlib import Path

from fmlbench.adapters.logs.files.sheet import Numbers, read_sheet
from fmlbench.errors import InputError

_COLUMN = "baseline_test"


def read_baselines(path: Path) -> dict[str, float]:
    """Return each task's score, by its name in lower case. A row without one is passed over."""
    rows = read_sheet(path, ["task", _COLUMN], {})
    rows = [row for row in rows if row.cells.keys() >= {"task", _COLUMN}]
    numbers = Numbers(row.cells[_COLUMN] for row in rows)
    baselines: dict[str, float] = {}
    for row in rows:
        place = f"{path}, line {row.line}"
        if row.surplus:
            raise InputError(f"{place} has more cells than the header. Quote a decimal comma.")
        try:
            score = numbers.read(row.cells[_COLUMN])
        except ValueError as error:
            raise InputError(f"{place}: the {_COLUMN} {error}. Correct it.") from None
        if baselines.setdefault(row.cells["task"].casefold(), score) != score:
            raise InputError(f"{place} gives {row.cells['task']} a second baseline. Remove one.")
    return baselines
