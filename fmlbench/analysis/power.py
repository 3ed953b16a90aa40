"""Says how small a difference a planned study can find, before any of it has run."""

from collections.abc import Collection
from dataclasses import dataclass

from fmlbench.analysis.sql.connection import define_queries
from fmlbench.analysis.sql.design import design_spread, smallest_difference
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views


@dataclass(frozen=True)
class Power:
    """What a design can find. As text, it is a sentence for the user."""

    tasks: int
    rounds: int
    difference: float | None  # None where the runs are too few to find any
    spread: float
    tasks_measured: int  # those whose spread comes from the store

    def __str__(self) -> str:
        design = f"With {_counted(self.tasks, 'task')} and {_counted(self.rounds, 'round')}"
        if self.difference is None:
            return f"{design}, no difference between two entries can reach p < 0.05."
        source = "as in the 2026 paper"
        if self.tasks_measured == self.tasks:
            source = "as in this store"
        elif self.tasks_measured:
            source = f"as in this store for {self.tasks_measured} of the tasks, else the 2026 paper"
        return (
            f"{design}, a difference of {self.difference:.2g} in mean improvement between two "
            f"entries is found four times in five, if rounds have an SD of {self.spread:.2g} "
            f"({source})."
        )


def design_power(
    store: Store, tasks: Collection[str], rounds: int, *, profile: str, feedback: str
) -> Power:
    """Return the smallest difference that `rounds` rounds on these tasks find four times in five.

    The rule is that of the query `power`. A task's spread comes from the store's runs of the same
    profile and feedback mode where there are enough, and otherwise from the 2026 paper.

    Args:
        store: The store with earlier runs. It need not exist.
        tasks: The tasks' names, as in `runs.task`. There must be at least one.
        rounds: The runs of each entry on each task.
        profile: The planned profile.
        feedback: The planned feedback mode.
    """
    names = sorted(set(tasks))
    with open_views(store) as db:
        define_queries(db, store, ["round_spread"], embedder=None)
        known = db.execute(
            "SELECT variance FROM round_spread WHERE profile = ? AND feedback = ? AND task IN ?",
            [profile, feedback, names],
        ).fetchall()
    variances = [variance for (variance,) in known]
    if not any(variances):  # rounds that never differed say nothing of the next agent
        variances = []
    difference = smallest_difference(variances, len(names), rounds)
    spread = design_spread(variances, len(names))
    return Power(len(names), rounds, difference, spread, len(variances))


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
