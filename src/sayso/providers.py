"""The one table of model providers. A provider that speaks a known API is one row here.

Both processes read it: the agent to reach a model, and the server to know which variables are keys.
"""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

ApiName = Literal["chat", "responses", "messages", "ollama"]  # each is a file in models/apis/
PUBLIC_APIS = ("responses", "chat", "messages")  # those that a setting may name
SHORT_ID = r"[A-Za-z0-9]{9}"


@dataclass(frozen=True)
class Dialect:
    """The API that a server speaks, and how it departs from that API's documentation."""

    api: ApiName = "chat"
    tools: bool = True  # without them, calls are written as text
    images: bool = True
    usage_option: bool = True  # takes `stream_options`
    alternating: bool = False  # no user message may follow another, or a tool's result
    call_id: str = r"[A-Za-z0-9_-]{1,40}"  # the ids that it takes from other models
    signed_calls: bool = False  # wants a thought signature on calls
    reasoning_required: bool = False  # wants `reasoning_content` on every assistant message
    output_limit: str = "max_tokens"  # the name of that field
    nested_effort: bool = False  # takes `reasoning.effort` in place of `reasoning_effort`
    cache_key: bool = False  # takes `prompt_cache_key`
    cache_marks: bool = False  # takes `cache_control`, without which Claude caches nothing
    thinking_parts: bool = False  # takes its thinking back as parts of `content`

    # These are only ever learnt from a server's replies.
    reasoning: bool = True  # takes its own reasoning back
    unopened_thinking: bool = False  # begins a reply in thought, with no <think>
    thinking_type: Literal["", "adaptive", "enabled"] = ""  # where the model's name misleads
    max_output_tokens: int = 0
    patches: bool = True  # takes the built-in apply_patch tool, if its model does
    refused_fields: frozenset[str] = frozenset()  # of a request
    refused_content: frozenset[str] = frozenset()  # the fingerprints of images and of reasoning
    simplified_tools: frozenset[str] = frozenset()  # whose schemas it refused
    dropped_tools: frozenset[str] = frozenset()  # and refused again, once simplified


@dataclass(frozen=True)
class Provider:
    """A service or a local server, and the built-in profile of the same name."""

    title: str
    base_url: str
    model: str = ""  # the default
    key_variable: str = ""  # empty for a server that the user runs
    token_variable: str = ""  # a bearer token, which is used in place of the key
    url_variable: str = ""
    url_path: str = ""  # what the address in that variable leaves out
    domain: str = ""  # under which each customer or region has a host
    family: str = ""  # how the names of its own models begin
    model_variable: str = ""
    dialect: Dialect = Dialect()
    price_name: str = ""  # in genai-prices' table, if not the row's name
    trace_name: str = "openai"  # OpenTelemetry's `gen_ai.provider.name`

    @property
    def is_hosted(self) -> bool:
        return bool(self.key_variable)


# With no model named, the first row whose key or address is set is used.
PROVIDERS = {
    "openai": Provider(
        "OpenAI",
        "https://api.openai.com/v1",
        "gpt-6.2-sol",
        "OPENAI_API_KEY",
        url_variable="OPENAI_BASE_URL",
        model_variable="OPENAI_MODEL",
        domain=".api.openai.com",
        dialect=Dialect("responses", output_limit="max_completion_tokens", cache_key=True),
    ),
    "openrouter": Provider(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "anthropic/claude-haiku-4.5",
        "OPENROUTER_API_KEY",
        url_variable="OPENROUTER_BASE_URL",
        model_variable="CLAUDE_CODE_MODEL",
        dialect=Dialect(nested_effort=True, cache_marks=True),
        trace_name="openrouter",
    ),
    "gemini": Provider(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-flash-latest",
        "GEMINI_API_KEY",
        dialect=Dialect(signed_calls=True),
        family="gemini-",
        price_name="google",
        trace_name="gcp.gemini",
    ),
    "deepseek": Provider(
        "DeepSeek",
        "https://api.deepseek.com",
        "deepseek-v4-flash",
        "DEEPSEEK_API_KEY",
        dialect=Dialect(images=False, reasoning_required=True),
        trace_name="deepseek",
    ),
    "mistral": Provider(
        "Mistral",
        "https://api.mistral.ai/v1",
        "mistral-medium-latest",
        "MISTRAL_API_KEY",
        dialect=Dialect(
            usage_option=False,
            alternating=True,
            call_id=SHORT_ID,
            cache_key=True,
            thinking_parts=True,
        ),
        trace_name="mistral_ai",
    ),
    "anthropic": Provider(
        "Anthropic",
        "https://api.anthropic.com/v1",
        "claude-sonnet-5-6",
        "ANTHROPIC_API_KEY",
        token_variable="ANTHROPIC_AUTH_TOKEN",
        url_variable="ANTHROPIC_BASE_URL",
        url_path="/v1",
        model_variable="ANTHROPIC_MODEL",
        family="claude-",
        dialect=Dialect("messages"),
        trace_name="anthropic",
    ),
    "groq": Provider(
        "Groq",
        "https://api.groq.com/openai/v1",
        "openai/gpt-oss-120b",
        "GROQ_API_KEY",
        trace_name="groq",
    ),
    "xai": Provider(
        "xAI",
        "https://api.x.ai/v1",
        "grok-4.7",
        "XAI_API_KEY",
        family="grok-",
        price_name="x-ai",
        trace_name="x_ai",
    ),
    "azure": Provider(
        "Azure OpenAI",
        "",
        "gpt-6.2-sol",
        "AZURE_OPENAI_API_KEY",
        url_variable="AZURE_OPENAI_ENDPOINT",
        url_path="/openai/v1",
        model_variable="AZURE_OPENAI_DEPLOYMENT",
        domain=".openai.azure.com",
        dialect=Dialect("responses", output_limit="max_completion_tokens"),
        trace_name="azure.ai.openai",
    ),
    "ollama": Provider("Ollama", "http://127.0.0.1:11434/v1"),
    "vllm": Provider("vLLM", "http://127.0.0.1:8000/v1"),
    "llamacpp": Provider("llama.cpp", "http://127.0.0.1:8080/v1", "default"),
    "lmstudio": Provider("LM Studio", "http://127.0.0.1:1234/v1"),
}
COMPATIBLE = Provider("", "")  # any other server


def provider_named(name: str) -> Provider:
    """The row for an endpoint's or a reply's `provider`, which is empty for any other server."""
    return PROVIDERS.get(name, COMPATIBLE)


def provider_at(base_url: str) -> str:
    """Whose address this is. Of the ports of local servers, only Ollama's is its own."""
    where = urlsplit(base_url)
    for name, provider in PROVIDERS.items():
        if provider.is_hosted and urlsplit(provider.base_url).hostname == where.hostname:
            return name
        if provider.domain and (where.hostname or "").endswith(provider.domain):
            return name
    return "ollama" if where.port == 11434 else ""
