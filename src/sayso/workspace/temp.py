"""The private /tmp that one conversation's commands and file tools share."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from sayso.storage import private_folder
from sayso.workspace.paths import lies_in

TEMP = Path("/tmp").resolve()
KEPT_SECONDS = 7 * 24 * 3600  # after a conversation last used its folder
MAX_LINKS = 40  # as in the kernel


class TempFolders:
    """Where each conversation's /tmp really is. It outlasts the server, so that a resume has it."""

    def __init__(self, state: Path) -> None:
        self.parent = Path(os.path.realpath(state / "tmp"))
        self._nameless = token_hex(8)  # for callers that name no conversation

    def of(self, conversation: str) -> Path:
        """It may not exist yet."""
        name = (conversation or self._nameless).encode(errors="replace")
        return self.parent / hashlib.sha256(name).hexdigest()[:16]

    def made(self, conversation: str) -> Path:
        folder = private_folder(self.of(conversation))
        os.utime(folder)
        return folder

    def tidy(self) -> None:
        shutil.rmtree(self.of(""), ignore_errors=True)
        for folder in self.parent.glob("*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class TempView:
    """How one call sees /tmp, and what commands have added to the build caches."""

    folder: Path
    is_this_machines: Callable[[str], bool]  # of a path in /tmp, such as a workspace there
    in_caches: Callable[[str], str]  # where a path lies that this machine does not have

    def resolve(self, path: Path) -> Path:
        """As `os.path.realpath` would give in the sandbox, but where that lies on disk."""
        seen, waiting, links = "/", list(reversed(path.parts[1:])), 0
        while waiting:
            part = waiting.pop()
            step = os.path.dirname(seen) if part == ".." else os.path.join(seen, part)
            on_disk = step if step == str(TEMP) else self._on_disk(step)
            if links < MAX_LINKS and os.path.islink(on_disk):
                target, links = Path(os.readlink(on_disk)), links + 1
                seen = "/" if target.is_absolute() else seen
                waiting += reversed(target.parts[target.is_absolute() :])
            else:
                seen = step
        # Past the limit of links, the system must not be left to follow the rest unjudged.
        return Path(os.path.realpath(self._on_disk(seen)))

    def _on_disk(self, path: str) -> str:
        if lies_in(path, TEMP) and not self.is_this_machines(path):
            return str(self.folder) + path.removeprefix(str(TEMP))
        return path if os.path.lexists(path) else self.in_caches(path)


# Set by the gate for the whole of a call, so that the policy and the tool mean the same file.
TEMP_VIEW: ContextVar[TempView | None] = ContextVar("temp_view", default=None)
