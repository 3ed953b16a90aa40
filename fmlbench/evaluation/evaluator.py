"""The Evaluator protocol: what goes in, what comes out, and a pool of them for one run."""

import math
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from fmlbench.diffs import Files
from fmlbench.evaluation.scoring import Outcome
from fmlbench.events import CommandRan
from fmlbench.store.activity import Announcement

Item = TypeVar("Item")
Result = TypeVar("Result")
# Tells a run's watchers what is being done for a step, as `Announcer.doing` does.
Announce = Callable[[int, str], AbstractContextManager[Announcement | None]]


def unannounced(step: int, doing: str) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass(frozen=True)
class EvalConfig:
    """What, besides the task and the code, decides an outcome."""

    seed: int
    threads: int | None  # None sets no limit
    sandbox: str  # its name, or "none"
    store: Path  # to be hidden from the candidate
    workers: int = 1  # how many candidates of the run share its memory


@dataclass(frozen=True)
class EvalRequest:
    """One candidate to run."""

    step: int
    files: Files  # every editable file
    log: Callable[[CommandRan], object] = lambda _: None  # hears of each command as it ends
    # The run's time limit. It cuts a stage short, but never the scorer.
    seconds_left: Callable[[], float] = lambda: math.inf
    with_test: bool = True  # whether to run the task's test stages, if it has any
    is_retry: bool = False  # an earlier attempt at this step was cut off
    announce: Announce = unannounced


class Evaluator(Protocol):
    """Runs and scores one task's candidates, one at a time."""

    @property
    def out(self) -> Path:
        """$FMLBENCH_OUT, as the last candidate left it."""

    @property
    def tree(self) -> Path:
        """The repository, as the last candidate left it."""

    def evaluate(self, request: EvalRequest) -> Outcome:
        """Run a candidate. A bad one gives a bad outcome; only a fault of ours is raised."""

    def stop(self) -> None:
        """End the running command, if any. Safe to call from another thread."""

    def close(self) -> None:
        """Release its processes and folders."""


class EvaluatorPool:
    """Up to `size` evaluators, made as they are needed."""

    def __init__(self, size: int, make: Callable[[], Evaluator]) -> None:
        self._size = size
        self._make = make
        self._all: list[Evaluator] = []
        self._idle: queue.SimpleQueue[Evaluator] = queue.SimpleQueue()

    def evaluate(self, request: EvalRequest) -> Outcome:
        return self.map(lambda evaluator, each: evaluator.evaluate(each), [request])[0]

    def map(self, work: Callable[[Evaluator, Item], Result], items: Sequence[Item]) -> list[Result]:
        """Do `work` on each item, side by side, and return the results in the items' order."""
        at_once = min(self._size, len(items))
        while len(self._all) < at_once:
            self._all.append(self._make())
            self._idle.put(self._all[-1])

        def on_idle_evaluator(item: Item) -> Result:
            evaluator = self._idle.get()
            try:
                return work(evaluator, item)
            finally:
                self._idle.put(evaluator)

        if at_once <= 1:
            return [on_idle_evaluator(item) for item in items]
        with ThreadPoolExecutor(at_once) as threads:
            futures = [threads.submit(on_idle_evaluator, item) for item in items]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                threads.shutdown(wait=False, cancel_futures=True)
                for evaluator in self._all:
                    evaluator.stop()
                raise
        return [future.result() for future in futures]

    def close(self) -> None:
        for evaluator in self._all:
            evaluator.close()
