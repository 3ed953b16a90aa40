"""Several runs at once on this machine."""

from collections import deque
from collections.abc import Sequence
from contextlib import closing
from multiprocessing.connection import wait

from fmlbench.execution.interrupts import termination_as_interrupt
from fmlbench.execution.machine import usable_cores
from fmlbench.scheduler.backends.process import JobProcess
from fmlbench.scheduler.backends.slots import ResourceSlot, resource_slots, threads_asked_for
from fmlbench.scheduler.job import Job, JobEnded, Listener, Report, run_job


class Pool:
    """Runs a job on each share. The caller gives each job a name, to know its reports by."""

    def __init__(self, shares: Sequence[ResourceSlot]) -> None:
        self.size = len(shares)
        self._free = deque(shares)
        self._running: dict[str, tuple[JobProcess, ResourceSlot]] = {}

    @property
    def busy(self) -> int:
        return len(self._running)

    def start(self, name: str, job: Job) -> None:
        self._running[name] = JobProcess(job, self._free[0]), self._free.popleft()

    def listen(self, seconds: float) -> list[tuple[str, Report]]:
        """Let the runs go on that reported a step last time, and wait for more."""
        for process, _ in self._running.values():
            process.go_on()
        wait([pipe for process, _ in self._running.values() for pipe in process.pipes], seconds)
        heard = []
        for name, (process, share) in list(self._running.items()):
            for report in process.reports():
                heard.append((name, report))
                if isinstance(report, JobEnded):
                    del self._running[name]
                    self._free.append(share)
        return heard

    def stop(self, name: str) -> None:
        self._running[name][0].stop()

    def close(self) -> None:
        for process, _ in self._running.values():
            process.stop()
        for process, _ in self._running.values():
            process.close()


def run_jobs(jobs: Sequence[Job], at_once: int, listener: Listener) -> None:
    with termination_as_interrupt():
        if (at_once := min(at_once, len(jobs))) > 1:
            _run_in_processes(jobs, at_once, listener)
        else:
            for job in jobs:
                run_job(job, listener)


def _run_in_processes(jobs: Sequence[Job], at_once: int, listener: Listener) -> None:
    threads = threads_asked_for() or max(1, usable_cores() // (at_once * jobs[0].options.workers))
    waiting = deque(jobs)
    with closing(Pool(resource_slots(at_once, threads))) as pool:
        while waiting or pool.busy:
            while waiting and pool.busy < pool.size:
                pool.start(str(len(waiting)), waiting.popleft())
            for _, report in pool.listen(0.2):
                listener(report)
