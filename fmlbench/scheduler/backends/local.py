"""The back end for this machine."""

from collections import deque
from collections.abc import Sequence
from multiprocessing.connection import wait

from fmlbench.scheduler.backends.process import JobProcess
from fmlbench.scheduler.backends.slots import ResourceSlot
from fmlbench.scheduler.job import Job, JobEnded, Report


class Pool:
    """A `Backend` that runs one job in each resource slot."""

    def __init__(self, slots: Sequence[ResourceSlot]) -> None:
        self.size = len(slots)
        self._free = deque(slots)
        self._running: dict[str, tuple[JobProcess, ResourceSlot]] = {}

    @property
    def busy(self) -> int:
        return len(self._running)

    def start(self, name: str, job: Job) -> None:
        process = JobProcess(job, self._free[0], alone=self.size == 1)
        self._running[name] = process, self._free.popleft()

    def listen(self, seconds: float) -> list[tuple[str, Report]]:
        for process, _ in self._running.values():
            process.go_on()
        wait([pipe for process, _ in self._running.values() for pipe in process.pipes], seconds)
        heard = []
        for name, (process, slot) in list(self._running.items()):
            for report in process.reports():
                heard.append((name, report))
                if isinstance(report, JobEnded):
                    del self._running[name]
                    self._free.append(slot)
        return heard

    def stop(self, name: str) -> None:
        self._running[name][0].stop()

    def close(self) -> None:
        for process, _ in self._running.values():
            process.stop()
        for process, _ in self._running.values():
            process.close()
