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
    def seconds(self) -> float:
        """The time of the runs that fill the cells, of which none inherits from another."""
        return sum(run.seconds or 0 for run in self.runs.values())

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
        """Return what the runs of one row of the grid have spent, with what they inherited."""
        ids = {cell.run_id for cells in by_task.values() for cell in cells}
        runs = [self.runs[run_id] for run_id in ids & self.runs.keys()]
        return _sums([(run.whole_cost_usd, run.whole_tokens) for run in runs])


def spending(runs: Collection[Record]) -> Spending:
    """Return what was paid for these runs themselves."""
    return _sums([(run.cost_usd, run.total_tokens) for run in runs])


def _sums(spent: list[tuple[float | None, int | None]]) -> Spending:
    return Spending(
        sum(usd or 0 for usd, _ in spent),
        sum(tokens or 0 for _, tokens in spent),
        sum(usd is None for usd, _ in spent),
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
