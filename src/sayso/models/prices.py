"""What a reply cost, and how large a hosted model's window is, from genai-prices' tables."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from sayso.models.base import Endpoint
from sayso.models.dialects import PROVIDERS
from sayso.models.drafts import Draft

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def cost_of(endpoint: Endpoint, draft: Draft) -> float | None:
    """In USD, or None where the price or the number of tokens is unknown."""
    if draft.cost_usd is not None or not draft.input_tokens:
        return draft.cost_usd
    if prices := endpoint.prices:
        return (draft.input_tokens * prices[0] + draft.output_tokens * prices[1]) / 1e6
    if not endpoint.provider and endpoint.model == PROVIDERS["openai"].model and draft.model:
        # Nobody named a model, and llama.cpp answers to any name with the one that it has.
        endpoint = replace(endpoint, model=draft.model)
    listed = look_up(
        endpoint,
        input_tokens=draft.input_tokens,
        output_tokens=draft.output_tokens,
        cache_read_tokens=draft.cached_tokens,
        cache_write_tokens=draft.cache_write_tokens,
    )
    return float(listed.total_price) if listed else None


def look_up(endpoint: Endpoint, **tokens: int) -> "PriceCalculation | None":
    """The first call loads the tables, which is slow."""
    if endpoint.provider and not PROVIDERS[endpoint.provider].key_variable:
        return None  # the user's own server, whatever its model costs elsewhere
    from genai_prices import Usage, calc_price

    provider = {"gemini": "google"}.get(endpoint.provider, endpoint.provider)
    with suppress(LookupError, ValueError):
        return calc_price(Usage(**tokens), endpoint.model, provider_id=provider or None)
    return None
