"""Asks a server that the user runs about itself."""

from urllib.parse import quote

from sayso.models.listing import window_in_list
from sayso.models.wire.transport import Transport

SMALL_WINDOW = 8192  # below this, the prompt and the tools leave little room
OLLAMA_FIX = "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or more."


async def served_window(transport: Transport) -> int | None:
    """Often far less than the model could take."""
    for provider, ask in WINDOW_PROBES.items():
        if transport.endpoint.provider in ("", provider) and (window := await ask(transport)):
            return window
    return None


async def llamacpp_drops_tools(transport: Transport) -> bool:
    """With a chat template that has no place for tools, it leaves them out and says nothing."""
    match await _llamacpp_properties(transport):
        case {"chat_template_caps": {"supports_tools": False}}:
            return True
    return False


async def _llamacpp_properties(transport: Transport) -> object:
    model = quote(transport.endpoint.model, errors="replace")  # which a router asks for
    return await transport.get(f"../props?model={model}")


async def llamacpp_window(transport: Transport) -> int | None:
    match await _llamacpp_properties(transport):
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


async def lmstudio_window(transport: Transport) -> int | None:
    """As the model is loaded, which by default is a small part of what it could take."""
    match await transport.get("../api/v0/models"):
        case {"data": list(models)}:
            return _window_among(models, "id", (transport.endpoint.model,), "loaded_context_length")
    return None


def _window_among(models: list[object], key: str, names: tuple[str, ...], field: str) -> int | None:
    found = (m.get(field) for m in models if isinstance(m, dict) and m.get(key) in names)
    return next((window for window in found if isinstance(window, int) and window > 0), None)


WINDOW_PROBES = {
    "llamacpp": llamacpp_window,
    "ollama": ollama_window,
    "vllm": window_in_list,
    "lmstudio": lmstudio_window,
}
