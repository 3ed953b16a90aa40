"""Prepares a table for a paper: it keeps the columns that say something, with steady digits."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

# These keep apart what may not be pooled, so they appear only where rows differ in them.
_CONTEXT = ("profile", "feedback", "task_version", "draws", "embedder")
# The columns that say which row a note is about.
ROW_NAMES = (
    *("task", "agent", "entry", "model", "other", "other_model"),
    *("parameter", "metric", "profile"),
)
_P_VALUE = re.compile(r"(\w+_)?p(_\w+)?")
_CAPITALS = {"auc", "ci", "id", "sd", "sem", "usd"}
_SPELT = {"holm": "(Holm)", "pct": "%"}


def chosen_columns(columns: Mapping[str, Sequence[Any]], wanted: Sequence[str]) -> list[str]:
    """Return the names of the columns to print: the wanted ones, or all if none is wanted.

    Empty columns are left out.
    """
    context = [
        name
        for name in _CONTEXT
        if _varies(columns, name) or (name == "feedback" and "test" in columns.get(name, ()))
    ]
    figures = [name for name in wanted or columns if name not in (*_CONTEXT, "note")]
    return [
        name for name in [*figures, *context] if any(v is not None for v in columns.get(name, ()))
    ]


def _varies(columns: Mapping[str, Sequence[Any]], name: str) -> bool:
    """Tell whether rows differ in a column. Versions and draws count only within one task."""
    values = columns.get(name, ())
    if name in ("task_version", "draws") and values and (tasks := columns.get("task")):
        return len(set(zip(tasks, values, strict=True))) > len(set(tasks))
    return len(set(values)) > 1


def heading(name: str) -> str:
    """Turn a column's name into a heading, such as `ci_low` into "CI low"."""
    words = [
        word.upper() if word in _CAPITALS else _SPELT.get(word, word) for word in name.split("_")
    ]
    text = " ".join(words)
    return text if len(words[0]) == 1 else text[:1].upper() + text[1:]


def numbers(name: str, values: Sequence[Any], decimals: int | None) -> list[str | None]:
    """Format a column's floats with one number of decimals. Every other value gives None."""
    floats = [v if isinstance(v, float) and math.isfinite(v) else None for v in values]
    largest = max((abs(value) for value in floats if value), default=0)
    if _P_VALUE.fullmatch(name) and largest <= 1:
        return [None if p is None else _p_value(p) for p in floats]
    if decimals is None:
        decimals = _usual_decimals(largest)
    if largest:  # the largest keeps two significant digits
        decimals = max(decimals, min(12, 1 - math.floor(math.log10(largest))))
    return [None if value is None else f"{value:z,.{decimals}f}" for value in floats]


def _p_value(p: float) -> str:
    return "<0.001" if 0 <= p < 0.001 else f"{p:.3f}"


def _usual_decimals(largest: float) -> int:
    if largest < 10:
        return 4
    return 2 if largest < 1000 else 0
