"""What a request costs: at the user's prices, or else at those that genai-prices lists."""

from matchlift.data.study.collection import ModelSpec


def cost(
    model: str,
    spec: ModelSpec,
    input_tokens: float | None,
    output_tokens: float | None,
    cached_tokens: float = 0,
) -> float | None:
    """Dollars for one request to the model of this name; None with no price or no token counts.

    `cached_tokens` are those of the input that a listed price may discount. The list is the one
    that the package holds, and is never fetched.
    """
    if input_tokens is None or output_tokens is None:
        return None
    if spec.input_price is not None and spec.output_price is not None:
        return (input_tokens * spec.input_price + output_tokens * spec.output_price) / 1e6
    if not (spec.base_url or "").startswith("https://"):
        return None
    import genai_prices  # It takes a third of a second, which a local model is spared.

    name = spec.id or model
    usage = genai_prices.Usage(
        input_tokens=round(input_tokens),
        output_tokens=round(output_tokens),
        cache_read_tokens=round(min(cached_tokens, input_tokens)),
    )
    try:
        listed = genai_prices.calc_price(usage, name, provider_api_url=spec.base_url)
    except LookupError:
        return None
    # The list also has models whose price it does not know.
    known = listed.model_price.input_mtok is not None or name.endswith(":free")
    return float(listed.total_price) if known else None


def has_price(model: str, spec: ModelSpec) -> bool:
    """Whether `cost` can put a price on this model's tokens."""
    return cost(model, spec, 0, 0) is not None
