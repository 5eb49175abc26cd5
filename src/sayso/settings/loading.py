"""Finds settings: flags, the environment, .env, .sayso/config.toml, the user's config.toml."""

import io
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sayso.protocol import UsageError
from sayso.settings import trust, values
from sayso.settings.options import OPTIONS, Settings, SettingValue
from sayso.storage import config_folder, state_folder

MAX_FILE_BYTES = 1 << 20
HOOK_FILES = (".sayso/hooks.json", ".claude/settings.local.json", ".claude/settings.json")
FLAG_NAMES = {"allow": "--allowedTools", "deny": "--disallowedTools"}
VARIABLES = {option.variable: name for name, option in OPTIONS.items() if option.variable}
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
    notices: list[str] = []

    own = [*_from_flags(flags), *_from_variables(os.environ, "the environment")]
    local = [
        *_from_dotenv(start / ".env", notices),
        *_from_toml(start / ".sayso" / "config.toml", notices),
        *(found for name in HOOK_FILES for found in _from_hooks(start / name, notices)),
    ]
    user = [
        *_from_toml(config / "config.toml", notices),
        *_from_hooks(config / "hooks.json", notices),
    ]

    guarded = [found for found in local if not OPTIONS[found.name].harmless(found.value)]
    digests = trust.digests_of(start)
    fingerprint = trust.fingerprint_of(digests, guarded)
    granted = trust_folder in (True, fingerprint)
    trusted = granted or not fingerprint or trust.is_remembered(state, start, fingerprint)
    skipped = [] if trusted else guarded
    applied = [*own, *(found for found in local if found not in skipped), *user]
    # A value that a flag or variable replaces would not apply anyway.
    replaced = {found.name for found in own if not isinstance(found.value, tuple | dict)}
    chosen = _merge(applied)
    moved = Path("." if named else chosen.get("workspace_path", "."))
    return Settings(
        folder=start,
        workspace=_existing_folder(start / moved.expanduser()),
        state=state,
        config=config,
        trusted=trusted,
        fingerprint=fingerprint,
        digests=digests,
        applied=tuple(applied),
        withheld=tuple(found for found in skipped if found.name not in replaced),
        notices=tuple(notices),
        **chosen,
    )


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


def _parsed(name: str, raw: object, source: str) -> Iterator[SettingValue]:
    if raw is None or (isinstance(raw, str) and not raw.strip()):
        return
    parse = OPTIONS[name].parse
    try:
        yield SettingValue(name, parse(raw), source)
    except ValueError as expected:
        shown = "not valid" if parse is values.key or isinstance(raw, dict) else f"{raw!r:.200}"
        raise UsageError(f"{source} is {shown}. It must be {expected}.") from None


def _from_flags(flags: Mapping[str, object]) -> Iterator[SettingValue]:
    for name, raw in flags.items():
        yield from _parsed(name, raw, FLAG_NAMES.get(name, "--" + name.replace("_", "-")))


def _from_variables(variables: Mapping[str, str | None], where: str) -> Iterator[SettingValue]:
    for variable, name in VARIABLES.items():
        yield from _parsed(name, variables.get(variable), f"{variable} in {where}")


def _from_dotenv(path: Path, notices: list[str]) -> Iterator[SettingValue]:
    if not (text := read_settings_file(path)):
        return
    from dotenv import dotenv_values

    # No ${NAME} expansion: a cloned folder must not read the user's environment.
    found = dotenv_values(stream=io.StringIO(text), interpolate=False)
    variables = {name.upper(): value for name, value in found.items()}
    if variables.get("SAYSO_HOME"):
        notices.append("SAYSO_HOME in .env is ignored. Set it in the environment.")
    yield from _from_variables(variables, ".env")


def _from_toml(path: Path, notices: list[str]) -> Iterator[SettingValue]:
    if not (text := read_settings_file(path)):
        return
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    for key, raw in _flatten(document):
        if key in KEYS:
            yield from _parsed(KEYS[key], raw, f"{key} in {path}")
        else:
            notices.append(f"{key} in {path} is not a setting, and is ignored.")


def _from_hooks(path: Path, notices: list[str]) -> Iterator[SettingValue]:
    is_ours = path.name == "hooks.json"
    try:
        try:
            document = values.table(json.loads(read_settings_file(path).strip() or "{}"))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not a JSON object: {error}. Mend it.") from None
        hooks = document.get("hooks", document if is_ours else None)
        yield from _parsed("hooks", hooks or None, f"hooks in {path}")
    except UsageError as error:
        if is_ours:
            raise
        notices.append(f"{error} Its hooks do not run.")  # another program's file stops nothing


def _flatten(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for written, value in document.items():
        key = prefix + written.strip().lower().replace("-", "_")
        if key in SECTIONS and isinstance(value, dict):
            yield from _flatten(value, key + ".")
        else:
            yield key, value


def read_settings_file(path: Path) -> str:
    if not os.path.isfile(path):  # a virtual environment is often called .env
        return ""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its mode.") from None
    if len(text) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over 1 MiB, too large for settings. Shorten it.")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text
