"""Tells the model where it is: the folder, the machine, git, the mode and the sandbox."""

import platform
from contextlib import suppress
from datetime import date

from sayso.filesystem.git_status import git_status
from sayso.policy.policy import Policy
from sayso.protocol import Caller, Mode
from sayso.protocol.agent_tools import EXIT_PLAN_MODE
from sayso.protocol.operations.turns import ContextPart, DescribeEnvironment
from sayso.sandbox.sandbox import Sandbox
from sayso.workspace.workspace import Workspace

MODE_MEANINGS: dict[Mode, str] = {
    "plan": "Edits are denied, and what commands write is thrown away. Explore, and if the task "
    f"needs changes, call {EXIT_PLAN_MODE}.",
    "ask": "The user approves each edit, and each command that can change things.",
    "auto": "Edits, sandboxed commands and local git run unasked.",
    "full": "Everything runs unasked.",
}
SANDBOX = (
    "Commands can read all but secret files, write only in the folder and /tmp, "
    "and reach only the hosts that are allowed."
)
DRAFT = "This is a private copy of the folder. Its changes reach the real one only when applied."
OVERLAY = "To rename a folder that was there before, use mv: git mv and rename() fail."
COPY = "An installed environment may still point to the real folder's code."


def describe_environment(
    request: DescribeEnvironment, workspace: Workspace, caller: Caller
) -> ContextPart:
    mode = workspace.part(Policy).mode_of(caller)
    lines = [
        f"Folder: {workspace.root}",
        f"System: {_system()}, {platform.machine()}. Shell: bash",
        f"Date: {date.today().isoformat()}",
        f"Git: {_git(workspace)}",
        f"Mode: {mode}. {MODE_MEANINGS[mode]}",
        f"Sandbox: {_sandbox(workspace, mode)}",
    ]
    allowing = workspace.part(Policy).in_force(caller).about("network").having("allow")
    granted = {
        "Added folders": list(map(str, workspace.added)),
        "Allowed hosts": [] if mode == "plan" else [rule.pattern or "*" for rule in allowing],
        "Variables passed to commands": [] if mode == "plan" else workspace.settings.pass_env,
    }
    lines += [f"{label}: {', '.join(names)}" for label, names in granted.items() if names]
    if workspace.settings.draft:
        lines.append(f"Draft: {DRAFT} {COPY if workspace.settings.copy_of else OVERLAY}")
    return {"label": "environment", "text": "\n".join(lines)}


def _system() -> str:
    if version := platform.mac_ver()[0]:
        return f"macOS {version}"
    with suppress(OSError):
        return f"Linux, {platform.freedesktop_os_release()['PRETTY_NAME']}"
    return platform.system()


def _git(workspace: Workspace) -> str:
    status = git_status(workspace.root)
    if not status:
        return "no repository"
    facts = [f"branch {status.branch}" if status.branch else "detached HEAD"]
    if status.operation:
        facts.append(f"{status.operation} in progress")
    if status.has_conflicts:
        facts.append("with conflicts")
    elif status.is_clean is not None:
        facts.append("clean" if status.is_clean else "with uncommitted changes")
    return ", ".join(facts)


def _sandbox(workspace: Workspace, mode: Mode) -> str:
    if mode == "full":
        return "off"
    if workspace.part(Sandbox).is_known_missing:
        return "none on this machine, so commands ask"
    return SANDBOX
