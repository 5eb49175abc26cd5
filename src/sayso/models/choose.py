"""Picks the model that the settings name."""

from typing import cast

from sayso.models.base import CallStyle, Endpoint, Model
from sayso.models.endpoints import find_endpoint, folder_key_notice
from sayso.models.remote import RemoteModel
from sayso.protocol import UsageError
from sayso.providers import PROVIDERS
from sayso.settings import Settings


def choose_model(settings: Settings, name: str | None = None, must_be_named: bool = True) -> Model:
    """Quick: it connects to nothing, and imports nothing heavy.

    A server with no default model needs one named, unless it is only asked for its list.
    """
    model = _model_named(settings, (name or settings.model).strip(), must_be_named)
    model.choice = name or (settings.model if settings.is_from_flag("model") else "")
    return model


def _model_named(settings: Settings, name: str, must_be_named: bool) -> Model:
    kind, _, spec = name.partition(":")
    if kind.lower() == "local":
        from sayso.models.embedded.model import EmbeddedModel

        return EmbeddedModel(
            spec, settings.context_window, cast(CallStyle, settings.tool_calls) or None
        )

    endpoint = find_endpoint(settings, name)
    if must_be_named and not endpoint.model:
        raise UsageError(
            f"Name the model: pass --model {name or 'PROFILE'}:MODEL, or set it in the profile. "
            f"`sayso models --model {name or 'PROFILE'}` lists them."
        )
    model: Model
    if endpoint.tool_calls == "guided":
        from sayso.models.guided.model import GuidedModel

        model = GuidedModel(endpoint)
    else:
        model = RemoteModel(endpoint)
    model.description = _describe(endpoint)
    model.notice = folder_key_notice(endpoint)
    return model


def _describe(endpoint: Endpoint) -> str:
    place = endpoint.host
    if endpoint.provider:
        place = f"{PROVIDERS[endpoint.provider].title} ({place})"
    key = f"key from {endpoint.key_source}" if endpoint.key else "no key"
    return f"{endpoint.model} at {place}, {key}"
