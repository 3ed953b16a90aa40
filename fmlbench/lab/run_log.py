"""A run's log as the Lab writes it, and the budget that this log has used up."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fmlbench.errors import BudgetSpent, FmlbenchError, RunStopped
from fmlbench.events import Event, ModelCalled
from fmlbench.execution.interrupts import raise_if_terminated
from fmlbench.lab.options import RunOptions
from fmlbench.store.journal import Journal


class RunLog:
    """The way to a run's journal, which closes for good once the harness has been stopped."""

    def __init__(self, journal: Journal) -> None:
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


class _Charge(NamedTuple):
    step: int
    tokens: int
    usd: float


class Budget:
    """A run's limits on time, tokens and money, over all its attempts."""

    def __init__(self, options: RunOptions, journal: Journal, calls: Iterable[ModelCalled]) -> None:
        self._options = options
        self._journal = journal
        self._charges: list[_Charge] = []
        for call in calls:
            self.charge(call)

    def charge(self, call: ModelCalled) -> None:
        tokens = (call.input_tokens or 0) + (call.output_tokens or 0)
        self._charges.append(_Charge(call.step or 0, tokens, call.cost_usd or 0))

    def cannot_count(self, call: ModelCalled) -> str | None:
        """Return the option that this call makes impossible to honour, if any."""
        if self._options.max_cost_usd is not None and call.cost_usd is None:
            return "--max-cost"
        if self._options.max_tokens is not None and None in (call.input_tokens, call.output_tokens):
            return "--max-tokens"
        return None

    def seconds_left(self) -> float:
        limit = self._options.max_seconds
        return math.inf if limit is None else limit - self._journal.elapsed

    def overspent(self, through_step: float = math.inf) -> str | None:
        """Return the limit that the calls for the steps up to this one have reached, if any."""
        most_tokens, most_usd = self._options.max_tokens, self._options.max_cost_usd
        if most_tokens is None and most_usd is None:
            return None
        charges = [charge for charge in self._charges if charge.step <= through_step]
        if most_tokens is not None and sum(charge.tokens for charge in charges) >= most_tokens:
            return "max_tokens"
        if most_usd is not None and sum(charge.usd for charge in charges) >= most_usd:
            return "max_cost"
        return None
