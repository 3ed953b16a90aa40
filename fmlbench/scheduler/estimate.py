"""How long the rest of a sweep will take."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fmlbench.scheduler.backends.local import Pool
from fmlbench.scheduler.backends.slots import ResourceSlot
from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.job import Printed, StepReport
from fmlbench.scheduler.state import SETTLED, SweepState
from fmlbench.store.layout import Store
from fmlbench.store.progress import RunProgress
from fmlbench.store.rows import Row
from fmlbench.task.spec import DEFAULT_PROFILE
from fmlbench.terminal import relay, warn


class Estimate:
    """Reckons a step at what the entry's steps on that task took, or else a baseline."""

    def __init__(self, state: SweepState, cells: Iterable[Cell]) -> None:
        self._state = state
        self._baselines: dict[tuple[object, ...], list[float]] = defaultdict(list)
        self._own: dict[tuple[object, ...], list[RunProgress]] = defaultdict(list)
        self._in_round: Counter[tuple[object, ...]] = Counter()
        self._add_baselines(state)
        for cell in cells:
            self._in_round[cell.on, cell.seed] += 1
            self._own[cell.on, cell.entry] += state.runs_of(cell)

    def seconds_left(self, cell: Cell) -> float | None:
        """Estimate the time for the rest of a cell's search, and for its confirmation."""
        if self._state.of(cell) in SETTLED:
            return 0
        steps, seeds = self._state.steps_left(cell), cell.entry.options.confirm_seeds
        if not (baselines := self._baselines[_task_of(cell.on.fields)]):
            return None if steps or seeds else 0
        baseline = sum(baselines) / len(baselines)
        own, run = self._own[cell.on, cell.entry], self._state.run_of(cell)
        taken = sum(each.steps for each in own)
        search = steps * (sum(each.elapsed for each in own) / taken if taken else baseline)
        if limit := cell.entry.options.max_seconds:
            search = min(search, max(0, limit - (run.elapsed if run else 0)))
        # Each fresh seed runs the selected step, and the baseline once for all the runs of a round.
        return search + seeds * baseline * (1 + 1 / self._in_round[cell.on, cell.seed])

    def wall_seconds(self, cells: Iterable[Cell], jobs: int) -> float | None:
        """Estimate the time for these cells with so many at once; None if any is unknown."""
        each = [self.seconds_left(cell) for cell in cells]
        known = [seconds for seconds in each if seconds is not None]
        return max([sum(known) / jobs, *known]) if len(known) == len(each) else None

    def measure_baselines(self, cells: Iterable[Cell], slot: ResourceSlot, every: bool) -> None:
        """Time the baseline of each task that has no estimate yet; without `every`, quick ones."""
        tried = set()
        for cell in cells:
            wanted = every or cell.on.profile == DEFAULT_PROFILE
            if wanted and cell.on.version and cell.on not in tried:
                tried.add(cell.on)
                if self.seconds_left(cell) is None:
                    self._measure_baseline(cell, slot)

    def _measure_baseline(self, cell: Cell, slot: ResourceSlot) -> None:
        """Time a baseline by a run of no steps in a scratch store. The sweep finds it cached."""
        with tempfile.TemporaryDirectory() as folder:
            scratch = Store(Path(folder).resolve())
            job = cell.job(scratch)
            idle = {"steps": 0, "confirm": 0, "agent_source": "random-search"}  # needs no key
            with closing(Pool([slot])) as pool:
                pool.start(
                    cell.key, replace(job, agent=None, options=job.options.model_copy(update=idle))
                )
                measured = False
                while pool.busy and not measured:
                    for _, report in pool.listen(0.2):
                        if isinstance(report, StepReport):
                            measured = True
                        elif isinstance(report, Printed):
                            relay(report.line)
                        elif report.error and not measured:
                            warn(str(report.error))
            self._add_baselines(SweepState(scratch))

    def _add_baselines(self, state: SweepState) -> None:
        for run in state.runs.values():
            if run.baseline_seconds is not None:
                self._baselines[_task_of(run.started)].append(run.baseline_seconds)


def _task_of(described: Row) -> tuple[object, ...]:
    return described["task"], described["task_version"], described["profile"]
