"""In a draft, a call that could reach past it asks, whatever the mode and the rules allow."""

from dataclasses import replace

from sayso.policy.visibility import is_own_temp
from sayso.protocol import Json
from sayso.workspace.call import Verdict
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace

RULE = "built-in: beyond the draft"


def beyond_draft(
    workspace: Workspace, tool: Tool, arguments: Json, verdict: Verdict
) -> Verdict | None:
    """The verdict that takes this one's place, if any does."""
    if verdict.effect == "deny" or not (why := _way_out(workspace, tool, arguments, verdict)):
        return None
    reason = f"{why}, so the draft cannot hold back what it changes."
    return replace(verdict, effect="ask", rule=RULE, reason=reason, always=(), decided_by="guard")


def _way_out(workspace: Workspace, tool: Tool, arguments: Json, verdict: Verdict) -> str:
    if tool.runs_elsewhere:
        return "This tool runs in another program"
    if tool.path and verdict.writes:
        path = workspace.resolve(str(arguments[tool.path] or "."))
        return "" if workspace.holds(path) or is_own_temp(path) else f"{path} is outside the draft"
    if not (real := workspace.settings.copy_of):
        return ""
    if tool.command:
        is_loose = verdict.writes and verdict.sandbox_level == "none"
        names_real = str(real) in arguments[tool.command]
        return "This command names the real folder" if is_loose and names_real else ""
    may_write = tool.risk in ("write", "execute") and not tool.harmless and tool.kind != "remember"
    return "This tool can still see the real folder" if may_write else ""
