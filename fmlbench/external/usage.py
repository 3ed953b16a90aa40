"""Tokens that a program reports twice: call by call, and as running totals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from fmlbench.events import ModelCalled
from fmlbench.llm.prices import Pricing


class UsageTotals:
    """Counts each token once.

    Calls are logged as they end, so that a kill loses none. The totals add what those missed.
    """

    def __init__(self) -> None:
        self._counted: defaultdict[str | None, Counter[str]] = defaultdict(Counter)

    def call(self, model: str | None, counts: Mapping[str, int]) -> ModelCalled:
        """Count one call, and return its event."""
        call = ModelCalled.model_validate({"model": model, **counts})
        self._counted[model].update(counts)
        return call

    def rest(self, totals: Mapping[str | None, Mapping[str, int]]) -> Iterator[ModelCalled]:
        """Yield, for each model, the part of its total that no call has accounted for."""
        # Bounded by the sum over all models, since one model may go by two names.
        missing = sum(map(Counter, totals.values()), Counter[str]())
        missing -= sum(self._counted.values(), Counter[str]())
        for model, total in totals.items():
            if own := (Counter(total) - self._counted[model]) & missing:
                missing -= own
                yield self.call(model, {name: own[name] for name in total})


def priced_as_many(total: ModelCalled, pricing: Pricing) -> ModelCalled:
    """Give a sum of calls its price, which the Lab would work out as for a single call."""
    return total.model_copy(update={"cost_usd": pricing.cost_of_many(total)})
