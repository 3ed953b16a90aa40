"""What a call costs, from the price list that ships with genai-prices or the user's own."""

import math
from dataclasses import dataclass

from fmlbench.errors import InputError
from fmlbench.events import ModelCalled
from fmlbench.llm.endpoint import provider_of
from fmlbench.llm.providers import PROVIDERS

Price = tuple[float, float, float, float]  # dollars per million: in, out, cache read, cache write

_PRICED_COUNTS = {"input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens"}
_SHORT_PROMPT = 100_000  # tokens; below the sizes at which Anthropic's and OpenAI's rates rise


@dataclass(frozen=True)
class Pricing:
    """How calls are priced, given what the user has said about their own model."""

    model: str | None = None
    base_url: str | None = None
    price: Price | None = None

    def cost(
        self, call: ModelCalled, billed_usd: float | None = None, hour_writes: int | None = None
    ) -> float | None:
        """Price one call: at the user's price, or else as it was billed, or else by the list."""
        counts = call.model_dump(include=_PRICED_COUNTS)
        if call.model == self.model and self.price:
            return cost_usd(call.model, price=self.price, **counts)
        if billed_usd is not None or (call.model == self.model and self._is_self_hosted):
            return billed_usd
        return cost_usd(call.model, hour_writes=hour_writes, **counts)

    def cost_of_many(self, total: ModelCalled) -> float | None:
        """Price a sum of calls, which as one call would get the rate of a very long prompt."""
        parts = 1 if self.price and total.model == self.model else _short_prompts_in(total)
        share = {name: (n := getattr(total, name)) and n // parts for name in _PRICED_COUNTS}
        each = self.cost(total.model_copy(update=share))
        return each and each * parts

    @property
    def knows_the_price(self) -> bool:
        """Whether a call to the user's model can be priced before it is made."""
        return self.cost(ModelCalled(model=self.model, input_tokens=1, output_tokens=1)) is not None

    @property
    def _is_self_hosted(self) -> bool:
        """Whether no price list applies, whatever the model is called."""
        return bool(self.base_url) and provider_of(self.model) is None


def _short_prompts_in(total: ModelCalled) -> int:
    return math.ceil((total.input_tokens or 1) / _SHORT_PROMPT)


def cost_usd(
    model: str | None,
    *,
    input_tokens: int | None,
    output_tokens: int | None,
    cached_input_tokens: int | None = None,
    cache_write_tokens: int | None = None,
    hour_writes: int | None = None,
    price: Price | None = None,
) -> float | None:
    """Price these tokens of PROVIDER/NAME or a bare name; None where anything is unknown."""
    if not model or input_tokens is None or output_tokens is None:
        return None
    if price:
        read, written = cached_input_tokens or 0, cache_write_tokens or 0
        counts = max(0, input_tokens - read - written), output_tokens, read, written
        return sum(count * rate for count, rate in zip(counts, price, strict=True)) / 1e6
    from genai_prices import Usage, calc_price  # slow to import

    prefix, slash, name = model.partition("/")
    provider = prefix if slash else None
    if provider in PROVIDERS:
        provider = PROVIDERS[provider].price_list
    try:
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cached_input_tokens,
            cache_write_tokens=cache_write_tokens,
            cache_write_1h_tokens=hour_writes,
        )
        return float(calc_price(usage, name or model, provider_id=provider).total_price)
    except (LookupError, ValueError):  # an unknown model, or counts that contradict each other
        return None


def read_price(given: object) -> Price:
    """Read "IN,OUT[,CACHE_READ[,CACHE_WRITE]]" or a list. The last two default to IN."""
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    try:
        rates = [float(str(part).strip().removeprefix("$")) for part in parts]
    except ValueError:
        rates = []
    if not 2 <= len(rates) <= 4 or not all(0 <= rate < math.inf for rate in rates):
        raise InputError(
            "--price takes IN,OUT or IN,OUT,CACHE_READ,CACHE_WRITE, in dollars per million tokens "
            f"and with decimal points, such as 1.25,10. It cannot read {given!r}."
        )
    fresh, output, read, written, *_ = *rates, rates[0], rates[0]
    return fresh, output, read, written
