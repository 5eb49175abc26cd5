"""What a reply cost, and how large a hosted model's window is, from genai-prices' tables."""

from contextlib import suppress
from typing import TYPE_CHECKING

from sayso.models.apis.partial_reply import PartialReply
from sayso.models.base import Endpoint
from sayso.providers import provider_named

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def cost_of(endpoint: Endpoint, model: str, partial: PartialReply) -> float | None:
    """In USD, or None where the price or the number of tokens is unknown."""
    if partial.cost_usd is not None or not partial.input_tokens:
        return partial.cost_usd
    if prices := endpoint.prices:
        return (partial.input_tokens * prices[0] + partial.output_tokens * prices[1]) / 1e6
    listed = _look_up(
        endpoint.provider,
        model,
        input_tokens=partial.input_tokens,
        output_tokens=partial.output_tokens,
        cache_read_tokens=partial.cached_tokens,
        cache_write_tokens=partial.cache_write_tokens,
    )
    return float(listed.total_price) if listed else None


def listed_window(provider: str, model: str) -> int | None:
    listed = _look_up(provider, model)
    return listed.model.context_window if listed else None


def listed_prices(provider: str, model: str) -> tuple[float, float] | None:
    """USD for a million tokens in, and out, in a request short enough for the lowest tier."""
    listed = _look_up(provider, model, input_tokens=1000, output_tokens=1000)
    return (float(listed.input_price) * 1000, float(listed.output_price) * 1000) if listed else None


def _look_up(provider: str, model: str, **tokens: int) -> "PriceCalculation | None":
    if provider and not provider_named(provider).is_hosted:
        return None  # the user's own server, whatever its model costs elsewhere
    from genai_prices import Usage, calc_price  # slow, and the first request can do without it

    provider = provider_named(provider).price_name or provider
    with suppress(LookupError, ValueError):
        return calc_price(Usage(**tokens), model, provider_id=provider or None)
    return None
