"""What a call costs, from the price list that ships with genai-prices."""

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
) -> float | None:
    """The price of one call to PROVIDER/NAME or a bare name; None where anything is unknown."""
    if not model or input_tokens is None or output_tokens is None:
        return None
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


def has_price(model: str | None) -> bool:
    return cost_usd(model, input_tokens=1, output_tokens=1) is not None
