"""The Lab's way to its journal, which closes for good once the harness has been stopped."""

from collections.abc import Iterator
from contextlib import contextmanager

from fmlbench.errors import BudgetSpent, FmlbenchError, RunStopped
from fmlbench.execution.interrupts import raise_if_terminated
from fmlbench.store.journal import Journal


class RunLog:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._stopped_by: BaseException | None = None

    @contextmanager
    def at_work(self, *, even_if_stopped: bool = False) -> Iterator[Journal]:
        """A fault in here is neither the agent's nor the candidate's, and stops the run."""
        if self.journal.closed:
            raise FmlbenchError("This run has ended. Use the Lab inside its `with` block.")
        if not even_if_stopped:
            self.raise_if_stopped()
        try:
            yield self.journal
        except BudgetSpent:
            raise
        except (OSError, FmlbenchError) as error:
            self._stopped_by = RunStopped(str(error))
            raise self._stopped_by from error
        except BaseException as error:
            self._stopped_by = error
            raise

    def stop(self, why: str) -> None:
        self._stopped_by = RunStopped(why)

    def raise_if_stopped(self) -> None:
        """An agent's bare `except` may have swallowed it the first time."""
        raise_if_terminated()
        if self._stopped_by:
            raise self._stopped_by
