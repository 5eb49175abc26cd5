"""Finds out how many tokens a model's window holds."""

import asyncio
from urllib.parse import quote

from sayso.models.prices import look_up
from sayso.models.transport import Transport

SMALL_WINDOW = 8192  # below this, the prompt and the tools leave little room
OLLAMA_FIX = "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or more."


async def find_window(transport: Transport) -> int | None:
    """A server's own word comes first: it often runs a model with less than the model can take."""
    endpoint = transport.endpoint
    for provider, ask in ASKERS.items():
        if endpoint.provider in ("", provider) and (window := await ask(transport)):
            return window
    listed = await asyncio.to_thread(look_up, endpoint)
    return listed.model.context_window if listed else None


async def llamacpp_window(transport: Transport) -> int | None:
    model = quote(transport.endpoint.model, errors="replace")  # which a router asks for
    match await transport.get(f"../props?model={model}"):
        case {"default_generation_settings": {"n_ctx": int(window)}}:
            return window
    return None


async def ollama_window(transport: Transport) -> int | None:
    """Known only while the model is loaded."""
    name = transport.endpoint.model
    where = "../ps" if transport.endpoint.api == "ollama" else "../api/ps"
    match await transport.get(where):
        case {"models": list(models)}:
            return _window_among(models, "name", (name, f"{name}:latest"), "context_length")
    return None


async def vllm_window(transport: Transport) -> int | None:
    match await transport.get("models"):
        case {"data": list(models)}:
            return _window_among(models, "id", (transport.endpoint.model,), "max_model_len")
    return None


def _window_among(models: list[object], key: str, names: tuple[str, ...], field: str) -> int | None:
    found = (m.get(field) for m in models if isinstance(m, dict) and m.get(key) in names)
    return next((window for window in found if isinstance(window, int) and window > 0), None)


ASKERS = {"llamacpp": llamacpp_window, "ollama": ollama_window, "vllm": vllm_window}
