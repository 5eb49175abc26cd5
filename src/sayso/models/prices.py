"""What a reply cost, and how large a hosted model's window is, from genai-prices' tables."""

from contextlib import suppress
from typing import TYPE_CHECKING

from sayso.models.apis.drafts import Draft
from sayso.models.base import Endpoint
from sayso.models.providers import PROVIDERS

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def cost_of(endpoint: Endpoint, model: str, draft: Draft) -> float | None:
    """In USD, or None where the price or the number of tokens is unknown."""
    if draft.cost_usd is not None or not draft.input_tokens:
        return draft.cost_usd
    if prices := endpoint.prices:
        return (draft.input_tokens * prices[0] + draft.output_tokens * prices[1]) / 1e6
    listed = _look_up(
        endpoint.provider,
        model,
        input_tokens=draft.input_tokens,
        output_tokens=draft.output_tokens,
        cache_read_tokens=draft.cached_tokens,
        cache_write_tokens=draft.cache_write_tokens,
    )
    return float(listed.total_price) if listed else None


def listed_window(provider: str, model: str) -> int | None:
    listed = _look_up(provider, model)
    return listed.model.context_window if listed else None


def _look_up(provider: str, model: str, **tokens: int) -> "PriceCalculation | None":
    if provider and not PROVIDERS[provider].key_variable:
        return None  # the user's own server, whatever its model costs elsewhere
    from genai_prices import Usage, calc_price  # slow, and the first request can do without it

    provider = {"gemini": "google"}.get(provider, provider)
    with suppress(LookupError, ValueError):
        return calc_price(Usage(**tokens), model, provider_id=provider or None)
    return None
