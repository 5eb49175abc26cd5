"""The models that an endpoint says it has."""

import asyncio

from sayso.models import prices
from sayso.models.base import Endpoint, ListedModel, ModelError
from sayso.models.wire.transport import Transport
from sayso.protocol import Json

LIST_SECONDS = 20
# Each kind of server has its own name for it.
WINDOW_FIELDS = (
    *("max_model_len", "max_input_tokens", "context_length"),
    *("context_window", "max_context_length"),
)


async def list_models(transport: Transport) -> list[ListedModel]:
    """With what the price table knows where the endpoint says nothing. A failure raises."""
    try:
        async with asyncio.timeout(LIST_SECONDS):
            listed = _models_in(await transport.fetch(_address(transport)))
    except TimeoutError:
        raise ModelError(f"{transport.endpoint.host} did not list its models in time.") from None
    known = (_with_known_facts(model, transport.endpoint) for model in listed)
    return await asyncio.to_thread(sorted, known, key=lambda model: model.name)


def _with_known_facts(model: ListedModel, endpoint: Endpoint) -> ListedModel:
    own_prices = endpoint.prices if model.name == endpoint.model else None
    return model._replace(
        window=model.window or prices.listed_window(endpoint.provider, model.name),
        prices=own_prices or model.prices or prices.listed_prices(endpoint.provider, model.name),
    )


async def window_in_list(transport: Transport) -> int | None:
    listed = _models_in(await transport.get(_address(transport)))
    return next((model.window for model in listed if model.name == transport.endpoint.model), None)


def _address(transport: Transport) -> str:
    addresses = {"messages": "models?limit=1000", "ollama": "../tags"}
    return addresses.get(transport.endpoint.api, "models")


def _models_in(page: object) -> list[ListedModel]:
    match page:
        case {"data": list(entries)} | {"models": list(entries)} | list(entries):
            models = (_model(entry) for entry in entries if isinstance(entry, dict))
            return [model for model in models if model.name]
    return []


def _model(entry: Json) -> ListedModel:
    name = str(entry.get("id") or entry.get("name") or "").removeprefix("models/")  # Gemini
    windows = (entry.get(field) for field in WINDOW_FIELDS)
    window = next((found for found in windows if isinstance(found, int) and found > 0), None)
    retires = str(entry.get("shutdown_date") or entry.get("retires_at") or "")[:10]
    return ListedModel(name, window, _prices(entry), retires)


def _prices(entry: Json) -> tuple[float, float] | None:
    """OpenRouter's, which are for one token, and negative where they vary."""
    try:
        prompt, completion = (float(entry["pricing"][part]) for part in ("prompt", "completion"))
    except (LookupError, TypeError, ValueError):
        return None
    return (prompt * 1e6, completion * 1e6) if min(prompt, completion) >= 0 else None
