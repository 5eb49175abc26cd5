"""Reads lists of MCP servers in Claude Code's form: `{"mcpServers": {NAME: ENTRY}}`."""

import json
from pathlib import Path

from sayso.protocol import Json, UsageError
from sayso.settings import values
from sayso.settings.files import read_settings_file

FORM = '{"mcpServers": {"NAME": {...}}}'


def read_list(path: Path) -> Json:
    """The whole file, which always has an object under `mcpServers`."""
    return _decode(read_settings_file(path), str(path))


def parse_server_lists(value: object) -> Json:
    """Entries by name, from such a table itself, or from a list of files and JSON texts."""
    if isinstance(value, dict):
        return value
    entries: Json = {}
    for text in values.texts(value):
        path = Path(text).expanduser()
        if text.startswith("{"):
            entries |= _decode(text, "--mcp-config")["mcpServers"]
        elif path.is_file():
            entries |= read_list(path)["mcpServers"]
        else:
            raise UsageError(f"--mcp-config takes a file or JSON, and there is no file {text}.")
    return entries


def _decode(text: str, place: str) -> Json:
    try:
        document = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{place} is not valid JSON: {error}. Mend that line.") from None
    match document or {"mcpServers": {}}:
        case {"mcpServers": dict()} as whole:
            return dict(whole)
    raise UsageError(f"{place} has no servers. Its form is {FORM}.")
