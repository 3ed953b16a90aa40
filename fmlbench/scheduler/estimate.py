"""How long the rest of a sweep will take."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fmlbench.scheduler.backends.local import Pool
from fmlbench.scheduler.backends.slots import ResourceSlot
from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.job import JobEnded, Listener, StepReport
from fmlbench.scheduler.state import SweepState, Tally
from fmlbench.store.layout import Store
from fmlbench.store.rows import Row


class Estimate:
    """A step takes what the entry's steps on that task have taken, or else what a baseline has."""

    def __init__(self, ledger: SweepState, cells: Iterable[Cell]) -> None:
        self._ledger = ledger
        self._baselines: dict[tuple[object, ...], list[float]] = defaultdict(list)
        self._own: dict[tuple[object, ...], list[Tally]] = defaultdict(list)
        self._add_baselines(ledger)
        for cell in cells:
            self._own[cell.subject, cell.entry] += ledger.runs_of(cell)

    def steps_left(self, cell: Cell) -> int:
        run = self._ledger.run_of(cell)
        if run and run.ending == "finished":
            return 0
        return cell.entry.options.steps - (run.steps if run else 0)

    def seconds_left(self, cell: Cell) -> float | None:
        if not (steps := self.steps_left(cell)):
            return 0
        own, run = self._own[cell.subject, cell.entry], self._ledger.run_of(cell)
        baselines = self._baselines[_subject_of(cell.subject.identity)]
        if taken := sum(each.steps for each in own):
            seconds = steps * sum(each.elapsed for each in own) / taken
        elif baselines:
            seconds = steps * sum(baselines) / len(baselines)
        else:
            return None
        limit = cell.entry.options.max_seconds
        return min(seconds, max(0, limit - (run.elapsed if run else 0))) if limit else seconds

    def wall_seconds(self, cells: Iterable[Cell], jobs: int) -> float | None:
        each = [self.seconds_left(cell) for cell in cells]
        known = [seconds for seconds in each if seconds is not None]
        return max([sum(known) / jobs, *known]) if len(known) == len(each) else None

    def measure_baseline(self, cell: Cell, share: ResourceSlot, listener: Listener) -> None:
        """By a run that is stopped at step 0, in a store of its own. The sweep finds it cached."""
        with tempfile.TemporaryDirectory() as folder:
            scratch = Store(Path(folder).resolve())
            job = cell.job(scratch, None)
            idle = {"steps": 0, "agent_source": "random-search"}  # needs no key
            with closing(Pool([share])) as pool:
                pool.start(cell.key, replace(job, options=job.options.model_copy(update=idle)))
                measured = False
                while pool.busy and not measured:
                    for _, report in pool.listen(0.2):
                        measured |= isinstance(report, StepReport)
                        if not (measured and isinstance(report, StepReport | JobEnded)):
                            listener(report)
            self._add_baselines(SweepState(scratch))

    def _add_baselines(self, ledger: SweepState) -> None:
        for run in ledger.runs.values():
            if run.baseline_seconds is not None:
                self._baselines[_subject_of(run.started)].append(run.baseline_seconds)


def _subject_of(described: Row) -> tuple[object, ...]:
    return described["task"], described["task_version"], described["profile"]
