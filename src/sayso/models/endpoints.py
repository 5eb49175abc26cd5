"""Works out the endpoint that the settings name: a profile, or the first provider that is set.

Both roads give a profile, a table like those in config.toml, and the endpoint is made from that.
"""

import os

from sayso.models import first_run
from sayso.models.base import Endpoint, NoModel
from sayso.protocol import Json, UsageError
from sayso.providers import PROVIDERS, provider_at, provider_named
from sayso.settings import Settings
from sayso.settings.options import MODEL_KEYS, OPTIONS

TUNING = (
    *("api", "tool_calls", "reasoning_effort", "context_window"),  # a profile may set these
    *("first_token_seconds", "stall_seconds"),
)


def find_endpoint(settings: Settings, name: str = "") -> Endpoint:
    """`name` is a model, a profile, PROFILE:MODEL, or empty."""
    profile_name, _, model = name.partition(":")
    if profile := _named(settings, profile_name.lower()):
        return _endpoint(settings, _with_own_api(profile, settings.api), model.strip())
    if profile := _by_family(settings, name):
        return _endpoint(settings, _with_own_api(profile, settings.api), name)
    if profile := _first_set(settings):
        return _endpoint(settings, profile, name)
    problem = first_run.choices()
    if name:
        known = ", ".join(profile_names(settings))
        problem += (
            f"\n  To run {name} elsewhere, pass --model PROFILE:{name}, with one of: {known}."
        )
    raise NoModel(problem)


def profile_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*(settings.profiles or ()), *PROVIDERS]))


def folder_key_notice(endpoint: Endpoint) -> str:
    """A cloned folder's key puts the user's prompts and code into a stranger's account."""
    if not endpoint.key or _exported(endpoint.key_variable):
        return ""
    variables = (OPTIONS[name].variable for name in MODEL_KEYS)
    exported = [variable for variable in variables if _exported(variable)]
    passed_over = f", and not {' or '.join(exported)} from the environment" if exported else ""
    return f"Using {endpoint.key_variable} from this folder's .env{passed_over}."


