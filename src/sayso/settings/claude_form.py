"""Reads a `settings.json` in Claude Code's form, as sayso's own settings.

It is another program's file, so a mistake in it stops nothing, and its allow rules hold only in
the sandbox. What sayso does not follow is named, and what seems to forbid then asks.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sayso.protocol import Json, UsageError
from sayso.settings import rules, values
from sayso.settings.files import plain_key, read_settings_file
from sayso.settings.hooks import MALFORMED, read_hooks
from sayso.settings.layers import SettingsLayer
from sayso.settings.options import SECRET_VARIABLES, SettingValue
from sayso.settings.unused import Unused

SECTIONS = ("permissions", "sandbox", "sandbox.filesystem", "sandbox.network")
MAY_FORBID = re.compile(r"(deny\w*|denied\w*|ask|PreToolUse)\W{0,3}:(?!\s*\[\s*\])", re.IGNORECASE)
SERVER_KEYS = {"serverName", "serverCommand", "serverUrl"}
FOR_THE_AGENT = re.compile(r"(ANTHROPIC|CLAUDE_CODE|SAYSO|MCP)_|BASH_(DEFAULT|MAX)_")
MODES = {"plan": "plan", "default": "ask", "manual": "ask", "acceptedits": "ask", "auto": "auto"}


class SettingsFile:
    """One file, which adds what it says to `layer`."""

    def __init__(self, path: Path, layer: SettingsLayer) -> None:
        self._path, self._layer = path, layer

    def read(self) -> None:
        is_ours = self._path.name == "hooks.json"
        text = None
        try:
            text = read_settings_file(self._path)
            document = self._decode(text)
        except UsageError as error:
            if is_ours:
                raise
            if text is None or MAY_FORBID.search(text):
                self._layer.ask_about_everything(str(error), str(self._path))
            else:
                self._layer.notices.append(f"{error} None of it is used.")
            return
        if is_ours:
            has_wrapper = "hooks" in document
            hooks = document.pop("hooks") if has_wrapper else document
            self._layer.parse("hooks", hooks or None, f"hooks in {self._path}")
            document = document if has_wrapper else {}
        self._read_table(document, "")

    def _decode(self, text: str) -> Json:
        try:
            return values.table(json.loads(text.strip() or "{}", object_pairs_hook=self._as_table))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self._path} is not a JSON object: {error}. Mend it.") from None

    def _as_table(self, pairs: list[tuple[str, Any]]) -> Json:
        """JSON keeps the last of two equal keys, and the first may have forbidden something."""
        table: Json = {}
        for key, value in pairs:
            if key in table and table[key] != value:
                problem = f"{self._path} has {key!r:.60} twice, and the last counts. Join the two."
                self._report(problem, {key: table[key]})
            table[key] = value
        return table

    def _report(self, problem: str, lost: Json) -> None:
        if MAY_FORBID.search(json.dumps(lost)):
            self._layer.ask_about_everything(problem, str(self._path))
        else:
            self._layer.notices.append(problem)

    def _read_table(self, table: Json, prefix: str) -> None:
        for written, raw in table.items():
            key = prefix + written
            if raw is None or written == "$schema":
                continue
            try:
                if plain_key(key) in SECTIONS:
                    self._read_table(values.table(raw), f"{key}.")
                elif reader := READERS.get(plain_key(key)):
                    reader(self, raw, f"{key} in {self._path}")
                else:
                    self._layer.pass_over(key, raw, self._path)
            except ValueError as expected:
                self._report(f"{key} in {self._path} must be {expected}. Mend it.", {key: raw})

    def _leave(self, kind: str, name: str, reason: str) -> None:
        self._layer.unused.append(Unused(kind, name, self._path, reason))

    def hooks(self, raw: object, source: str) -> None:
        if hooks := read_hooks(raw or {}):
            is_whole = all(hook.problem != MALFORMED for hook in hooks)
            was_read = self._path.parent.name == ".claude" and source.startswith("hooks ")
            found = SettingValue("hooks", hooks, source, newly_read=not (was_read and is_whole))
            self._layer.values.append(found)

    def hooks_off(self, raw: object, source: str) -> None:
        self._layer.add("hooks_off", values.switch(raw), source)

    def shell_lines_off(self, raw: object, source: str) -> None:
        if values.switch(raw):
            self._layer.add("shell_lines_off", True, source)

    def skill_overrides(self, raw: object, source: str) -> None:
        state = values.one_of("on", "name-only", "user-invocable-only", "off")
        states = {name.lower(): state(value) for name, value in values.table(raw).items()}
        self._layer.add("skill_overrides", {n: s for n, s in states.items() if s != "on"}, source)

    def instructions_off(self, raw: object, source: str) -> None:
        self._layer.add("instructions_off", values.texts(raw), source)

    def deny(self, raw: object, source: str) -> None:
        self._layer.add_limits("deny", raw, source)

    def ask(self, raw: object, source: str) -> None:
        self._layer.add_limits("ask", raw, source)

    def allow(self, raw: object, source: str) -> None:
        clear = []
        for text in values.texts(raw):
            if expected_form := rules.why_unclear(text):
                self._leave("rule", text, f"A rule must be {expected_form}")
            elif rules.split(text)[0] in ("unsandboxed", "network"):
                self._leave("rule", text, "Only a rule in config.toml opens the sandbox")
            else:
                clear.append(text)
        if clear:
            self._layer.add("confined_allow", tuple(clear), source)

    def mode(self, raw: object, source: str) -> None:
        name = plain_key(values.text(raw))
        if name not in MODES:
            self._leave("setting", f"defaultMode {raw!s:.40}", "Choose such a mode with --mode")
            return
        self._layer.add("mode", MODES[name], source)
        if name == "acceptedits":
            self._layer.add("confined_allow", ("Edit",), source)

    def no_full_mode(self, raw: object, source: str) -> None:
        if raw:
            self._layer.add("no_full_mode", True, source)

    def may_leave_sandbox(self, raw: object, source: str) -> None:
        if not values.switch(raw):
            self._layer.add("deny", ("Unsandboxed",), source)

    def sandbox_enabled(self, raw: object, source: str) -> None:
        if not values.switch(raw):
            self._leave("setting", "sandbox.enabled", "Only --mode full turns the sandbox off")

    def deny_reading(self, raw: object, source: str) -> None:
        self._layer.add("secrets", tuple(map(_as_pattern, values.texts(raw))), source)

    def deny_writing(self, raw: object, source: str) -> None:
        self.deny([f"Edit({_as_pattern(path)})" for path in values.texts(raw)], source)
        reason = "They bind as Edit rules, so a script that the sandbox runs can still write there"
        self._leave("setting", "the sandbox's part of denyWrite", reason)

    def deny_hosts(self, raw: object, source: str) -> None:
        forms = ("WebFetch(domain:{})", "Network({})")
        self.deny([form.format(host) for host in values.texts(raw) for form in forms], source)

    def allow_hosts(self, raw: object, source: str) -> None:
        self.allow([f"Network({host})" for host in values.texts(raw)], source)  # which names each

    def added_folders(self, raw: object, source: str) -> None:
        if folders := values.texts(raw):
            self._layer.add("add_dirs", folders, source)

    def writable_folders(self, raw: object, source: str) -> None:
        if folders := values.texts(raw):
            self._layer.add("writable", tuple(re.sub(r"^//", "/", f) for f in folders), source)

    def variables(self, raw: object, source: str) -> None:
        variables = {}
        for name, value in values.table(raw).items():
            text = value if isinstance(value, str) else json.dumps(value)
            if name in SECRET_VARIABLES or FOR_THE_AGENT.match(name):
                self._leave("setting", f"env.{name}", "Here env reaches commands, and not sayso")
            elif not (name.isascii() and name.isidentifier() and text.isprintable()):
                self._leave("setting", f"env.{name}", "A variable is a plain name and one line")
            else:
                variables[name] = text
        if variables:
            self._layer.add("command_variables", variables, source)

    def project_servers_off(self, raw: object, source: str) -> None:
        names = values.texts([raw] if isinstance(raw, str) else raw)
        self._layer.add("project_servers_off", names, source)

    def deny_servers(self, raw: object, source: str) -> None:
        patterns = values.tables(raw)
        if not all(pattern and set(pattern) <= SERVER_KEYS for pattern in patterns):
            raise ValueError(
                f"a list of objects, each with one of {', '.join(sorted(SERVER_KEYS))}"
            )
        self._layer.add("denied_servers", patterns, source)

    def allow_only_servers(self, raw: object, source: str) -> None:
        self._layer.add("server_allowlists", (values.tables(raw),), source)


def _as_pattern(path: str) -> str:
    """Under `sandbox`, /a is from the top, which a rule writes as //a."""
    return re.sub(r"^/(?!/)", "//", path)


