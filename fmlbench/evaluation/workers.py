"""The evaluators of one run, made as they are needed."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from fmlbench.evaluation.stages import Evaluator

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    def __init__(self, count: int, make: Callable[[], Evaluator]) -> None:
        self._count = count
        self._make = make
        self._all: list[Evaluator] = []
        self._idle: queue.SimpleQueue[Evaluator] = queue.SimpleQueue()

    def map(self, work: Callable[[Evaluator, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """The results in the order of `jobs`, whichever ends first."""
        at_once = min(self._count, len(jobs))
        while len(self._all) < at_once:
            self._all.append(self._make())
            self._idle.put(self._all[-1])

        def on_idle_worker(job: Job) -> Result:
            evaluator = self._idle.get()
            try:
                return work(evaluator, job)
            finally:
                self._idle.put(evaluator)

        if at_once <= 1:
            return [on_idle_worker(job) for job in jobs]
        with ThreadPoolExecutor(at_once) as threads:
            futures = [threads.submit(on_idle_worker, job) for job in jobs]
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
