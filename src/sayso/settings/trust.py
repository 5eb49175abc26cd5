"""Remembers which folders the user trusts, until what they trusted changes.

A fingerprint is `BASE` or `BASE+ADDED`. BASE covers what the first release read, and is worked out
exactly as it was then, so that a stored yes still holds. ADDED covers what sayso has read since.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sayso.protocol import UsageError
from sayso.settings.options import Settings, SettingValue
from sayso.settings.places import PROJECT_FOLDERS
from sayso.storage import read_document, workspace_state, write_document

FORMAT = 1
HOOK_SCRIPTS = [
    f"{folder}/hooks/**/*.{suffix}"
    for folder in (".sayso", ".claude")
    for suffix in ("sh", "py", "js")
]
BASE_FILES = (".mcp.json", ".sayso/tools/**/*.py", *HOOK_SCRIPTS)
GRANTS = re.compile(rb"^allowed[-_]?tools *:", re.IGNORECASE | re.MULTILINE)
MAX_FRONT_MATTER_BYTES = 1 << 16
BASE_SETTINGS = (
    *("model", "openai_url", "openrouter_url", "phi3_url", "profiles", "summaries", "max_cost"),
    *("check", "server_url", "server_token", "allowed_hosts", "workspace_path", "translate_url"),
    *("geocoding_url", "forecast_url", "mode", "allow", "not_secrets", "hooks"),
)


@dataclass(frozen=True)
class Guarded:
    """Settings and files that take effect only with the user's yes."""

    values: Sequence[SettingValue] = ()
    digests: Mapping[Path, str] = field(default_factory=dict)

    def __add__(self, other: "Guarded") -> "Guarded":
        return Guarded([*self.values, *other.values], {**self.digests, **other.digests})


class FolderTrust:
    """Sorts what a folder's configuration asks for into what is in force, and what waits."""

    def __init__(
        self, state: Path, folder: Path, values: Sequence[SettingValue], granted: bool | str
    ) -> None:
        """`granted` is --trust, or a fingerprint, which trusts that state and no other."""
        parts = [part for found in values for part in _by_age(found)]
        base = Guarded([part for part in parts if _is_base(part)], _digests(folder, BASE_FILES))
        added = Guarded([part for part in parts if not _is_base(part)], _granting_commands(folder))
        as_first_read = [(found.name, _as_first_read(found)) for found in filter(_is_base, values)]
        base_print = _hash(as_first_read, base.digests)
        added_print = _hash([(found.name, found.value) for found in added.values], added.digests)
        self.fingerprint = f"{base_print}+{added_print}" if added_print else base_print

        is_granted = granted in (True, self.fingerprint)
        record = {} if is_granted else read_document(_record(state, folder), FORMAT)
        stored = self.fingerprint if is_granted else str(record.get("fingerprint", ""))
        # The first release's yes was to a list of settings, and not to the folder as a whole.
        self.is_approved = is_granted or (stored == self.fingerprint and "approved" in record)
        if stored == self.fingerprint or (base_print in ("", _base_of(stored)) and not added_print):
            self.in_force, self.waiting = base + added, Guarded()
        elif _base_of(stored) == base_print:
            self.in_force, self.waiting = base, added
        else:
            self.in_force, self.waiting = Guarded(), base + added

    def without_waiting(self, values: Sequence[SettingValue]) -> list[SettingValue]:
        parts = (part for found in values for part in _by_age(found))
        return [part for part in parts if part not in self.waiting.values]


def read_trusted(settings: Settings, path: Path) -> bytes:
    """A runnable file, if it is still as it was when trust was checked."""
    data = path.read_bytes()
    if settings.digests.get(path) != hashlib.sha256(data).hexdigest():
        raise UsageError("It changed since trust was checked. Start sayso again.")
    return data


def is_trusted_file(settings: Settings, path: Path) -> bool:
    return path in settings.digests and settings.digests[path] == _digest(path)


def remember(settings: Settings) -> None:
    _store(settings, settings.fingerprint, approved=True)


def keep_through_edit(before: Settings, after: Settings) -> None:
    """After the user's own edit of `.mcp.json`, trust as much of the folder as they did before."""
    if before.trusted:
        _store(after, after.fingerprint, before.approved)
    elif _base_of(before.fingerprint) in ("", _base_of(_stored(before.state, before.folder))):
        _store(after, _base_of(after.fingerprint), approved=False)


def _is_base(found: SettingValue) -> bool:
    return found.name in BASE_SETTINGS and not found.newly_read


def _by_age(found: SettingValue) -> Iterator[SettingValue]:
    """The first release never showed a hook's `args`, so no yes of that time covers them."""
    if found.name != "hooks" or all(hook.args is None for hook in found.value):
        yield found
        return
    if plain := tuple(hook for hook in found.value if hook.args is None):
        yield replace(found, value=plain)
    with_args = tuple(hook for hook in found.value if hook.args is not None)
    yield replace(found, value=with_args, newly_read=True)


def _as_first_read(found: SettingValue) -> object:
    if found.name != "hooks":
        return found.value
    return [(hook.event, hook.matcher, hook.command, hook.timeout_seconds) for hook in found.value]


def _hash(settings: Sequence[tuple[str, object]], digests: Mapping[Path, str]) -> str:
    files = [(str(path), digest) for path, digest in digests.items()]
    if not settings and not files:
        return ""
    return hashlib.sha256(json.dumps([settings, files], default=_as_json).encode()).hexdigest()


def _as_json(value: object) -> object:
    return getattr(value, "__dict__", None) or str(value)


def _base_of(fingerprint: str) -> str:
    return fingerprint.partition("+")[0]


def _digests(folder: Path, patterns: Sequence[str]) -> dict[Path, str]:
    paths = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    return {path: _digest(path) for path in paths if path.is_file() and os.access(path, os.R_OK)}


def _granting_commands(folder: Path) -> dict[Path, str]:
    commands = _digests(folder, [f"{place}/commands/**/*.md" for place in PROJECT_FOLDERS])
    return {path: digest for path, digest in commands.items() if GRANTS.search(_start_of(path))}


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_FRONT_MATTER_BYTES)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stored(state: Path, folder: Path) -> str:
    return str(read_document(_record(state, folder), FORMAT).get("fingerprint", ""))


def _store(settings: Settings, fingerprint: str, approved: bool) -> None:
    content: dict[str, object] = {"folder": str(settings.folder), "fingerprint": fingerprint}
    content |= {"approved": True} if approved else {}
    write_document(_record(settings.state, settings.folder), FORMAT, content)


def _record(state: Path, folder: Path) -> Path:
    return workspace_state(state, folder) / "trust.json"
