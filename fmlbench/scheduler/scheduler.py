"""Running the cells of a grid. `fmlbench run` and `fmlbench sweep` both come here."""

import contextlib
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol

from fmlbench.derived.extend import begin_extension
from fmlbench.derived.source import SourceRun
from fmlbench.errors import FmlbenchError
from fmlbench.execution.interrupts import termination_as_interrupt
from fmlbench.lab.attempt import task_place
from fmlbench.lab.resume import refuse_extended
from fmlbench.scheduler.backends.protocol import Backend
from fmlbench.scheduler.claims import Claims
from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.job import JobEnded, Report, StepReport, WorkerLost, run_job
from fmlbench.scheduler.logged_plan import log_plan
from fmlbench.scheduler.placement import Placement
from fmlbench.scheduler.state import SETTLED, SweepState
from fmlbench.store.journal import seal_if_finished
from fmlbench.store.layout import Store
from fmlbench.store.progress import RunProgress

_TICK_SECONDS = 0.2
_MOST_LOSSES = 3  # in a row with no step between them; then the run itself is the likely cause


class Watcher(Protocol):
    """Shows the user what the scheduler does."""

    def starting(self, cell: Cell, after_step: int | None) -> None:
        """A job starts: a new run, or with `after_step` one that is resumed."""

    def hear(self, cell: Cell, report: Report) -> None:
        """A job has reported."""

    def say(self, cell: Cell, news: str) -> None:
        """Something unusual has happened to a job."""

    def tick(self) -> None:
        """Called a few times a second."""


