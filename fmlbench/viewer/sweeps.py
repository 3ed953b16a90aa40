"""Sets each sweep's plan beside its runs, for its progress and its spending."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fmlbench.report.styles import label
from fmlbench.store.sql import Record


class Spending(NamedTuple):
    """The sums over some runs, and how many of them are left out for an unknown cost."""

    usd: float
    tokens: int
    seconds: float
    unpriced: int


@dataclass(frozen=True)
class Sweep:
    """One study's latest plan, and what has come of it."""

    study: str | None
    cells: list[Record]  # its rows of `plan`
    runs: dict[str, Record]  # those that fill the cells
    spending: Spending  # of all the study's runs, with failed and repeated ones

    @property
    def states(self) -> Counter[str]:
        return Counter(cell.state for cell in self.cells)

    @property
    def steps(self) -> int:
        return sum(run.steps_executed for run in self.runs.values())

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(cell.task for cell in self.cells))

    @property
    def grid(self) -> dict[str, dict[str, list[Record]]]:
        """Return the cells by entry, and then by task."""
        grid: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
        for cell in self.cells:
            grid[label(cell.entry, cell.model)][cell.task].append(cell)
        return dict(sorted(grid.items()))

    def spending_of(self, by_task: Mapping[str, list[Record]]) -> Spending:
        """Return what the runs of one row of the grid have spent."""
        ids = {cell.run_id for cells in by_task.values() for cell in cells}
        return spending([self.runs[run_id] for run_id in ids & self.runs.keys()])


def spending(runs: Collection[Record]) -> Spending:
    return Spending(
        sum(run.cost_usd or 0 for run in runs),
        sum(run.total_tokens or 0 for run in runs),
        sum(run.seconds or 0 for run in runs),
        sum(run.cost_usd is None for run in runs),
    )


def sweeps(plan: list[Record], runs: Mapping[str, Record]) -> list[Sweep]:
    """Return a sweep for each study in the rows of `plan`, those that are going on first."""
    found = []
    for study in dict.fromkeys(cell.study for cell in plan):
        cells = [cell for cell in plan if cell.study == study]
        own = {cell.run_id: runs[cell.run_id] for cell in cells if cell.run_id in runs}
        # Runs that were started one by one have no study either.
        paid = [run for run in runs.values() if run.study == study] if study else own.values()
        found.append(Sweep(study, cells, own, spending(paid)))
    return sorted(found, key=lambda sweep: not sweep.states["running"])
