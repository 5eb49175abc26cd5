"""Finds settings: flags, the environment, the folder's own files, and then the user's."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sayso.protocol import UsageError
from sayso.settings.claude_form import SettingsFile
from sayso.settings.files import NotAFile, read_settings_file
from sayso.settings.layers import NO_SUCH_SETTING, SettingsLayer
from sayso.settings.moved_folders import follow_at_start
from sayso.settings.options import OPTIONS, PROVIDER_OPTIONS, Settings, SettingValue
from sayso.settings.outer_folders import add_outer_limits
from sayso.settings.places import PROJECT_FOLDERS, user_folders
from sayso.settings.sandbox import check_sandbox_settings
from sayso.settings.trust import FolderTrust
from sayso.settings.unused import Unused, notices_of
from sayso.storage import config_folder, state_folder

SETTINGS_FILES = ("settings.local.json", "settings.json")  # the stronger first
FLAG_NAMES = {"allow": "--allowedTools", "deny": "--disallowedTools", "add_dirs": "--add-dir"}
VARIABLES = {option.variable: name for name, option in OPTIONS.items() if option.variable}
# No settings, and no slips either: sayso itself reads or sets them.
OWN_VARIABLES = ("SAYSO_HOME", "SAYSO_PROJECT_DIR", "SAYSO_COMMAND_")
KEYS = {option.key: name for name, option in OPTIONS.items() if option.key}
SECTIONS = {key.partition(".")[0] for key in KEYS if "." in key}


def load_settings(
    folder: str | Path | None = None, *, trust_folder: bool | str = False, **flags: object
) -> Settings:
    """Load the settings for a folder. `flags` are by field name; None means not given.

    `trust_folder` may be a fingerprint, which trusts that state of the folder and no other.
    """
    home = os.environ.get("SAYSO_HOME", "").strip()
    state, config = state_folder(home), config_folder(home)
    named = folder or os.environ.get("SAYSO_WORKSPACE", "").strip()
    start = _existing_folder(Path(named or "."))
    follow_at_start(state, start)
    given, project, user = _read_given(flags), _read_project(start), _read_user(config)

    guarded = [found for found in project.values if not OPTIONS[found.name].harmless(found.value)]
    trust = FolderTrust(state, start, guarded, trust_folder)
    allowed = _drop_disabled_hooks(trust.without_waiting(project.values), project, user)
    applied = [*given.values, *allowed, *user.values]
    chosen = _merge([found for found in applied if found.name not in PROVIDER_OPTIONS])
    given.notices += [*_settle_conflicts(chosen, applied), *check_sandbox_settings(applied, start)]

    # A value that a flag or variable replaces would not apply anyway.
    replaced = {found.name for found in given.values if not isinstance(found.value, tuple | dict)}
    moved = Path("." if named else chosen.get("workspace_path", "."))
    unused = [item for layer in (given, project, user) for item in layer.unused]
    to_name = [item for item in unused if item.name not in chosen.get("quiet_keys", ())]
    notices = [notice for layer in (given, project, user) for notice in layer.notices]
    return Settings(
        folder=start,
        workspace=_existing_folder(start / moved.expanduser()),
        state=state,
        config=config,
        trusted=not (trust.waiting.values or trust.waiting.digests),
        approved=trust.is_approved,
        fingerprint=trust.fingerprint,
        digests=trust.in_force.digests,
        applied=tuple(applied),
        withheld=tuple(found for found in trust.waiting.values if found.name not in replaced),
        withheld_files=tuple(trust.waiting.digests),
        unused=tuple(dict.fromkeys(unused)),
        notices=tuple(dict.fromkeys([*notices, *notices_of(to_name)])),
        **chosen,
    )


def _settle_conflicts(chosen: dict[str, Any], applied: list[SettingValue]) -> Iterator[str]:
    """Gives a notice for each setting that another one overrules."""
    if chosen.get("no_full_mode") and chosen.get("mode") == "full":
        chosen["mode"] = "auto"
        source = next(found.source for found in applied if found.name == "no_full_mode")
        yield f"The mode is auto, since {source} forbids full."
    if chosen.get("mcp_config") and chosen.get("server_url"):
        yield (
            "This run's MCP servers are not started, since the tool server runs elsewhere. "
            "Add them there, with `sayso mcp add`."
        )


def _read_given(flags: Mapping[str, object]) -> SettingsLayer:
    layer = SettingsLayer()
    for name, raw in flags.items():
        layer.parse(name, raw, FLAG_NAMES.get(name, "--" + name.replace("_", "-")))
    _read_variables(os.environ, "the environment", layer)
    return layer


def _read_project(folder: Path) -> SettingsLayer:
    layer = _read_folder(folder, folder / ".env")
    add_outer_limits(layer, folder, _read_folder)
    return layer


def _read_folder(folder: Path, *first: Path) -> SettingsLayer:
    files = [folder / place / name for place in PROJECT_FOLDERS for name in SETTINGS_FILES]
    ours = folder / ".sayso"
    return _read_files(*first, ours / "config.toml", ours / "hooks.json", *files)


def _read_user(config: Path) -> SettingsLayer:
    files = [place / name for place in user_folders(config) for name in SETTINGS_FILES]
    return _read_files(config / "config.toml", config / "hooks.json", *files)


def _read_files(*paths: Path) -> SettingsLayer:
    layer = SettingsLayer()
    for path in paths:
        if path.suffix == ".json":
            SettingsFile(path, layer).read()
        elif path.suffix == ".toml":
            _read_toml(path, layer)
        else:
            _read_dotenv(path, layer)
    return layer


def _drop_disabled_hooks(
    allowed: list[SettingValue], project: SettingsLayer, user: SettingsLayer
) -> list[SettingValue]:
    """Obey `disableAllHooks`. The user's turns off all hooks, and a project's only its own."""
    by_user, by_project = _hooks_switch(user.values), _hooks_switch(project.values)
    if not (switch := by_user or by_project):
        return allowed
    if any(found.name == "hooks" for found in user.values):
        outcome = "turns off your hooks" if by_user else "leaves your own hooks running"
        user.notices.append(f"{switch.source} {outcome}.")
    if by_user:
        user.values = [found for found in user.values if found.name != "hooks"]
    return [found for found in allowed if found.name != "hooks"]


def _hooks_switch(strongest_first: list[SettingValue]) -> SettingValue | None:
    switch = next((found for found in strongest_first if found.name == "hooks_off"), None)
    return switch if switch and switch.value else None


def _merge(strongest_first: list[SettingValue]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for found in reversed(strongest_first):
        if isinstance(found.value, tuple):
            merged[found.name] = merged.get(found.name, ()) + found.value
        elif isinstance(found.value, dict):
            merged[found.name] = merged.get(found.name, {}) | found.value
        else:
            merged[found.name] = found.value
    return merged


def _existing_folder(path: Path) -> Path:
    try:
        resolved = os.path.realpath(os.path.expanduser(path))
    except FileNotFoundError:
        raise UsageError("The current folder has been deleted. Change to another.") from None
    if not os.path.isdir(resolved):
        raise UsageError(f"The workspace {path} is not a folder. Check SAYSO_WORKSPACE.")
    return Path(resolved)


def _read_variables(variables: Mapping[str, str | None], place: str, layer: SettingsLayer) -> None:
    for variable, name in VARIABLES.items():
        layer.parse(name, variables.get(variable), f"{variable} in {place}")
    for variable, value in variables.items():
        is_known = variable in VARIABLES or variable.startswith(OWN_VARIABLES)
        if variable.startswith("SAYSO_") and value and not is_known:
            layer.unused.append(Unused("setting", variable, place, NO_SUCH_SETTING))


def _read_dotenv(path: Path, layer: SettingsLayer) -> None:
    try:
        text = read_settings_file(path)
    except NotAFile as error:  # password managers serve a .env through a pipe
        layer.notices.append(f"{error} Export what sayso needs from it.")
        return
    if not text:
        return
    from dotenv import dotenv_values

    # No ${NAME} expansion: a cloned folder must not read the user's environment.
    found = dotenv_values(stream=io.StringIO(text), interpolate=False)
    variables = {name.upper(): value for name, value in found.items()}
    if variables.get("SAYSO_HOME"):
        layer.notices.append("SAYSO_HOME in .env is ignored. Set it in the environment.")
    _read_variables(variables, ".env", layer)


def _read_toml(path: Path, layer: SettingsLayer) -> None:
    if not (text := read_settings_file(path)):
        return
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    for key, raw in _flatten(document):
        if key in KEYS:
            layer.parse(KEYS[key], raw, f"{key} in {path}")
        else:
            layer.pass_over(key, raw, path)


def _flatten(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for written, value in document.items():
        key = prefix + written.strip().lower().replace("-", "_")
        if key in SECTIONS and isinstance(value, dict):
            yield from _flatten(value, key + ".")
        else:
            yield key, value
