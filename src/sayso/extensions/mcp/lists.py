"""Finds the user's MCP servers, in sayso's lists and in Claude Code's."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sayso.extensions.mcp.remote import prefix_of
from sayso.protocol import Json, UsageError
from sayso.settings import Settings
from sayso.settings.files import read_settings_file
from sayso.settings.layers import NO_SUCH_SETTING
from sayso.settings.mcp import ServerEntry, forbidden_by, is_turned_off, list_files
from sayso.settings.places import claude_state_file
from sayso.settings.server_lists import read_list
from sayso.settings.unused import Unused, notices_of

LIST_KEYS = ("mcpServers", "$schema")
MAX_CLAUDE_MEBIBYTES = 64  # Claude Code keeps much else in the file that has its list


@dataclass(frozen=True)
class ListedServer:
    """A server that may be started."""

    name: str
    scope: str
    place: Path | str
    entry: ServerEntry


class ServerLists:
    """Reads every list once. Where two name one server, the stronger wins, even if it is off."""

    def __init__(self, settings: Settings) -> None:
        self.servers: list[ListedServer] = []
        self.left_out: list[Unused] = []  # the servers that will not start
        self.mistakes: list[str] = []  # for the user. Turning a server off is none
        self._settings = settings
        claude = self._read_claude_file()
        self._claude_user = claude
        self._claude_local = _table(_table(claude, "projects"), str(settings.folder))
        seen: set[str] = set()
        for scope, place, entries in self._strongest_first():
            for name, fields in entries.items():
                if prefix_of(name) not in seen:
                    seen.add(prefix_of(name))
                    self._add(name, scope, place, fields)

    def _strongest_first(self) -> Iterator[tuple[str, Path | str, Json]]:
        files = list_files(self._settings)
        yield "run", "this run's list", self._settings.mcp_config or {}
        yield "local", files["local"], self._read(files["local"])
        yield "local", claude_state_file(), _table(self._claude_local, "mcpServers")
        if files["project"] in self._settings.digests:
            yield "project", files["project"], self._read(files["project"])
        yield "user", files["user"], self._read(files["user"])
        yield "user", claude_state_file(), _table(self._claude_user, "mcpServers")

    def _read(self, path: Path) -> Json:
        try:
            document = read_list(path)
        except UsageError as error:
            self.mistakes.append(f"A list of MCP servers is left out. {error}")
            return {}
        self._name_unused([key for key in document if key not in LIST_KEYS], path)
        return _table(document, "mcpServers")

    def _read_claude_file(self) -> object:
        path = claude_state_file()
        try:
            return json.loads(read_settings_file(path, MAX_CLAUDE_MEBIBYTES).strip() or "{}")
        except (UsageError, ValueError, RecursionError) as error:
            self.mistakes.append(f"The MCP servers in {path} are left out: {error}")
            return {}

    def _add(self, name: str, scope: str, place: Path | str, fields: object) -> None:
        settings = self._settings
        try:
            off_by = "its entry" if is_turned_off(fields) else self._off_in_claude(name, scope)
            if not off_by:
                entry = ServerEntry.from_json(fields)
                off_by = forbidden_by(settings, name, scope, entry)
            if not off_by:  # only now does it need its variables
                entry = entry.expanded(settings)
                off_by = forbidden_by(settings, name, scope, entry)
        except UsageError as error:
            self.mistakes.append(f"MCP server {name!r} in {place} is left out. {error}")
            self.left_out.append(Unused("MCP server", name, place, str(error).rstrip(".")))
            return
        if off_by:
            self.left_out.append(Unused("MCP server", name, place, f"It is turned off by {off_by}"))
            return
        self._name_unused([f"{name}.{key}" for key in entry.unused_keys], place)
        self.servers.append(ListedServer(name, scope, place, entry))

    def _off_in_claude(self, name: str, scope: str) -> str:
        """Claude Code's own menus keep the user's no here."""
        keys = ["disabledMcpServers", *["disabledMcpjsonServers"] * (scope == "project")]
        for key in keys if scope != "run" else ():
            if isinstance(names := self._claude_local.get(key), list) and name in names:
                return f"{key} in {claude_state_file()}"
        return ""

    def _name_unused(self, keys: list[str], place: Path | str) -> None:
        self.mistakes += notices_of(Unused("setting", key, place, NO_SUCH_SETTING) for key in keys)


def _table(document: object, key: str) -> Json:
    found = document.get(key) if isinstance(document, dict) else None
    return found if isinstance(found, dict) else {}
