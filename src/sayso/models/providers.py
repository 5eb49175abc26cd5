"""The providers that sayso knows, and how each departs from plain Chat Completions."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from sayso.protocol import Json


@dataclass(frozen=True)
class Dialect:
    tools: bool = True  # without them, calls are written as text
    images: bool = True
    usage_option: bool = True  # takes `stream_options`
    alternating: bool = False  # no user message may follow another, or a tool's result
    call_id: str = r"[A-Za-z0-9_-]{1,40}"  # the ids that it takes from other models
    signed_calls: bool = False  # wants a thought signature on calls
    reasoning_required: bool = False  # wants `reasoning_content` on every assistant message
    output_limit: str = "max_tokens"


@dataclass(frozen=True)
class Provider:
    title: str
    base_url: str
    model: str = ""
    key_variable: str = ""  # empty for a server that the user runs
    dialect: Dialect = field(default_factory=Dialect)


SHORT_ID = r"[A-Za-z0-9]{9}"
# fmt: off
PROVIDERS = {
    "openai": Provider(
        "OpenAI", "https://api.openai.com/v1", "gpt-6.2-sol", "OPENAI_API_KEY",
        Dialect(output_limit="max_completion_tokens")),
    "openrouter": Provider(
        "OpenRouter", "https://openrouter.ai/api/v1", "anthropic/claude-haiku-4.5",
        "OPENROUTER_API_KEY"),
    "gemini": Provider(
        "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-flash-latest", "GEMINI_API_KEY", Dialect(signed_calls=True)),
    "deepseek": Provider(
        "DeepSeek", "https://api.deepseek.com", "deepseek-v4-flash", "DEEPSEEK_API_KEY",
        Dialect(images=False, reasoning_required=True)),
    "mistral": Provider(
        "Mistral", "https://api.mistral.ai/v1", "mistral-medium-latest", "MISTRAL_API_KEY",
        Dialect(usage_option=False, alternating=True, call_id=SHORT_ID)),
    "ollama": Provider("Ollama", "http://127.0.0.1:11434/v1"),
    "vllm": Provider("vLLM", "http://127.0.0.1:8000/v1"),
    "llamacpp": Provider("llama.cpp", "http://127.0.0.1:8080/v1", "default"),
}
# fmt: on


def provider_at(base_url: str) -> str:
    """Whose address this is. Of the ports of local servers, only Ollama's is its own."""
    where = urlsplit(base_url)
    for name, provider in PROVIDERS.items():
        if provider.key_variable and urlsplit(provider.base_url).hostname == where.hostname:
            return name
    return "ollama" if where.port == 11434 else ""


def dialect_of(provider: str) -> Dialect:
    return PROVIDERS[provider].dialect if provider else Dialect()


class Remedy(NamedTuple):
    """A complaint that a server makes, and the change of dialect that answers it."""

    complaint: str
    change: Json
    notice: str = ""


def _refuses(subject: str) -> str:
    words = (
        r"support|requires|enabled|disabled|unrecognized|unknown|unexpected|extra"
        r"|invalid param|not (allowed|permitted|available|a multimodal)|(cannot|can't) (use|handle)"
    )
    return rf"^(?=.*({subject}))(?=.*({words}))"


# A proxy hides the provider, and a local server's rules are those of its model's chat template.
REMEDIES = (
    Remedy(r"thought.signature", {"signed_calls": True}),
    Remedy(r"reasoning_content.*(missing|passed back)|missing.*reasoning_content",
           {"reasoning_required": True}),
    Remedy(r"tool call id.*\b9\b", {"call_id": SHORT_ID}),
    Remedy(r"must alternate|role 'user' after role 'tool'", {"alternating": True}),
    Remedy(r"stream_options", {"usage_option": False}),
    Remedy(r"use 'max_completion_tokens'", {"output_limit": "max_completion_tokens"}),
    Remedy(_refuses(r"image|multimodal|\bvision"), {"images": False},
           "This model takes no images, so it gets a note in place of each."),
    Remedy(_refuses(r"\btools\b(?!\[|\.\d)|tool[ _](use|choice|calling)|function.calling"),
           {"tools": False},
           "This endpoint rejects `tools`, so the model will write its calls as text."),
)  # fmt: skip


def remedies_for(complaint: str) -> list[Remedy]:
    """More than one can seem to fit, since some servers quote the request."""
    return [r for r in REMEDIES if re.search(r.complaint, complaint, re.IGNORECASE | re.DOTALL)]
