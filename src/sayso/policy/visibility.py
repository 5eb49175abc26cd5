"""What file tools see outside the workspace: the same as a sandboxed command does."""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from sayso.policy.rules import Rules
from sayso.protocol import Mode
from sayso.sandbox.caches import Caches
from sayso.sandbox.layout import shown_in_temp
from sayso.sandbox.sandbox import Sandbox
from sayso.settings.places import user_folders
from sayso.settings.rules import FILE_TOOLS
from sayso.workspace.paths import lies_in
from sayso.workspace.temp import TEMP, TEMP_VIEW, TempView
from sayso.workspace.workspace import Workspace

SYSTEM = (Path("/proc"), Path("/dev"), Path("/run"))
OF_A_PROCESS = re.compile(r"/proc/\d+(/|$)")  # its `environ` may hold the model key


def temp_view(
    workspace: Workspace, conversation: str, mode: Mode, rules: Callable[[], Rules]
) -> TempView:
    """`rules` are only asked for once a path leads into /tmp."""
    settings = workspace.settings

    @cache
    def shared_folders() -> list[Path]:
        return [*shown_in_temp(workspace), settings.state, *user_folders(settings.config)]

    def is_this_machines(path: str) -> bool:
        if mode == "full" or sys.platform != "linux" or lies_in(path, *workspace.folders):
            return True
        leads_to_workspace = path != str(TEMP) and lies_in(workspace.root, path)
        if leads_to_workspace or lies_in(path, *shared_folders()):
            return True
        naming = rules().unconfined().about(*FILE_TOOLS).having("allow")
        is_named = any(rule.pattern and rule.matches(path) for rule in naming)
        return is_named or bool(workspace.part(Sandbox).problem)

    def in_caches(path: str) -> str:
        if mode in ("plan", "full") or lies_in(path, *workspace.folders):
            return path
        return str(Caches(workspace.caches).as_added(Path(path)))

    return TempView(workspace.temp.of(conversation), is_this_machines, in_caches)


def is_never_seen(workspace: Workspace, real: Path) -> bool:
    """Not even with a rule: what other processes and other conversations hold."""
    is_anothers = lies_in(real, workspace.temp.parent) and not is_own_temp(real)
    return is_anothers or bool(OF_A_PROCESS.match(str(real)))


def unseen_places(workspace: Workspace, mode: Mode) -> Callable[[Path], bool]:
    """Whether the sandbox keeps a real path from commands, though it is no secret."""
    shown = shown_in_temp(workspace)
    hidden = [*SYSTEM, workspace.settings.config.resolve(), workspace.temp.parent]

    def is_unseen(real: Path) -> bool:
        if workspace.may_write(real) and not lies_in(real, "/proc"):
            return False
        if lies_in(real, workspace.caches):
            return mode == "plan"
        if lies_in(real, *hidden):
            return True
        return mode != "full" and lies_in(real, TEMP) and not lies_in(real, *shown)

    return is_unseen


def is_own_temp(real: Path) -> bool:
    view = TEMP_VIEW.get()
    return bool(view and lies_in(real, view.folder))
