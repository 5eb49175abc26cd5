"""Works out the endpoint that the settings name: a profile, or the first provider that is set."""

import os
from dataclasses import replace

from sayso.models.base import Endpoint, NoModel
from sayso.models.dialects import PROVIDERS, provider_at
from sayso.protocol import Json, UsageError
from sayso.settings import Settings
from sayso.settings.options import OPTIONS

SHARED = ("api", "tool_calls", "reasoning_effort", "context_window")  # a profile may set its own
LIMITS = ("first_token_seconds", "stall_seconds")


def find_endpoint(settings: Settings, name: str = "") -> Endpoint:
    """`name` is a model, a profile, PROFILE:MODEL, or empty."""
    profile_name, _, model = name.partition(":")
    if profile := _named(settings, profile_name.lower()):
        return _endpoint(settings, profile, model.strip())
    if profile := _from_variables(settings):
        return _endpoint(settings, profile, name)
    if name:
        known = ", ".join(dict.fromkeys([*(settings.profiles or ()), *PROVIDERS]))
        raise NoModel(
            f"Nothing is configured to run {name}. Set OPENAI_API_KEY, pass --model local, "
            f"or pass --model PROFILE:{name} with one of: {known}."
        )
    raise NoModel("No model is configured. Set OPENAI_API_KEY, or pass --model local.")


def _named(settings: Settings, name: str) -> Json | None:
    if any(found.name == "profiles" and name in found.value for found in settings.withheld):
        settings.require_trusted("profiles")
    profile = (settings.profiles or {}).get(name)
    if profile is None:
        if name not in PROVIDERS:
            return None
        variable = PROVIDERS[name].key_variable
        if (
            variable
            and not _key(settings, variable)[0]
            and (settings.openai_url or settings.phi3_url)
        ):
            return None  # "mistral:7b" is also a model's name at a local server
    defaults = _built_in(settings, (profile or {}).get("provider", name))
    if "base_url" not in (profile := defaults | (profile or {})):
        raise UsageError(f"The profile {name} needs a base_url or a provider. Add one.")
    return profile


def _built_in(settings: Settings, name: str) -> Json:
    if not (provider := PROVIDERS.get(name)):
        return {}
    profile = {"provider": name} | {
        field: getattr(provider, field) for field in ("base_url", "model", "key_variable")
    }
    if name in ("openai", "openrouter"):
        settings.require_trusted(f"{name}_url")  # their key goes only where their URL points
        profile["model"] = getattr(settings, f"{name}_model") or provider.model
        if url := getattr(settings, f"{name}_url"):
            guessed = settings.provider or provider_at(url) if name == "openai" else name
            profile |= {"base_url": url, "provider": guessed}
    return profile


def _from_variables(settings: Settings) -> Json | None:
    for name in ("openai", "openrouter"):
        url = f"{name}_url"
        if getattr(settings, f"{name}_key") or getattr(settings, url) or settings.is_withheld(url):
            return _built_in(settings, name)
    settings.require_trusted("phi3_url")
    if url := settings.phi3_url:
        url = url if url.count("/") > 2 else f"{url}/api/chat"
        profile = {
            "model": settings.phi3_model or "phi3",
            "tool_calls": settings.tool_calls or "text",
        }
        if url.endswith(("/v1", "/chat/completions")):
            return profile | {"base_url": url, "api": "chat"}
        return profile | {
            "base_url": url,
            "api": "ollama",
            "provider": "ollama",
            "tool_calls": "text",
        }
    keyed = (
        n for n, p in PROVIDERS.items() if p.key_variable and _key(settings, p.key_variable)[0]
    )
    return _built_in(settings, next(keyed, "")) or None


def _endpoint(settings: Settings, profile: Json, model: str) -> Endpoint:
    base_url = profile["base_url"].removesuffix("/chat/completions")
    hosted = provider_at(base_url)
    provider = profile.get("provider", hosted)
    key, key_source = _key(settings, profile.get("key_variable", ""))
    if not key and hosted and PROVIDERS[hosted].key_variable:
        variable = key_source or "a key_variable in its profile"
        raise UsageError(f"{PROVIDERS[hosted].title} needs a key. Set {variable}.")
    if not (model := model or profile.get("model", "")):
        raise UsageError("Name the model: pass --model PROFILE:MODEL, or set it in the profile.")
    chosen = {name: profile.get(name) or getattr(settings, name) for name in SHARED}
    chosen |= {name: getattr(settings, name) for name in LIMITS}
    if provider == "openai" and chosen["tool_calls"] in ("", "native"):
        chosen["api"] = chosen["api"] or "responses"
    endpoint = Endpoint(
        base_url,
        model,
        provider=provider,
        key=key,
        key_source=key_source,
        stream=settings.stream,
        prices=(profile["input_price"], profile["output_price"])
        if "input_price" in profile
        else None,
    )
    return replace(endpoint, **{name: value for name, value in chosen.items() if value})


def _key(settings: Settings, variable: str) -> tuple[str, str]:
    """A key and where it came from; or, with no key, where it should be put."""
    for name, option in OPTIONS.items():
        if variable and option.variable == variable:
            return str(getattr(settings, name)), settings.source(name) or variable
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} is not valid. It must be one line of plain ASCII characters.")
    return key, variable and f"{variable} in the environment"
