"""Filters, searches and sorts the list of runs."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from fmlbench.store.sql import Record

FILTERS = ("task", "agent", "model", "study", "profile", "status")
SORTS = {
    "run_id": "Run",
    "task": "Task",
    "agent": "Agent",
    "model": "Model",
    "seed": "Seed",
    "status": "Status",
    "steps_executed": "Steps",
    "selected_val": "Val",
    "selected_test": "Test",
    "baseline_test": "Baseline",
    "signed_improvement": "Gain",
    "confirmed_improvement": "Confirmed",
    "cost_usd": "Cost",
    "seconds": "Time",
    "started_at": "Started, UTC",
}
_SEARCHED = ("run_id", *FILTERS, "params", "stop_reason", "excluded_why", "origin")
_PAGE_ROWS = 100


@dataclass(frozen=True)
class Listing:
    """One page of the runs that match."""

    rows: list[Record]
    matching: list[Record]
    sort: str
    descending: bool
    page: int
    pages: int


def listing(runs: Collection[Record], asked: Mapping[str, str]) -> Listing:
    """Apply the address's filters, its search `q`, its `sort` (a minus reverses) and its `page`."""
    words = asked.get("q", "").casefold().split()
    matching = [run for run in runs if _passes(run, asked) and _has_words(run, words)]
    order = asked.get("sort", "")
    if order.removeprefix("-") not in SORTS:
        order = "-started_at"
    sort, descending = order.removeprefix("-"), order.startswith("-")
    known = [run for run in matching if getattr(run, sort) is not None]
    known.sort(key=lambda run: (getattr(run, sort), run.run_id), reverse=descending)
    rows = known + [run for run in matching if getattr(run, sort) is None]
    pages = max(1, math.ceil(len(rows) / _PAGE_ROWS))
    page = asked.get("page", "")[:9]
    number = min(pages, max(1, int(page))) if page.isdecimal() else 1
    start = (number - 1) * _PAGE_ROWS
    return Listing(rows[start : start + _PAGE_ROWS], matching, sort, descending, number, pages)


def choices(runs: Collection[Record], names: Collection[str]) -> dict[str, list[str]]:
    """Return the values that the runs have in each of these columns."""
    return {name: sorted({getattr(run, name) for run in runs} - {None}) for name in names}


def _passes(run: Record, asked: Mapping[str, str]) -> bool:
    return all(getattr(run, name) == asked[name] for name in FILTERS if asked.get(name))


def _has_words(run: Record, words: list[str]) -> bool:
    if not words:
        return True
    text = " ".join(getattr(run, name) or "" for name in _SEARCHED).casefold()
    return all(word in text for word in words)