class Scheduler:
    """Runs each cell of a grid that is not done.

    With `reuse`, the runs in the store count: finished ones fill their cells, others are resumed,
    and two schedulers on one store share the work. Without it, each cell gets a new run.
    With no `placement`, the grid's only cell runs in this process.
    A sweep's `plan` is its whole grid, of which `cells` may be one shard. It is logged first.
    """

    def __init__(
        self,
        store: Store,
        cells: list[Cell],
        placement: Placement | None,
        *,
        reuse: bool = True,
        limit_usd: float | None = None,
        plan: list[Cell] | None = None,
    ) -> None:
        self.store = store
        self.cells = cells
        self.plan = plan or []
        self.placement = placement
        self.limit_usd = limit_usd
        self.running: dict[str, Cell] = {}  # by key
        self.errors: dict[Cell, FmlbenchError] = {}
        self.interrupted = False
        self._reuse = reuse
        self._own_runs: set[str] = set()
        self.state = SweepState(store, None if reuse else self._own_runs)
        self._waiting: deque[Cell] = deque()
        self._stopped: set[str] = set()
        self._losses: Counter[tuple[str, int]] = Counter()
        self._unpriced_before: dict[str, int] = {}

    @property
    def unfinished(self) -> list[Cell]:
        return [cell for cell in self.cells if self.state.of(cell) not in SETTLED]

    @property
    def run_ids(self) -> list[str]:
        """The run of each cell that has one, in the grid's order."""
        return [run.run_id for run in map(self.state.run_of, self.cells) if run]

    @property
    def limit_reached(self) -> bool:
        # Rounded, or ten calls at 0.1 would not reach 1.
        limit = self.limit_usd
        return limit is not None and round(self.state.spent(self.cells) - limit, 9) >= 0

    def refusals(self) -> list[str]:
        """Say why entries that have work left cannot run, such as for a missing key."""
        entries = dict.fromkeys(cell.entry for cell in self.unfinished)
        reasons = (entry.refusal(self.limit_usd) for entry in entries)
        return [why for why in dict.fromkeys(reasons) if why]

    def run(self, watcher: Watcher) -> None:
        """Return when each cell is done, has failed or is beyond the limit.

        After Ctrl-C or SIGTERM it stops its runs, and returns with `interrupted` set.
        """
        try:
            with termination_as_interrupt():
                self._seal_leftovers()
                if self.placement is None:
                    (cell,) = self.cells
                    job = replace(cell.job(self.store), loaded=cell.entry.agent)
                    run_job(job, partial(self._hear, watcher, cell))
                elif not self.unfinished:
                    log_plan(self.store, self.state, self.plan)
                else:
                    with closing(self.placement.open()) as backend:  # which may be refused
                        log_plan(self.store, self.state, self.plan)
                        self._run_on(backend, watcher)
        except KeyboardInterrupt:
            self.interrupted = True
            self.state.refresh()

    def _run_on(self, backend: Backend, watcher: Watcher) -> None:
        ready = [cell for cell in self.unfinished if not cell.on.problem]
        self._waiting = deque(sorted(ready, key=lambda cell: not self.state.run_of(cell)))
        with closing(Claims(self.store, shared=self._reuse)) as claims, self._signals_noted():
            while True:
                self._stop_what_must(backend)
                self._start_what_may(backend, claims, watcher)
                if not self.running:
                    if not self._waiting:
                        return
                    time.sleep(_TICK_SECONDS)  # another process has the rest
                heard = backend.listen(_TICK_SECONDS) if self.running else []
                self.state.refresh()
                for key, report in heard:
                    self._hear(watcher, self.running[key], report)
                    if isinstance(report, JobEnded):
                        claims.release(key)
                        del self.running[key]
                watcher.tick()

    def _seal_leftovers(self) -> None:
        """Seal the runs that were killed between their last event and their sealing."""
        journals = self.store.files(".jsonl")
        for cell in self.cells:
            for run in self.state.runs_of(cell):
                if run.ending == "finished" and run.run_id in journals:
                    with contextlib.suppress(FmlbenchError):  # its own process is at it
                        seal_if_finished(self.store, run.run_id)

    def _stop_what_must(self, backend: Backend) -> None:
        out_of_money = self.limit_reached
        if self.interrupted:
            self._waiting.clear()
        elif out_of_money:
            self._waiting = deque(cell for cell in self._waiting if not cell.entry.may_pay)
        for key, cell in self.running.items():
            has_limit = self.limit_usd is not None
            if has_limit and self.state.unpriced_calls(cell) > self._unpriced_before[key]:
                self.errors[cell] = FmlbenchError(
                    "max_total_cost cannot be kept, since the cost of a call is unknown. Give a "
                    "`price`, or report `cost_usd`."
                )
            due = self.interrupted or (out_of_money and cell.entry.may_pay) or cell in self.errors
            if due and key not in self._stopped:
                self._stopped.add(key)
                backend.stop(key)

    def _start_what_may(self, backend: Backend, claims: Claims, watcher: Watcher) -> None:
        elsewhere, claimed = list[Cell](), list[Cell]()
        while self._waiting and len(self.running) + len(claimed) < backend.size:
            cell = self._waiting.popleft()
            if claims.take(cell.key):
                claimed.append(cell)
            else:
                elsewhere.append(cell)
        if claimed:
            self.state.refresh()  # only what is read under the claim can be relied on
        for cell in claimed:
            state = self.state.of(cell)
            if state == "running":
                elsewhere.append(cell)
            elif state not in SETTLED:
                self._start(backend, cell, watcher)
            if cell.key not in self.running:
                claims.release(cell.key)
        self._waiting.extend(elsewhere)

    def _start(self, backend: Backend, cell: Cell, watcher: Watcher) -> None:
        run = self.state.run_of(cell)
        try:
            if run and run.run_id in self.state.extended():
                refuse_extended(self.store, run.run_id)
            if not run and cell in self.state.to_extend:
                run = self._extension(cell)
            watcher.starting(cell, run.steps if run else None)
            backend.start(cell.key, cell.job(self.store, run.run_id if run else None))
        except FmlbenchError as error:
            self._ended(cell, JobEnded(None, error), watcher)
        else:
            self.running[cell.key] = cell
            self._unpriced_before[cell.key] = self.state.unpriced_calls(cell)

    def _extension(self, cell: Cell) -> RunProgress | None:
        """Begin the cell's run from a shorter one. From then on it is resumed as any other is."""
        source = SourceRun.read(self.store, self.state.to_extend[cell].run_id)
        source.logged.check_agent(cell.entry.agent.identity)
        begin_extension(source, cell.options, task_place(cell.on.task))
        self.state.refresh()
        return self.state.run_of(cell)

    def _hear(self, watcher: Watcher, cell: Cell, report: Report) -> None:
        if isinstance(report, StepReport):
            self._own_runs.add(report.run_id)
        if isinstance(report, JobEnded):
            self.state.refresh()
            self._ended(cell, report, watcher)
        else:
            watcher.hear(cell, report)

    def _ended(self, cell: Cell, ended: JobEnded, watcher: Watcher) -> None:
        """Note how a job ended, or in a sweep queue it again if its process was lost."""
        run, error = self.state.run_of(cell), self.errors.pop(cell, ended.error)
        self.interrupted |= ended.interrupted
        if run and run.ending == "finished":
            error = None
        elif isinstance(error, WorkerLost):
            if self.interrupted or cell.key in self._stopped:
                return watcher.say(cell, "is stopped")
            self._losses[place := (cell.key, run.steps if run else 0)] += 1
            if self._reuse and self._losses[place] < _MOST_LOSSES:
                self._waiting.appendleft(cell)
                return watcher.say(cell, f"will be tried again. {error}")
        if error:
            self.errors[cell] = error
        watcher.hear(cell, JobEnded(ended.run_id, error))

    @contextmanager
    def _signals_noted(self) -> Iterator[None]:
        """Turn a signal into `interrupted`, since an exception could strike in mid-write.

        A second Ctrl-C is raised all the same.
        """

        def noted(number: int, _: object) -> None:
            if self.interrupted and number == signal.SIGINT:
                raise KeyboardInterrupt
            self.interrupted = True

        before = {
            number: signal.signal(number, noted)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if threading.current_thread() is threading.main_thread()
            and signal.getsignal(number) != signal.SIG_IGN
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
