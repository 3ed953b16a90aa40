"""What a store holds of each cell of a grid."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from operator import itemgetter
from typing import Literal

from fmlbench.events import RunExcluded, RunPlanned, RunRenamed
from fmlbench.llm.endpoint import MUTATOR
from fmlbench.ranking import best_step
from fmlbench.scheduler.grid import CELL_FIELDS, Cell, cell_key
from fmlbench.store.layout import Store
from fmlbench.store.progress import RunProgress, StoreProgress
from fmlbench.store.rows import Row
from fmlbench.store.views import open_views

CellState = Literal["done", "running", "interrupted", "failed", "missing", "excluded"]
SETTLED = ("done", "excluded")  # a sweep leaves these cells alone

_OF_THE_START = [
    *CELL_FIELDS,
    *("type", "ts", "origin", "goal", "agent_hash", "format_1_agent_hash", "confirm_seeds"),
    *("forked_from", "extended_from", "rescored_from"),
]
_DECISIONS = (RunExcluded.type, RunRenamed.type)
_CONFIRMED = """
SELECT run_id FROM confirmations GROUP BY run_id, step, seeds HAVING count(DISTINCT seed) >= seeds
"""


class SweepState:
    """Sorts a store's runs into cells. With `only`, it sees just the runs in that collection."""

    def __init__(self, store: Store, only: Collection[str] | None = None) -> None:
        self._progress = StoreProgress(store, _OF_THE_START)
        self._store = store
        self._only = only
        self._excluded: set[str] = set()
        self._new_names: dict[str, str] = {}  # by run
        self._by_cell: dict[str, dict[str, RunProgress]] = defaultdict(dict)
        self.runs = self._progress.runs
        self.is_live = self._progress.is_live
        self.to_extend: dict[Cell, RunProgress] = {}  # by the missing cell that each will fill
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been logged since the last call."""
        begun = self._progress.refresh(self._only)
        if any(log.started["type"] in _DECISIONS for log in begun):
            self._read_decisions()
            self._by_cell.clear()
            begun = list(self.runs.values())
        for run in begun:
            for fields in self._cell_fields(run):
                self._by_cell[cell_key(fields)][run.run_id] = run

    def _cell_fields(self, run: RunProgress) -> list[Row]:
        """Describe the cells that a run fills. A fork, or another harness's run, fills none."""
        if run.started["origin"] != "native" or run.started["forked_from"]:
            return []
        # A renamed run fills its cell whether or not the sweep file has followed suit.
        logged = run.started["agent"]
        names = {logged, self._new_names.get(run.run_id, logged)}
        return [run.started | {"agent": name} for name in names]

    def countable(self) -> Iterator[tuple[RunProgress, Row]]:
        """Yield each run that is neither excluded nor extended, with each cell that it fills."""
        left_out = self._excluded | self.extended()
        for run in self.runs.values():
            if run.run_id not in left_out:
                yield from ((run, fields) for fields in self._cell_fields(run))

    def extended(self) -> set[str]:
        """Return the ids of the runs in whose place a longer one counts."""
        kept = (run for run in self.runs.values() if run.run_id not in self._excluded)
        return {source for run in kept if (source := run.started["extended_from"])}

    def _read_decisions(self) -> None:
        with open_views(self._store) as db:
            runs = db.execute("SELECT run_id, agent, excluded FROM runs").fetchall()
        self._new_names = {run_id: agent for run_id, agent, _ in runs}
        self._excluded = {run_id for run_id, _, excluded in runs if excluded}

    def latest_plan(self, study: str | None) -> str | None:
        """Return the id of the log with the study's latest plan, if it has one."""
        plans = {
            log.run_id: str(log.started["ts"])
            for log in self.runs.values()
            if (log.started["type"], log.started["study"]) == (RunPlanned.type, study)
        }
        return max(plans, key=plans.__getitem__, default=None)

    def runs_of(self, cell: Cell) -> Collection[RunProgress]:
        return [run for run in self._by_cell.get(cell.key, {}).values() if run.run_id in self.runs]

    def run_of(self, cell: Cell) -> RunProgress | None:
        """Return the run that fills the cell, or is nearest to filling it."""
        if not (runs := self.runs_of(cell)):
            return None
        return max(
            runs,
            key=lambda run: (
                run.run_id not in self._excluded,
                run.ending == "finished",
                self.is_live(run),
                run.steps,
                run.run_id,
            ),
        )

    def of(self, cell: Cell) -> CellState:
        if not (run := self.run_of(cell)):
            return "missing"
        if run.run_id in self._excluded:
            return "excluded"
        if run.ending == "finished":
            return "done"
        if self.is_live(run):
            return "running"
        return "failed" if run.ending == "failed" else "interrupted"

    def steps_left(self, cell: Cell) -> int:
        if self.of(cell) in SETTLED:
            return 0
        run = self.run_of(cell) or self.to_extend.get(cell)
        return cell.entry.options.steps - (run.steps if run else 0)

    def spent(self, cells: Iterable[Cell]) -> float:
        """Add up the dollars that these cells' runs have logged."""
        costs = {run.run_id: run.cost_usd for cell in cells for run in self.runs_of(cell)}
        return sum(costs.values(), 0.0)

    def unpriced_calls(self, cell: Cell) -> int:
        return sum(model != MUTATOR for run in self.runs_of(cell) for model in run.unpriced_calls)

    def done_by_other_code(self, cells: Iterable[Cell]) -> set[str]:
        """Name the agents that have changed since they finished some of these cells."""
        hashes = itemgetter("agent_hash", "format_1_agent_hash")
        same = {hashes(run.started) for run in self.runs.values()}  # as `entries` joins them
        names = set()
        for cell in cells:
            run, agent = self.run_of(cell), cell.entry.agent.identity
            if run and self.of(cell) == "done":
                then = run.started["agent_hash"]
                if then not in (agent.hash, agent.format_1_hash) and (agent.hash, then) not in same:
                    names.add(cell.entry.options.agent)
        return names

    def unconfirmed(self, cells: Iterable[Cell]) -> list[Cell]:
        """List the done cells whose runs lack the confirmation that they ask for.

        One on fewer seeds stands, since a run's first confirmation fixes their number.
        """
        lacking = [
            (cell, run.run_id)
            for cell in cells
            if (run := self.run_of(cell)) and self.of(cell) == "done"
            if cell.entry.options.confirm_seeds and not run.started["confirm_seeds"]
        ]
        if not lacking:
            return []
        with open_views(self._store) as db:
            later = {run_id for (run_id,) in db.execute(_CONFIRMED).fetchall()}
        return [cell for cell, run_id in lacking if run_id not in later]

    def near_misses(self, cells: list[Cell]) -> list[str]:
        """List the fields in which other runs differ from missing cells of the same names."""
        names = itemgetter("task", "agent", "model", "seed")
        ours = {run.run_id for cell in cells for run in self.runs_of(cell)}
        others = {
            names(run.started): run.started
            for run in self.runs.values()
            if run.started["origin"] and run.run_id not in ours  # a plan's log has no origin
        }
        lacking = (cell for cell in cells if others and cell not in self.to_extend)
        missing = (cell.fields for cell in lacking if not self.runs_of(cell))
        pairs = [(wanted, found) for wanted in missing if (found := others.get(names(wanted)))]
        return [name for name in CELL_FIELDS if any(a[name] != b[name] for a, b in pairs)]


def best_score(run: RunProgress) -> float | None:
    step = best_step(run.scores, run.started["goal"])
    return None if step is None else run.scores[step]
