"""What the scheduler asks of a place where jobs run."""

from typing import Protocol

from fmlbench.scheduler.job import Job, Report


class Backend(Protocol):
    """Runs up to `size` jobs at once, each in a process of its own and known by a name."""

    size: int

    def start(self, name: str, job: Job) -> None: ...

    def listen(self, seconds: float) -> list[tuple[str, Report]]:
        """Let the jobs go on that reported a step last time, and wait for more reports."""

    def stop(self, name: str) -> None:
        """Ask a job to end as interrupted. Its `JobEnded` comes through `listen`."""

    def close(self) -> None: ...
