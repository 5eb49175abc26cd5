"""The folder that a server works in, and the long-lived parts that serve it."""

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from sayso.settings import Settings

Part = TypeVar("Part")


class Workspace:
    """One folder's paths and settings, and one of each part that serves it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = settings.workspace
        self.state = settings.workspace_state
        self._parts: dict[object, Any] = {}
        self._building = threading.RLock()

    def part(self, kind: Callable[["Workspace"], Part]) -> Part:
        """This workspace's one `kind`, such as its audit log, built when it is first needed."""
        if kind not in self._parts:
            with self._building:
                if kind not in self._parts:
                    self._parts[kind] = kind(self)
        return cast(Part, self._parts[kind])

    async def close(self) -> None:
        """Close each part that has an `async def close`, the newest first."""
        while self._parts:
            if close := getattr(self._parts.popitem()[1], "close", None):
                await close()

    def resolve(self, path: str) -> Path:
        """Where a path really leads, through any links. That may be outside the workspace."""
        return Path(os.path.realpath(self.root / os.path.expanduser(path)))

    def shown(self, path: Path) -> str:
        """A real path as people and models see it: relative, where it is inside."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def fingerprint(path: Path) -> str:
    """Changes whenever the file's bytes do. Empty where there is no file to read."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
