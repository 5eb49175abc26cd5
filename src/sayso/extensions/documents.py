"""Reads the Markdown that a user or a project has written for agents."""

import os
from pathlib import Path

from sayso.policy.policy import Policy
from sayso.protocol import Caller
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_CHARACTERS = 100_000


class Documents:
    """Reads instructions and skills, under the same secrets and Read rules as any file."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        above = [workspace.root, *workspace.root.parents]
        top = next((n for n, folder in enumerate(above) if os.path.exists(folder / ".git")), 0)
        self.project_folders = above[top::-1]  # from the git root down to the workspace

    def read(self, path: Path, bounds: Path, caller: Caller) -> str:
        """A file's text. Empty if it is secret, denied by a rule, or leads out of `bounds`."""
        workspace = self._workspace
        real = workspace.resolve(str(path))
        if not real.is_relative_to(bounds) or ".git" in real.parts:
            return ""
        # Under SAYSO_HOME the user's own AGENTS.md lies in the state folder, which is secret.
        is_users = real.parent == workspace.settings.config and real.suffix.lower() == ".md"
        if not (os.path.isfile(real) and os.access(real, os.R_OK)):
            return ""
        if not (is_users or workspace.part(Policy).read_filter(caller)(real)):
            return ""
        with real.open(encoding="utf-8-sig", errors="replace") as file:
            return workspace.part(Secrets).redact(file.read(MAX_CHARACTERS)).strip()


def entries(folder: Path) -> dict[str, Path]:
    """What a folder holds, by lower-case name. A missing folder holds nothing."""
    try:
        return {name.lower(): folder / name for name in sorted(os.listdir(folder), reverse=True)}
    except OSError:
        return {}
