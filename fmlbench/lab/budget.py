"""A run's limits on time, tokens and money."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from fmlbench.events import ModelCalled
from fmlbench.lab.options import RunOptions
from fmlbench.store.journal import Journal


class _Charge(NamedTuple):
    step: int
    tokens: int
    usd: float


class Budget:
    """Counts what a run has spent, over all its attempts."""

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
