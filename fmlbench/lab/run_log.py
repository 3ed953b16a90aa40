"""A run's log as the Lab writes it."""

from collections.abc import Iterator
from contextlib import contextmanager

from fmlbench.errors import BudgetSpent, FmlbenchError, RunStopped
from fmlbench.events import Event
from fmlbench.execution.interrupts import forget_ctrl_c, raise_if_terminated
from fmlbench.store.journal import Journal


class RunJournal(Journal):
    """A run's journal, whose clock can stand still for work that is not the agent's."""

    _stopped_at: float | None = None
    _uncounted = 0.0

    @property
    def elapsed(self) -> float:
        if self._stopped_at is not None:
            return self._stopped_at
        return super().elapsed - self._uncounted

    def stop_clock_at(self, elapsed: float) -> None:
        """Give the events that follow this time."""
        self._stopped_at = elapsed

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """Keep the time in this block out of the run's `seconds`, and so out of its budget."""
        self._stopped_at = stopped_at = self.elapsed
        try:
            yield
        finally:
            self._uncounted, self._stopped_at = super().elapsed - stopped_at, None


class RunLog:
    """The way to a run's journal, which closes for good once the harness has been stopped."""

    def __init__(self, journal: RunJournal) -> None:
        self.journal = journal
        self._stopped_by: BaseException | None = None

    def append(self, *events: Event) -> None:
        with self.harness_at_work():
            self.journal.append(*events)

    @contextmanager
    def harness_at_work(self, *, even_if_stopped: bool = False) -> Iterator[None]:
        """Mark work in which a fault is neither the agent's nor the candidate's.

        Such a fault stops the run, and is raised again if the agent catches it and goes on.
        """
        if self.journal.closed:
            raise FmlbenchError("This run has ended. Use the Lab inside its `with` block.")
        if not even_if_stopped:
            self.raise_if_stopped()
        try:
            yield
        except BudgetSpent:
            raise
        except (OSError, FmlbenchError) as error:
            self._stopped_by = RunStopped(str(error))
            raise self._stopped_by from error
        except BaseException as error:
            self._stopped_by = error
            raise

    def stop(self, why: str) -> None:
        """Make the agent's next act stop the run."""
        self._stopped_by = RunStopped(why)

    def raise_if_stopped(self) -> None:
        """Raise what stopped the run, which an agent's bare `except` may have swallowed."""
        raise_if_terminated()
        if self._stopped_by:
            raise self._stopped_by
        forget_ctrl_c()