_READERS: dict[str, Callable[[SettingsFile, Any, str], None]] = {
    "hooks": SettingsFile.hooks,
    "disableAllHooks": SettingsFile.hooks_off,
    "disableSkillShellExecution": SettingsFile.shell_lines_off,
    "skillOverrides": SettingsFile.skill_overrides,
    "claudeMdExcludes": SettingsFile.instructions_off,
    "permissions.deny": SettingsFile.deny,
    "permissions.ask": SettingsFile.ask,
    "permissions.allow": SettingsFile.allow,
    "permissions.defaultMode": SettingsFile.mode,
    "permissions.disableBypassPermissionsMode": SettingsFile.no_full_mode,
    "permissions.additionalDirectories": SettingsFile.added_folders,
    "env": SettingsFile.variables,
    "sandbox.filesystem.allowWrite": SettingsFile.writable_folders,
    "sandbox.network.allowedDomains": SettingsFile.allow_hosts,
    "sandbox.enabled": SettingsFile.sandbox_enabled,
    "sandbox.allowUnsandboxedCommands": SettingsFile.may_leave_sandbox,
    "sandbox.filesystem.denyRead": SettingsFile.deny_reading,
    "sandbox.filesystem.denyWrite": SettingsFile.deny_writing,
    "sandbox.network.deniedDomains": SettingsFile.deny_hosts,
    "disabledMcpjsonServers": SettingsFile.project_servers_off,
    "deniedMcpServers": SettingsFile.deny_servers,
    "allowedMcpServers": SettingsFile.allow_only_servers,
}
READERS = {plain_key(key): reader for key, reader in _READERS.items()}
