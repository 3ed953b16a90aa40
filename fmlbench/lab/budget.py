"""A run's limits on time, tokens and money."""

import math
from collections.abc import Callable, Iterable

from fmlbench.events import ModelCalled
from fmlbench.lab.options import RunOptions


class Budget:
    def __init__(
        self, options: RunOptions, elapsed: Callable[[], float], calls: Iterable[ModelCalled]
    ) -> None:
        self._options = options
        self._elapsed = elapsed
        self._charges: list[tuple[int, int, float]] = []
        for call in calls:
            self.charge(call)

    def charge(self, call: ModelCalled) -> None:
        tokens = (call.input_tokens or 0) + (call.output_tokens or 0)
        self._charges.append((call.step or 0, tokens, call.cost_usd or 0))

    def cannot_count(self, call: ModelCalled) -> str | None:
        """The option that this call makes impossible to honour."""
        if self._options.max_cost_usd is not None and call.cost_usd is None:
            return "--max-cost"
        if self._options.max_tokens is not None and None in (call.input_tokens, call.output_tokens):
            return "--max-tokens"
        return None

    def seconds_left(self) -> float:
        limit = self._options.max_seconds
        return math.inf if limit is None else limit - self._elapsed()

    def overspent(self, through_step: float = math.inf) -> str | None:
        """The limit that the calls made for the steps up to this one have reached."""
        most_tokens, most_usd = self._options.max_tokens, self._options.max_cost_usd
        if most_tokens is None and most_usd is None:
            return None
        charges = [charge for charge in self._charges if charge[0] <= through_step]
        if most_tokens is not None and sum(tokens for _, tokens, _ in charges) >= most_tokens:
            return "max_tokens"
        if most_usd is not None and sum(usd for _, _, usd in charges) >= most_usd:
            return "max_cost"
        return None
