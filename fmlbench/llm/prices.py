"""What a call costs, from the price list that ships with genai-prices or the user's own."""

import math

from fmlbench.errors import InputError

Price = tuple[float, float, float, float]  # dollars per million: in, out, cache read, cache write

# Our prefix of a model's name, and the provider's name in genai-prices.
_PROVIDER_IDS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "gemini": "google",
    "openrouter": "openrouter",
}


def cost_usd(
    model: str | None,
    *,
    input_tokens: int | None,
    output_tokens: int | None,
    cached_input_tokens: int | None = None,
    cache_write_tokens: int | None = None,
    price: Price | None = None,
) -> float | None:
    """The price of one call to PROVIDER/NAME or a bare name; None where anything is unknown."""
    if not model or input_tokens is None or output_tokens is None:
        return None
    if price:
        read, written = cached_input_tokens or 0, cache_write_tokens or 0
        counts = max(0, input_tokens - read - written), output_tokens, read, written
        return sum(count * rate for count, rate in zip(counts, price, strict=True)) / 1e6
    from genai_prices import Usage, calc_price  # slow to import

    prefix, slash, name = model.partition("/")
    provider = _PROVIDER_IDS.get(prefix, prefix) if slash else None
    try:
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cached_input_tokens,
            cache_write_tokens=cache_write_tokens,
        )
        return float(calc_price(usage, name or model, provider_id=provider).total_price)
    except (LookupError, ValueError):  # an unknown model, or counts that contradict each other
        return None


def read_price(given: object) -> Price:
    """From "IN,OUT[,CACHE_READ[,CACHE_WRITE]]" or a list. The last two default to IN."""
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


def has_price(model: str | None) -> bool:
    return cost_usd(model, input_tokens=1, output_tokens=1) is not None
