"""The user's MCP servers: where they are listed, and what an entry may say."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from sayso.protocol import Json, UsageError
from sayso.settings import values
from sayso.settings.options import Settings

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
FORM = '{"command": "...", "args": [...], "env": {...}} or {"url": "...", "headers": {...}}'
COMMON_KEYS = ("type", "description", "disabled", "enabled", "disabledTools", "excludeTools")
COMMAND_KEYS = ("command", "args", "env", "cwd")
URL_KEYS = ("url", "headers", "oauth")
OAUTH_KEYS = ("clientId", "clientSecret", "callbackPort")


@dataclass(frozen=True)
class ServerEntry:
    """How to reach one server: a command to run, or a URL."""

    transport: str  # stdio, http or sse
    target: str  # the command, or the URL
    args: list[str] = field(default_factory=list)
    env_or_headers: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    oauth: dict[str, str] = field(default_factory=dict, repr=False)  # by OAUTH_KEYS
    hidden_tools: tuple[str, ...] = ()
    unused_keys: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, fields: object) -> Self:
        if not isinstance(fields, dict):
            raise UsageError(f"An entry must be {FORM}.")
        transport = _transport_of(fields)
        keys: tuple[str, ...]
        if transport == "stdio":
            target, pairs, keys = fields.get("command"), fields.get("env") or {}, COMMAND_KEYS
        else:
            target, pairs, keys = fields.get("url"), fields.get("headers") or {}, URL_KEYS
        args, oauth = fields.get("args") or [], fields.get("oauth") or {}
        has_target = isinstance(target, str) and target.strip()
        has_tables = isinstance(pairs, dict) and isinstance(oauth, dict)
        if not (has_target and has_tables and isinstance(args, list)):
            raise UsageError(f"An entry must be {FORM}.")
        try:
            hidden = [
                values.texts(fields.get(key) or []) for key in ("disabledTools", "excludeTools")
            ]
        except ValueError as expected:
            raise UsageError(f"The tools that it turns off must be {expected}.") from None
        unused = [key for key in fields if key not in (*COMMON_KEYS, *keys)]
        unused += [f"oauth.{key}" for key in oauth if key not in OAUTH_KEYS]
        return cls(
            transport,
            str(target).strip(),
            [_text(argument) for argument in args],
            {name: _text(value) for name, value in pairs.items()},
            cwd=_text(fields.get("cwd") or ""),
            oauth={key: _text(value) for key, value in oauth.items()},
            hidden_tools=hidden[0] + hidden[1],
            unused_keys=tuple(unused),
        )

    def expanded(self, settings: Settings) -> Self:
        """With `${NAME}` and `${NAME:-default}` filled in. sayso's own keys are never lent."""

        def value_of(found: re.Match[str]) -> str:
            name, default = found.groups()
            is_ours = name in settings.secret_variables
            value = None if is_ours else os.environ.get(name)
            if value is None and default is None:
                why = "sayso keeps to itself. Use another name" if is_ours else "is not set. Set it"
                raise UsageError(f"It needs ${{{name}}}, which {why}, or give a default.")
            return str(value or default or "")

        def fill(text: str) -> str:
            return VARIABLE.sub(value_of, text)

        target = fill(self.target)
        if self.transport != "stdio" and not re.match(r"https?://[^/]", target, re.IGNORECASE):
            raise UsageError("Its url must start with http:// or https://.")
        return replace(
            self,
            target=target,
            args=[fill(argument) for argument in self.args],
            env_or_headers={name: fill(text) for name, text in self.env_or_headers.items()},
            cwd=fill(self.cwd),
            oauth={key: fill(text) for key, text in self.oauth.items()},
        )


def is_turned_off(fields: object) -> bool:
    if not isinstance(fields, dict):
        return False
    return bool(fields.get("disabled")) or str(fields.get("enabled")).lower() in values.OFF


def forbidden_by(settings: Settings, name: str, scope: str, entry: ServerEntry) -> str:
    """The key of a settings.json that keeps this server from starting. Empty if none does."""

    def covers(pattern: Json) -> bool:
        return (
            pattern.get("serverName") == name
            or pattern.get("serverCommand") == [entry.target, *entry.args]
            or fnmatchcase(_bare_url(entry.target), _bare_url(str(pattern.get("serverUrl", ""))))
        )

    for found in settings.applied:
        if found.name == "project_servers_off" and scope == "project" and name in found.value:
            return found.source
        if found.name == "denied_servers" and any(map(covers, found.value)):
            return found.source
        if found.name == "server_allowlists" and not any(map(covers, found.value[0])):
            return found.source
    return ""


def list_files(settings: Settings) -> dict[str, Path]:
    """By scope. Where two name one server, the first wins."""
    return {
        "local": settings.workspace_state / "mcp.json",
        "project": settings.folder / ".mcp.json",
        "user": settings.config / "mcp.json",
    }


def _transport_of(fields: Json) -> str:
    kind = str(fields.get("type") or ("http" if "url" in fields else "stdio")).strip().lower()
    transport = "http" if re.fullmatch(r"streamable[-_]?http", kind) else kind
    if transport not in ("stdio", "http", "sse"):
        raise UsageError(f"Its type is {kind!r:.40}. Use stdio, http or sse.")
    return transport


def _bare_url(url: str) -> str:
    return url.partition("?")[0].rstrip("/").lower()


def _text(value: object) -> str:
    """People write ports and switches without quotes."""
    return value if isinstance(value, str) else json.dumps(value)
