"""What a store holds of each cell of a grid."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import itemgetter
from typing import Literal

from fmlbench.llm.endpoint import MUTATOR
from fmlbench.ranking import best_step
from fmlbench.scheduler.grid import CELL_FIELDS, Cell, cell_key
from fmlbench.store.layout import Store
from fmlbench.store.progress import RunProgress, StoreProgress

CellState = Literal["done", "running", "interrupted", "failed", "missing"]

_OF_THE_START = [*CELL_FIELDS, "origin", "goal", "agent_hash", "format_1_agent_hash"]


class SweepState:
    """Sorts a store's runs into cells. With `only`, it sees just the runs in that collection."""

    def __init__(self, store: Store, only: Collection[str] | None = None) -> None:
        self._progress = StoreProgress(store, _OF_THE_START)
        self._only = only
        self._by_cell: dict[str, dict[str, RunProgress]] = defaultdict(dict)
        self.runs = self._progress.runs
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been logged since the last call."""
        for run in self._progress.refresh(self._only):
            if run.started["origin"] == "native":
                self._by_cell[cell_key(run.started)][run.run_id] = run

    def runs_of(self, cell: Cell) -> Collection[RunProgress]:
        return self._by_cell.get(cell.key, {}).values()

    def run_of(self, cell: Cell) -> RunProgress | None:
        """Return the run that fills the cell, or is nearest to filling it."""
        is_live = self._progress.is_live
        return max(
            self.runs_of(cell),
            key=lambda run: (run.ending == "finished", is_live(run), run.steps, run.run_id),
            default=None,
        )

    def of(self, cell: Cell) -> CellState:
        if not (run := self.run_of(cell)):
            return "missing"
        if run.ending == "finished":
            return "done"
        if self._progress.is_live(run):
            return "running"
        return "failed" if run.ending == "failed" else "interrupted"

    def spent(self, cells: Iterable[Cell]) -> float:
        """Add up the dollars that these cells' runs have logged."""
        return sum((run.cost_usd for cell in cells for run in self.runs_of(cell)), 0.0)

    def unpriced_calls(self, cell: Cell) -> int:
        return sum(model != MUTATOR for run in self.runs_of(cell) for model in run.unpriced_calls)

    def done_by_other_code(self, cells: Iterable[Cell]) -> set[str]:
        """Name the agents that have changed since they finished some of these cells."""
        hashes = itemgetter("agent_hash", "format_1_agent_hash")
        same = {hashes(run.started) for run in self.runs.values()}  # as `entries` joins them
        names = set()
        for cell in cells:
            run, agent = self.run_of(cell), cell.entry.agent.identity
            if run and run.ending == "finished":
                then = run.started["agent_hash"]
                if then not in (agent.hash, agent.format_1_hash) and (agent.hash, then) not in same:
                    names.add(cell.entry.options.agent)
        return names

    def near_misses(self, cells: list[Cell]) -> list[str]:
        """List the fields in which other runs differ from missing cells of the same names."""
        names = itemgetter("task", "agent", "model", "seed")
        ours = {run.run_id for cell in cells for run in self.runs_of(cell)}
        others = {
            names(run.started): run.started for run in self.runs.values() if run.run_id not in ours
        }
        missing = (cell.fields for cell in cells if others and not self.runs_of(cell))
        pairs = [(wanted, found) for wanted in missing if (found := others.get(names(wanted)))]
        return [name for name in CELL_FIELDS if any(a[name] != b[name] for a, b in pairs)]


def best_score(run: RunProgress) -> float | None:
    step = best_step(run.scores, run.started["goal"])
    return None if step is None else run.scores[step]
