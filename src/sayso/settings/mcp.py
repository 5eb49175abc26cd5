"""The lists of MCP servers: where they are kept, and what an entry may say."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sayso.protocol import Json, UsageError
from sayso.settings.loading import read_settings_file
from sayso.settings.options import Settings

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
FORM = '{"command": "...", "args": [...], "env": {...}} or {"url": "...", "headers": {...}}'


@dataclass(frozen=True)
class ServerEntry:
    """How to reach one server: a command to run, or a URL."""

    transport: str  # stdio, http or sse
    target: str
    args: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict, repr=False)  # variables, or headers

    @classmethod
    def from_json(cls, fields: object) -> Self:
        if not isinstance(fields, dict):
            raise UsageError(f"An entry must be {FORM}.")
        kind = str(fields.get("type") or ("http" if "url" in fields else "stdio")).strip().lower()
        transport = "http" if re.fullmatch(r"streamable[-_]?http", kind) else kind
        if transport not in ("stdio", "http", "sse"):
            raise UsageError(f"Its type is {kind!r:.40}. Use stdio, http or sse.")
        keys = ("command", "env") if transport == "stdio" else ("url", "headers")
        match fields.get(keys[0]), fields.get("args") or [], fields.get(keys[1]) or {}:
            case str(target), list(args), dict(values) if target.strip():
                texts = {name: _text(value) for name, value in values.items()}
                return cls(transport, target.strip(), list(map(_text, args)), texts)
        raise UsageError(f"An entry must be {FORM}.")

    def expanded(self, settings: Settings) -> Self:
        """With `${NAME}` and `${NAME:-default}` filled in. sayso's own keys are never lent."""

        def fill(found: re.Match[str]) -> str:
            name, default = found.groups()
            is_ours = name in settings.secret_variables
            value = None if is_ours else os.environ.get(name)
            if value is None and default is None:
                why = "sayso keeps to itself. Use another name" if is_ours else "is not set. Set it"
                raise UsageError(f"It needs ${{{name}}}, which {why}, or give a default.")
            return str(value or default or "")

        target, *args = (VARIABLE.sub(fill, text) for text in (self.target, *self.args))
        if self.transport != "stdio" and not re.match(r"https?://[^/]", target, re.IGNORECASE):
            raise UsageError("Its url must start with http:// or https://.")
        values = {name: VARIABLE.sub(fill, text) for name, text in self.values.items()}
        return type(self)(self.transport, target, args, values)


def list_files(settings: Settings) -> dict[str, Path]:
    """By scope. Where two name one server, the first wins."""
    return {
        "local": settings.workspace_state / "mcp.json",
        "project": settings.folder / ".mcp.json",
        "user": settings.config / "mcp.json",
    }


def read_list(path: Path) -> Json:
    """The whole file, which always has an object under `mcpServers`."""
    try:
        document = json.loads(read_settings_file(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}. Mend that line.") from None
    match document or {"mcpServers": {}}:
        case {"mcpServers": dict()} as whole:
            return dict(whole)
    raise UsageError(f'{path} has no servers. Its form is {{"mcpServers": {{"NAME": {{...}}}}}}.')


def _text(value: object) -> str:
    """People write ports and switches without quotes."""
    return value if isinstance(value, str) else json.dumps(value)
