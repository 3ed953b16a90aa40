"""What a store holds of each cell, kept up to date from the logs alone."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from fmlbench.llm.endpoint import MUTATOR
from fmlbench.scheduler.grid import IDENTITY, Cell, cell_key
from fmlbench.store.layout import Store
from fmlbench.store.reading import has_writer
from fmlbench.store.rows import Row
from fmlbench.store.tail import Tail
from fmlbench.terminal import warn

State = Literal["done", "running", "interrupted", "failed", "missing"]

_OF_THE_START = [*IDENTITY, "origin", "goal", "agent_hash"]
_OF_EACH_EVENT = ["type", "step", "elapsed", "status", "val_score", "seconds", "cost_usd", "model"]


@dataclass
class Tally:
    """One run so far."""

    run_id: str
    started: Row
    ending: str | None = None  # the status that it last ended with, unless it was resumed since
    scores: dict[int, float | None] = field(default_factory=dict)  # validation, by step
    baseline_seconds: float | None = None
    elapsed: float = 0
    cost_usd: float = 0
    unpriced_calls: int = 0

    def add(self, row: Row) -> None:
        self.elapsed = row["elapsed"]
        self.ending = row["status"] if row["type"] == "run_ended" else None
        if row["type"] == "step_ended":
            self.scores[row["step"]] = row.get("val_score")
            if row["step"] == 0:
                self.baseline_seconds = row.get("seconds")
        elif row["type"] == "model_called":
            self.cost_usd += row.get("cost_usd") or 0
            self.unpriced_calls += row.get("cost_usd") is None and row.get("model") != MUTATOR

    @property
    def steps(self) -> int:
        return len(self.scores) - (0 in self.scores)

    @property
    def best(self) -> float | None:
        scores = [score for score in self.scores.values() if score is not None]
        return (min if self.started.get("goal") == "min" else max)(scores, default=None)


class SweepState:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sealed: set[str] = set()
        self._tails: dict[str, Tail] = defaultdict(Tail)
        self._by_cell: dict[str, dict[str, Tally]] = defaultdict(dict)
        self.runs: dict[str, Tally] = {}
        self.refresh()

    def refresh(self) -> None:
        """Reads only what is new."""
        # Journals first: the other order loses a run that is sealed between the two listings.
        for run_id in self._store.files(".jsonl").keys() - self._sealed:
            with contextlib.suppress(FileNotFoundError):
                self._follow(run_id)
        for run_id in self._store.files(".parquet").keys() - self._sealed:
            self._sealed.add(run_id)
            self._tails.pop(run_id, None)
            self._read_sealed(run_id)

    def runs_of(self, cell: Cell) -> Collection[Tally]:
        return self._by_cell.get(cell.key, {}).values()

    def run_of(self, cell: Cell) -> Tally | None:
        """The run that fills the cell, or is nearest to it."""
        return max(
            self.runs_of(cell),
            key=lambda run: (run.ending == "finished", self._is_live(run), run.steps, run.run_id),
            default=None,
        )

    def state(self, cell: Cell) -> State:
        if not (run := self.run_of(cell)):
            return "missing"
        if run.ending == "finished":
            return "done"
        if self._is_live(run):
            return "running"
        return "failed" if run.ending == "failed" else "interrupted"

    def spent(self, cells: Iterable[Cell]) -> float:
        return sum((run.cost_usd for cell in cells for run in self.runs_of(cell)), 0.0)

    def near_misses(self, cells: list[Cell]) -> list[str]:
        """The fields in which runs outside the grid differ from missing cells of their names."""
        names = itemgetter("task", "agent", "model", "seed")
        ours = {run.run_id for cell in cells for run in self.runs_of(cell)}
        others = {
            names(run.started): run.started for run in self.runs.values() if run.run_id not in ours
        }
        missing = (cell.identity for cell in cells if others and not self.runs_of(cell))
        pairs = [(wanted, found) for wanted in missing if (found := others.get(names(wanted)))]
        return [name for name in IDENTITY if any(a[name] != b[name] for a, b in pairs)]

    def _is_live(self, run: Tally) -> bool:
        try:
            return run.ending != "finished" and has_writer(self._store.journal(run.run_id))
        except FileNotFoundError:
            return True  # being sealed, as the next refresh will see

    def _follow(self, run_id: str) -> None:
        while (read := self._tails[run_id].read(self._store.journal(run_id)))[1]:
            position, lines = read
            for number, line in enumerate(lines):
                with contextlib.suppress(KeyError, TypeError, ValueError):  # a resume names damage
                    row = dict(json.loads(line))
                    if position == number == 0:
                        self._begin(run_id, row)
                    self.runs[run_id].add(row)

    def _read_sealed(self, run_id: str) -> None:
        path = self._store.sealed(run_id)
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                first = file.read_row_group(0, _OF_THE_START, use_threads=False).slice(0, 1)
                rows = file.read(_OF_EACH_EVENT, use_threads=False).to_pylist()
            run = self._begin(run_id, first.to_pylist()[0])
            for row in rows:
                run.add(row)
        except (LookupError, OSError, ValueError, pa.ArrowException):
            warn(f"{path} is damaged, so the sweep does not count it. Restore it from a backup.")

    def _begin(self, run_id: str, row: Row) -> Tally:
        run = self.runs[run_id] = Tally(run_id, {name: row.get(name) for name in _OF_THE_START})
        if row.get("origin") == "native":
            self._by_cell[cell_key(row)][run_id] = run
        return run
