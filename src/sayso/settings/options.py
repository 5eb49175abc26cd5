"""Every setting: its variable, its key in config.toml, and whether a folder may set it unasked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from sayso.protocol import EFFECTS, MODES, Json, Mode, Rule, UsageError
from sayso.providers import PROVIDERS
from sayso.settings import values
from sayso.settings.hooks import Hook, parse_hooks
from sayso.settings.profiles import API, PROVIDER, parse_profiles
from sayso.settings.rules import rule_list
from sayso.settings.schemas import parse_schema
from sayso.settings.server_lists import parse_server_lists
from sayso.settings.unused import Unused
from sayso.storage import workspace_state

T = TypeVar("T")


@dataclass(frozen=True)
class Option:
    """How one setting is read."""

    parse: values.Parser
    variable: str  # in the environment and .env
    key: str  # in config.toml
    harmless: Callable[[Any], bool]  # whether an untrusted folder may set this value


def always(value: object) -> bool:
    return True


def never(value: object) -> bool:
    return False


def option(
    default: T,
    parse: values.Parser,
    variable: str = "",
    key: str = "",
    harmless: Callable[[Any], bool] = never,
) -> T:
    metadata = {"option": Option(parse, variable, key, harmless)}
    return field(default_factory=lambda: default, metadata=metadata, repr=parse is not values.key)


@dataclass(frozen=True)
class SettingValue:
    """A value, and the flag, variable or file that gave it."""

    name: str
    value: Any
    source: str
    newly_read: bool = False  # from a place that the first release did not read: see `trust`


@dataclass(frozen=True)
class Settings:
    """Everything that is configured for one folder. `load_settings` makes it."""

    folder: Path  # where .env and .sayso/ were looked for
    workspace: Path
    state: Path
    config: Path  # the user's configuration folder
    trusted: bool = False  # whether all of the folder's own configuration is in force
    approved: bool = False  # the user said yes to it. A folder with nothing to trust needs that too
    fingerprint: str = ""  # of what trust would let in; empty when there is nothing
    digests: Mapping[Path, str] = field(default_factory=dict, repr=False)  # of its trusted files
    withheld_files: tuple[Path, ...] = ()  # would be used, if trusted
    applied: tuple[SettingValue, ...] = field(default=(), repr=False)  # the strongest first
    withheld: tuple[SettingValue, ...] = field(default=(), repr=False)  # would apply, if trusted
    # A child server is told the keys that were kept out of its environment, to redact them.
    keys_to_redact: Mapping[str, str] = field(default_factory=dict, repr=False)
    unused: tuple[Unused, ...] = field(default=(), repr=False)
    notices: tuple[str, ...] = ()  # for the user, those about `unused` included
    draft: Path | None = None  # in a draft's server: the folder that keeps the draft
    copy_of: Path | None = None  # and, if the draft is a copy, the real workspace

    # The model. A GGUF file is code to llama.cpp, so naming one takes trust.
    model: str = option("", values.text, "SAYSO_MODEL", "model", lambda v: "local:" not in v)
    phi3_url: str = option("", values.url, "PHI3_API_URL")
    phi3_model: str = option("", values.text, "PHI3_MODEL_NAME", harmless=always)
    profiles: Json | None = option(None, parse_profiles, key="profiles")
    provider: str = option("", PROVIDER, "SAYSO_PROVIDER", "provider", always)
    api: str = option("", API, "SAYSO_API", "api", always)
    tool_calls: str = option(
        "", values.one_of("native", "text", "guided"), "SAYSO_TOOL_CALLS", "tool_calls", always
    )
    reasoning_effort: str = option(
        "", values.text, "SAYSO_REASONING_EFFORT", "reasoning_effort", always
    )
    context_window: int | None = option(
        None, values.count, "SAYSO_CONTEXT_WINDOW", "context_window", always
    )
    stream: bool = option(True, values.switch, "AGENT_STREAM", "stream", always)
    summaries: bool = option(True, values.switch, "SAYSO_SUMMARIES", "summaries", lambda v: not v)
    language_servers: bool = option(
        True, values.switch, "SAYSO_LANGUAGE_SERVERS", "language_servers", lambda v: not v
    )
    first_token_seconds: float | None = option(
        None, values.amount, "SAYSO_FIRST_TOKEN_SECONDS", "first_token_seconds", always
    )
    stall_seconds: float | None = option(
        None, values.amount, "SAYSO_STALL_SECONDS", "stall_seconds", always
    )

    # Limits
    max_steps: int = option(200, values.count, "AGENT_MAX_STEPS", "max_steps", always)
    max_cost: float | None = option(None, values.amount, key="max_cost")
    check: str = option("", values.text, "SAYSO_CHECK", "check")

    # The tool server
    server_url: str = option("", values.url, "AGENT_SERVER_URL", "server_url")
    server_token: str = option("", values.key, "AGENT_SERVER_TOKEN")
    allowed_hosts: str = option("", values.text, "SAYSO_ALLOWED_HOSTS", "allowed_hosts")
    workspace_path: str = option("", values.text, "SAYSO_WORKSPACE")
    translate_url: str = option("", values.url, "LIBRETRANSLATE_URL")
    translate_key: str = option("", values.key, "LIBRETRANSLATE_API_KEY", harmless=always)
    geocoding_url: str = option(
        "https://geocoding-api.open-meteo.com", values.url, "OPEN_METEO_GEOCODING_URL"
    )
    forecast_url: str = option("https://api.open-meteo.com", values.url, "OPEN_METEO_FORECAST_URL")
    mcp_start_seconds: float = option(
        30.0, values.amount, "SAYSO_MCP_START_SECONDS", "mcp_start_seconds", always
    )
    mcp_call_seconds: float = option(
        600.0, values.amount, "SAYSO_MCP_CALL_SECONDS", "mcp_call_seconds", always
    )

    # Policy. Lists add up across the files; a folder may always make policy stricter.
    mode: Mode = option("ask", values.one_of(*MODES), "SAYSO_MODE", "mode", lambda v: v == "plan")
    max_mode: Mode = option("full", values.one_of(*MODES))
    deny: tuple[str, ...] = option((), rule_list, key="permissions.deny", harmless=always)
    ask: tuple[str, ...] = option((), rule_list, key="permissions.ask", harmless=always)
    allow: tuple[str, ...] = option((), rule_list, key="permissions.allow")
    secrets: tuple[str, ...] = option((), values.texts, key="secrets.hide", harmless=always)
    not_secrets: tuple[str, ...] = option((), values.texts, key="secrets.show")
    hooks: tuple[Hook, ...] = option((), parse_hooks, key="hooks", harmless=lambda v: not v)

    # The sandbox
    add_dirs: tuple[str, ...] = option((), values.texts, key="add_dirs")
    writable: tuple[str, ...] = option((), values.texts, key="sandbox.writable")
    pass_env: tuple[str, ...] = option((), values.variable_names, key="sandbox.env")

    quiet_keys: tuple[str, ...] = option((), values.texts, key="quiet_keys")

    # Only a settings.json sets these.
    confined_allow: tuple[str, ...] = option((), rule_list)  # they never leave the sandbox
    command_variables: Json | None = option(None, values.table)  # for sandboxed commands alone
    no_full_mode: bool = option(False, values.switch, harmless=always)
    hooks_off: bool = option(False, values.switch, harmless=always)
    shell_lines_off: bool = option(False, values.switch, harmless=bool)
    skill_overrides: Json | None = option(None, values.table, harmless=always)
    instructions_off: tuple[str, ...] = option((), values.texts)  # it could hide the user's own
    project_servers_off: tuple[str, ...] = option((), values.texts, harmless=always)
    denied_servers: tuple[Json, ...] = option((), values.tables, harmless=always)
    server_allowlists: tuple[tuple[Json, ...], ...] = option((), values.tables, harmless=always)

    # MCP servers for this run alone, by name, from --mcp-config or an editor.
    mcp_config: Json | None = option(None, parse_server_lists)

    drafts: str = option("overlay", values.one_of("overlay", "copy"), "SAYSO_DRAFTS", "drafts")

    # Only flags set these.
    system_prompt: str = option("", values.text)
    append_system_prompt: str = option("", values.text)
    tools: tuple[str, ...] | None = option(None, values.texts)  # None for all
    json_schema: Json | None = option(None, parse_schema)

    @property
    def workspace_state(self) -> Path:
        return workspace_state(self.state, self.copy_of or self.workspace)

    @property
    def project_folder(self) -> Path:
        """`folder`, as hooks and skills are to see it: in a draft that is a copy, the copy."""
        return self.workspace if self.folder == self.copy_of else self.folder

    @property
    def drafts_folder(self) -> Path:
        return self.workspace_state.resolve() / "drafts"

    @property
    def copies_folder(self) -> Path:
        """For the drafts that are copies. They lie apart, since a workspace's state is secret."""
        return self.state.resolve() / "copies"

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(
            Rule(effect, text, found.source)
            for effect in EFFECTS
            for found in self.applied
            if found.name == effect
            for text in found.value
        )

    @property
    def confined_rules(self) -> tuple[Rule, ...]:
        """The allow rules of a settings.json. Only the server's own count, so none is sent."""
        allowing = (found for found in self.applied if found.name == "confined_allow")
        return tuple(
            Rule("allow", text, found.source) for found in allowing for text in found.value
        )

    @property
    def secret_variables(self) -> frozenset[str]:
        """The variables that hold keys, which no child process may inherit."""
        named = (profile.get("key_variable") for profile in (self.profiles or {}).values())
        return frozenset([*SECRET_VARIABLES, *filter(None, named)])

    def source(self, name: str) -> str:
        """Where a setting came from, such as "OPENAI_API_KEY in .env"; empty for a default."""
        return next((found.source for found in self.applied if found.name == name), "")

    def is_from_flag(self, name: str) -> bool:
        return self.source(name).startswith("--")

    def given(self, name: str) -> str:
        """The value of one of PROVIDER_OPTIONS, such as "openai_url"; empty where it is not set."""
        return next((str(found.value) for found in self.applied if found.name == name), "")

    def is_withheld(self, name: str) -> bool:
        return any(found.name == name for found in self.withheld)

    def require_trusted(self, name: str) -> None:
        """Refuse to go on without an endpoint: skipping it would send its key elsewhere."""
        for found in self.withheld:
            if found.name == name:
                raise UsageError(
                    f"This folder sets {found.source}, and is not trusted. Read that setting, "
                    "then run `sayso trust`, or pass --trust for one run."
                )


# The variables of the provider table. They are not fields, so that a provider stays one row.
PROVIDER_OPTIONS = {
    f"{name}_{part}": Option(parse, variable, "", harmless)
    for name, provider in PROVIDERS.items()
    for part, variable, parse, harmless in (
        ("key", provider.key_variable, values.key, always),
        ("token", provider.token_variable, values.key, always),
        ("url", provider.url_variable, values.url, never),
        ("model", provider.model_variable, values.text, always),
    )
    if variable
}
_FIELDS = {entry.name: entry.metadata["option"] for entry in fields(Settings) if entry.metadata}
# Stored trust is a digest of names and values in this order.
OPTIONS: Mapping[str, Option] = {"model": _FIELDS["model"]} | PROVIDER_OPTIONS | _FIELDS
SECRET_VARIABLES = tuple(o.variable for o in OPTIONS.values() if o.parse is values.key)
SANDBOX_OPTIONS = ("add_dirs", "writable", "pass_env")  # a child server is told these
MODEL_KEYS = tuple(name for name, o in PROVIDER_OPTIONS.items() if o.parse is values.key)
