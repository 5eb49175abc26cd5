"""Fences a command in."""

import shutil
from functools import cached_property

from sayso.runtime.call import Fence
from sayso.runtime.workspace import Workspace


class Sandbox:
    name = "bubblewrap"

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @cached_property
    def problem(self) -> str:
        """Why commands cannot be sandboxed here, and the fix. Empty when they can."""
        return "" if shutil.which("bwrap") else "bwrap is not on PATH. Install bubblewrap."

    def wrapper(self, fence: Fence) -> list[str]:
        root = str(self.workspace.root)
        base = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all"
        bind = "--ro-bind" if fence == "read-only" else "--bind"
        return [*base.split(), "--die-with-parent", "--cap-drop", "ALL", bind, root, root]
