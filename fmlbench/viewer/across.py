"""Runs the queries across runs, for the leaderboard and the sweeps, and remembers their rows."""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

from fmlbench.analysis.sql.at_budget import WHOLE_RUNS, AtBudget
from fmlbench.analysis.sql.connection import define_queries
from fmlbench.analysis.sql.run_filter import RunFilter
from fmlbench.errors import InputError
from fmlbench.report.boards import Board, divided
from fmlbench.store.layout import Store
from fmlbench.store.sql import Record, records
from fmlbench.viewer.reader import Look

BOARD_FILTERS = ("study", "task", "agent", "model")
_PLAN = """
SELECT plan.*, steps.assigned
FROM plan
LEFT JOIN (SELECT study, sum(steps_assigned) AS assigned FROM latest_plans GROUP BY study) AS steps
    ON plan.study IS NOT DISTINCT FROM steps.study
ORDER BY plan.study, task, entry, model, seed
"""
_one_at_a_time = threading.Lock()  # a dragged slider must not open many connections at once


@dataclass(frozen=True)
class Unit:
    """One kind of budget for the slider."""

    name: str
    option: str  # of `AtBudget.checked`
    spent: str  # the column of a run that says how much it used
    axis: str | None  # the column of `budget_curve`, if it has one
    notch: float  # the slider's smallest move


UNITS = {
    "step": Unit("steps", "at_step", "steps_executed", "step", 1),
    "cost": Unit("USD", "at_cost", "whole_cost_usd", "cost_usd", 0.001),
    "tokens": Unit("tokens", "at_tokens", "whole_tokens", "total_tokens", 1),
    "time": Unit("seconds", "at_time", "seconds", None, 1),
}


@dataclass(frozen=True)
class Slider:
    """The budget that an address asks for with `by` and `at`, and the most that any run used."""

    by: str
    at: float | None  # None for whole runs
    budget: AtBudget
    most: float

    @classmethod
    def asked(cls, asked: Mapping[str, str], runs: Collection[Record]) -> "Slider":
        by = asked.get("by") or "step"
        if by not in UNITS:
            raise InputError(f"A budget is in {', '.join(UNITS)}, not in {by!r}.")
        notch = UNITS[by].notch
        try:
            at = type(notch)(asked["at"]) if asked.get("at") else None
        except ValueError:
            kind = "whole number" if notch == 1 else "number"
            raise InputError(f"The budget must be a {kind}, not {asked['at']!r}.") from None
        budget = AtBudget.checked(**{UNITS[by].option: at})  # type: ignore[arg-type]
        most = max((getattr(run, UNITS[by].spent) or 0 for run in runs), default=0)
        return cls(by, at, budget, round(-(-most // notch) * notch, 3))

    @property
    def unit(self) -> Unit:
        return UNITS[self.by]


def run_filter(asked: Mapping[str, str]) -> RunFilter:
    return RunFilter(**{name: (asked[name],) for name in BOARD_FILTERS if asked.get(name)})


def boards(store: Store, look: Look, runs: RunFilter, at: AtBudget) -> list[Board]:
    """Return the leaderboards at a budget, each with its results by task."""
    # A run that goes on counts only at a budget that it has reached.
    version = look.outline if at == WHOLE_RUNS else look.version
    with _one_at_a_time:
        return _boards(store, runs, at, version)


def budget_curves(store: Store, look: Look, runs: RunFilter) -> list[Record]:
    with _one_at_a_time:
        return _rows(store, runs, "budget_curve", "FROM budget_curve", look.outline)


def plan(store: Store, look: Look) -> list[Record]:
    """Return the rows of `plan`, each with the steps that its whole study was `assigned`."""
    with _one_at_a_time:
        return _rows(store, RunFilter(), "plan", _PLAN, look.outline)


@lru_cache(maxsize=200)
def _boards(store: Store, runs: RunFilter, at: AtBudget, _version: str) -> list[Board]:
    with runs.open(store, at) as db:
        define_queries(db, store, ["leaderboard", "task_results"], embedder=None)
        leaderboard = records(db, "FROM leaderboard")
        return divided(leaderboard, task_results=records(db, "FROM task_results"))


@lru_cache(maxsize=8)
def _rows(store: Store, runs: RunFilter, name: str, statement: str, _version: str) -> list[Record]:
    with runs.open(store) as db:
        define_queries(db, store, [name], embedder=None)
        return records(db, statement)
