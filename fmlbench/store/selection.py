"""Finds the best and the selected step of each run, by the macros of the migrations."""

from typing import NamedTuple

from fmlbench.store.sql import Connection

_SELECTIONS = """
SELECT run_id, best_step(step, val_score, goal), selected_step(step, valid, val_score, goal)
FROM runs
LEFT JOIN steps_and_baselines USING (run_id)
GROUP BY run_id
"""


class Selection(NamedTuple):
    """A run's two chosen steps, as `fmlbench.ranking` defines them. Either may be None."""

    best: int | None
    selected: int | None


def selections(db: Connection) -> dict[str, Selection]:
    """Return the chosen steps of every run on this connection, by run id."""
    return {run_id: Selection(*steps) for run_id, *steps in db.execute(_SELECTIONS).fetchall()}
