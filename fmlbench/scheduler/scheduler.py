"""Running the cells that a store lacks."""

import contextlib
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.lab.resume import already_finished
from fmlbench.scheduler.claims import Claims
from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.job import Job, JobEnded, Report, WorkerLost
from fmlbench.scheduler.state import SweepState
from fmlbench.store.layout import Store

_TICK_SECONDS = 0.2
_MOST_LOSSES = 3  # in a row with no step between them; then the run itself is the likely cause


class Machines(Protocol):
    """Where jobs run: a `Pool` or a `Cluster`."""

    size: int

    def start(self, name: str, job: Job) -> None: ...

    def listen(self, seconds: float) -> list[tuple[str, Report]]: ...

    def stop(self, name: str) -> None: ...


class Watcher(Protocol):
    def hear(self, cell: Cell, report: Report) -> None: ...

    def say(self, cell: Cell, news: str) -> None: ...

    def tick(self) -> None: ...


class Scheduler:
    def __init__(self, store: Store, cells: list[Cell], limit_usd: float | None) -> None:
        self.cells = cells
        self.limit_usd = limit_usd
        self.ledger = SweepState(store)
        self.running: dict[str, Cell] = {}
        self.errors: dict[Cell, FmlbenchError] = {}
        self.interrupted = False
        self._store = store
        self._waiting: deque[Cell] = deque()
        self._stopped: set[str] = set()
        self._losses: Counter[tuple[str, int]] = Counter()
        self._unpriced_before: dict[str, int] = {}

    @property
    def unfinished(self) -> list[Cell]:
        return [cell for cell in self.cells if self.ledger.state(cell) != "done"]

    @property
    def limit_reached(self) -> bool:
        # Rounded, or ten calls at 0.1 would not reach 1.
        limit = self.limit_usd
        return limit is not None and round(self.ledger.spent(self.cells) - limit, 9) >= 0

    def refusals(self) -> list[str]:
        """Why entries that have work left cannot run, such as a missing key."""
        reasons = []
        for entry in dict.fromkeys(cell.entry for cell in self.unfinished):
            try:
                entry.check(self.limit_usd)
            except InputError as error:
                reasons.append(str(error))
        return reasons

    def run(self, machines: Machines, watcher: Watcher) -> None:
        """Returns when each cell is done, has failed or is beyond the limit, or after a signal."""
        ready = [cell for cell in self.unfinished if not cell.subject.problem]
        self._waiting = deque(sorted(ready, key=lambda cell: not self.ledger.run_of(cell)))
        with closing(Claims(self._store)) as claims, self._signals_noted():
            while True:
                self._stop_what_must(machines)
                self._start_what_may(machines, claims, watcher)
                if not self.running:
                    if not self._waiting:
                        return
                    time.sleep(_TICK_SECONDS)  # another process has the rest
                heard = machines.listen(_TICK_SECONDS) if self.running else []
                self.ledger.refresh()
                for key, report in heard:
                    if isinstance(report, JobEnded):
                        claims.release(key)
                        self._ended(self.running.pop(key), report, watcher)
                    else:
                        watcher.hear(self.running[key], report)
                watcher.tick()

    def seal_leftovers(self) -> None:
        """Of runs that were killed between their last event and their sealing."""
        journals = self._store.files(".jsonl")
        for cell in self.cells:
            for run in self.ledger.runs_of(cell):
                if run.ending == "finished" and run.run_id in journals:
                    with contextlib.suppress(FmlbenchError):  # its own process is at it
                        already_finished(self._store, run.run_id)

    def _stop_what_must(self, machines: Machines) -> None:
        broke = self.limit_reached
        if self.interrupted:
            self._waiting.clear()
        elif broke:
            self._waiting = deque(cell for cell in self._waiting if not cell.entry.may_pay)
        for key, cell in self.running.items():
            if self.limit_usd is not None and self._unpriced(cell) > self._unpriced_before[key]:
                self.errors[cell] = FmlbenchError(
                    "max_total_cost cannot be kept, since the cost of a call is unknown. Give a "
                    "`price`, or report `cost_usd`."
                )
            due = self.interrupted or (broke and cell.entry.may_pay) or cell in self.errors
            if due and key not in self._stopped:
                self._stopped.add(key)
                machines.stop(key)

    def _unpriced(self, cell: Cell) -> int:
        return sum(run.unpriced_calls for run in self.ledger.runs_of(cell))

    def _start_what_may(self, machines: Machines, claims: Claims, watcher: Watcher) -> None:
        elsewhere, claimed = list[Cell](), list[Cell]()
        while self._waiting and len(self.running) + len(claimed) < machines.size:
            cell = self._waiting.popleft()
            (claimed if claims.take(cell.key) else elsewhere).append(cell)
        if claimed:
            self.ledger.refresh()  # only what is read under the claim can be relied on
        for cell in claimed:
            if (state := self.ledger.state(cell)) in ("done", "running"):
                claims.release(cell.key)
                elsewhere += [cell] * (state == "running")
                continue
            run = self.ledger.run_of(cell)
            watcher.say(cell, f"resumes after step {run.steps}" if run else "starts")
            try:
                machines.start(cell.key, cell.job(self._store, run.run_id if run else None))
            except FmlbenchError as error:
                claims.release(cell.key)
                self._ended(cell, JobEnded(None, error), watcher)
            else:
                self.running[cell.key] = cell
                self._unpriced_before[cell.key] = self._unpriced(cell)
        self._waiting.extend(elsewhere)

    def _ended(self, cell: Cell, ended: JobEnded, watcher: Watcher) -> None:
        run, error = self.ledger.run_of(cell), self.errors.pop(cell, ended.error)
        if run and run.ending == "finished":
            error = None
        elif isinstance(error, WorkerLost):
            if self.interrupted or cell.key in self._stopped:
                return watcher.say(cell, "is stopped")
            self._losses[place := (cell.key, run.steps if run else 0)] += 1
            if self._losses[place] < _MOST_LOSSES:
                self._waiting.appendleft(cell)
                return watcher.say(cell, f"will be tried again. {error}")
        if error:
            self.errors[cell] = error
        watcher.hear(cell, JobEnded(ended.run_id, error))

    @contextmanager
    def _signals_noted(self) -> Iterator[None]:
        """An exception could strike while events are on their way into the store."""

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
