"""Picks the model that the settings name."""

from sayso.models.apis.chat import ChatModel
from sayso.models.apis.ollama import OllamaModel
from sayso.models.apis.remote import RemoteModel
from sayso.models.apis.responses import ResponsesModel
from sayso.models.base import Endpoint, Model
from sayso.models.endpoints import find_endpoint, folder_key_notice
from sayso.providers import PROVIDERS, ApiName
from sayso.settings import Settings

APIS: dict[ApiName, type[RemoteModel]] = {
    "responses": ResponsesModel,
    "chat": ChatModel,
    "ollama": OllamaModel,
}


def choose_model(settings: Settings, name: str | None = None) -> Model:
    """Quick: it connects to nothing, and imports nothing heavy."""
    name = (name or settings.model).strip()
    kind, _, spec = name.partition(":")
    if kind.lower() == "local":
        from sayso.models.embedded.model import EmbeddedModel

        return EmbeddedModel(spec, settings.context_window)

    endpoint = find_endpoint(settings, name)
    model: Model
    if endpoint.tool_calls == "guided":
        from sayso.models.guided.model import GuidedModel

        model = GuidedModel(endpoint)
    else:
        model = APIS[endpoint.api](endpoint)
    model.description = _describe(endpoint)
    model.notice = folder_key_notice(endpoint)
    return model


def _describe(endpoint: Endpoint) -> str:
    place = endpoint.host
    if endpoint.provider:
        place = f"{PROVIDERS[endpoint.provider].title} ({place})"
    key = f"key from {endpoint.key_source}" if endpoint.key else "no key"
    return f"{endpoint.model} at {place}, {key}"
