"""Remembers which folders the user trusts, until what they trusted changes."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from sayso.settings.options import Found, Settings
from sayso.storage import read_document, workspace_state, write_document

FORMAT = 1


def runnable_files(folder: Path) -> list[Path]:
    """The folder's files that would run code: MCP servers and its own tools."""
    candidates = [folder / ".mcp.json", *sorted(folder.glob(".sayso/tools/**/*.py"))]
    return [path for path in candidates if path.is_file()]


def fingerprint_of(folder: Path, guarded: Sequence[Found]) -> str:
    settings = [(found.name, found.value) for found in guarded]
    files = [(str(path), _digest(path)) for path in runnable_files(folder)]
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