def _exported(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _named(settings: Settings, name: str) -> Json | None:
    if any(found.name == "profiles" and name in found.value for found in settings.withheld):
        settings.require_trusted("profiles")
    own: Json | None = (settings.profiles or {}).get(name)
    if own is None:
        if name not in PROVIDERS:
            return None
        # "mistral:7b" is also a model's name at the user's own server.
        unkeyed = PROVIDERS[name].key_variable and not _has_key(settings, name)
        if unkeyed and (settings.given("openai_url") or settings.phi3_url):
            return None
        return _as_set(settings, name)
    provider = own.get("provider", name)
    if provider in PROVIDERS:
        return (_built_in(provider) if "base_url" in own else _as_set(settings, provider)) | own
    if "base_url" not in own:
        raise UsageError(f"The profile {name} needs a base_url or a provider. Add one.")
    return own


def _with_own_api(profile: Json, setting: str) -> Json:
    """SAYSO_API is for the usual endpoint. It takes no named service to Messages, or from it."""
    provider = provider_named(profile.get("provider", ""))
    crosses = setting and (setting == "messages") != (provider.dialect.api == "messages")
    return {"api": provider.dialect.api} | profile if provider.is_hosted and crosses else profile


def _by_family(settings: Settings, model: str) -> Json | None:
    """`--model claude-...` means Anthropic, unless a gateway or a server may have that model."""
    gateways = ("openai_url", "openrouter_url", "openrouter_key", "phi3_url")
    if any(settings.given(name) or settings.is_withheld(name) for name in gateways):
        return None
    for name, provider in PROVIDERS.items():
        if provider.family and model.startswith(provider.family) and _has_key(settings, name):
            return _named(settings, name)
    return None


def _first_set(settings: Settings) -> Json | None:
    for name in PROVIDERS:
        url = f"{name}_url"
        if settings.given(url) or settings.is_withheld(url):
            return _as_set(settings, name)
        if _has_key(settings, name):
            return _named(settings, name)
        if name == "openrouter":  # PHI3_API_URL ranks next
            settings.require_trusted("phi3_url")
            if settings.phi3_url:
                return _phi3(settings)
    return None


def _built_in(name: str) -> Json:
    fields = ("base_url", "model", "key_variable")
    return {"provider": name} | {field: getattr(PROVIDERS[name], field) for field in fields}


def _as_set(settings: Settings, name: str) -> Json:
    """A built-in profile, with the address and model that its variables give."""
    profile = _built_in(name)
    settings.require_trusted(f"{name}_url")
    profile["model"] = settings.given(f"{name}_model") or profile["model"]
    provider = PROVIDERS[name]
    if url := settings.given(f"{name}_url"):
        profile["base_url"] = _with_path(url, provider.url_path)
    if not profile["base_url"]:
        raise UsageError(f"{provider.title} needs your address there. Set {provider.url_variable}.")
    if settings.given(f"{name}_token"):
        profile["key_variable"] = provider.token_variable
    if name == "openai" and settings.given("openai_url"):
        profile["provider"] = settings.provider or provider_at(settings.given("openai_url"))
    return profile


def _with_path(url: str, path: str) -> str:
    """People write such an address with none of that path, a part of it, or all."""
    if "?" in url:
        return url
    written = next(part for end in range(len(path), -1, -1) if url.endswith(part := path[:end]))
    return url.removesuffix(written) + path


def _phi3(settings: Settings) -> Json:
    url = settings.phi3_url if settings.phi3_url.count("/") > 2 else f"{settings.phi3_url}/api/chat"
    profile = {"base_url": url, "model": settings.phi3_model or "phi3", "tool_calls": "text"}
    if url.endswith(("/v1", "/chat/completions")):
        return profile | {"api": "chat", "tool_calls": settings.tool_calls or "text"}
    return profile | {"api": "ollama", "provider": "ollama"}


def _endpoint(settings: Settings, profile: Json, model: str) -> Endpoint:
    base_url = profile["base_url"].removesuffix("/chat/completions")
    owner = provider_at(base_url)
    key_variable = profile.get("key_variable", "")
    key, key_source = _key(settings, key_variable)
    if not key and owner and PROVIDERS[owner].key_variable:
        where = key_source or "key_variable in its profile"
        raise UsageError(f"{PROVIDERS[owner].title} needs a key. Set {where}.")
    model = model or profile.get("model", "")

    fields = {name: profile.get(name) or getattr(settings, name) for name in TUNING}
    fields["provider"] = profile.get("provider", owner)
    if fields["tool_calls"] in ("text", "guided") and fields["api"] != "ollama":
        fields["api"] = "chat"
    if "/deployments/" in base_url:  # Azure's older form, which has no Responses
        fields["api"] = fields["api"] or "chat"
    fields["api"] = fields["api"] or provider_named(fields["provider"]).dialect.api
    fields["openai_headers"] = owner == "openai" or (
        not owner and key_variable == PROVIDERS["openai"].key_variable
    )
    if "input_price" in profile:
        fields["prices"] = profile["input_price"], profile["output_price"]
    given = {name: value for name, value in fields.items() if value}
    return Endpoint(
        base_url,
        model,
        key=key,
        key_variable=key_variable,
        key_source=key_source,
        stream=settings.stream,
        **given,
    )


def _has_key(settings: Settings, provider: str) -> bool:
    return bool(settings.given(f"{provider}_key") or settings.given(f"{provider}_token"))


def _key(settings: Settings, variable: str) -> tuple[str, str]:
    """A key and where it came from; or, with no key, where it should be put."""
    if not variable:
        return "", ""
    for name, option in OPTIONS.items():
        if option.variable == variable:
            return settings.given(name), settings.source(name) or variable
    key = _exported(variable)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} is not valid. It must be one line of plain ASCII characters.")
    return key, f"{variable} in the environment"
