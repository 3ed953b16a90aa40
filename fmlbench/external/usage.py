"""Tokens that a program reports twice: call by call, and as running totals."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fmlbench.events import ModelCalled
from fmlbench.lab.options import RunOptions
from fmlbench.llm.prices import cost_usd

_SHORT_PROMPT = 100_000  # tokens; below the sizes at which Anthropic's and OpenAI's rates rise


class Tally:
    """Calls are logged as they end, so that a kill loses none. The totals add what they missed."""

    def __init__(self) -> None:
        self._counted: defaultdict[str | None, Counter[str]] = defaultdict(Counter)

    def call(self, model: str | None, counts: Mapping[str, int]) -> ModelCalled:
        call = ModelCalled.model_validate({"model": model, **counts})
        self._counted[model].update(counts)
        return call

    def rest(self, totals: Mapping[str | None, Mapping[str, int]]) -> Iterator[ModelCalled]:
        # Bounded by the sum over all models, since one model may go by two names.
        missing = sum(map(Counter, totals.values()), Counter[str]())
        missing -= sum(self._counted.values(), Counter[str]())
        for model, total in totals.items():
            if own := (Counter(total) - self._counted[model]) & missing:
                missing -= own
                yield self.call(model, {name: own[name] for name in total})


def priced_as_many(calls: ModelCalled, options: RunOptions) -> ModelCalled:
    """A sum of calls. The Lab would price it as one, at the higher rate of a very long prompt."""
    if calls.model == options.model and (options.price or options.model_is_self_hosted):
        return calls
    parts = math.ceil((calls.input_tokens or 1) / _SHORT_PROMPT)
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens")
    share: dict[str, Any] = {name: (n := getattr(calls, name)) and n // parts for name in names}
    each = cost_usd(calls.model, **share)
    return calls.model_copy(update={"cost_usd": each and each * parts})
