"""Remembers which folders the user trusts, until what they trusted changes."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from sayso.protocol import UsageError
from sayso.settings.options import Settings, SettingValue
from sayso.storage import read_document, workspace_state, write_document

FORMAT = 1
HOOK_SCRIPTS = [
    f"{h}/hooks/**/*.{kind}" for h in (".sayso", ".claude") for kind in ("sh", "py", "js")
]


def runnable_files(folder: Path) -> list[Path]:
    """The folder's files that would run code: MCP servers, its own tools and its hooks' scripts."""
    patterns = (".mcp.json", ".sayso/tools/**/*.py", *HOOK_SCRIPTS)
    candidates = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    return [path for path in candidates if path.is_file()]


def digests_of(folder: Path) -> dict[Path, str]:
    return {path: _digest(path) for path in runnable_files(folder)}


def read_trusted(settings: Settings, path: Path) -> bytes:
    """A runnable file, if it is still as it was when trust was checked."""
    data = path.read_bytes()
    if not (settings.trusted and settings.digests.get(path) == hashlib.sha256(data).hexdigest()):
        raise UsageError("It changed since trust was checked. Start sayso again.")
    return data


def fingerprint_of(digests: Mapping[Path, str], guarded: Sequence[SettingValue]) -> str:
    settings = [(found.name, found.value) for found in guarded]
    files = [(str(path), digest) for path, digest in digests.items()]
    if not settings and not files:
        return ""
    return hashlib.sha256(json.dumps([settings, files], default=str).encode()).hexdigest()


def is_remembered(state: Path, folder: Path, fingerprint: str) -> bool:
    return bool(read_document(_record(state, folder), FORMAT).get("fingerprint") == fingerprint)


def remember(settings: Settings) -> None:
    content = {"folder": str(settings.folder), "fingerprint": settings.fingerprint}
    write_document(_record(settings.state, settings.folder), FORMAT, content)


def _record(state: Path, folder: Path) -> Path:
    return workspace_state(state, folder) / "trust.json"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
