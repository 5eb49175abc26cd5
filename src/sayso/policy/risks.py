"""Judges a tool that names no file and no command, by the risk that it declares."""

from dataclasses import replace

from sayso.policy.rules import Rules
from sayso.policy.verdicts import PLAN, by_mode
from sayso.protocol import MCP_PREFIX, Mode
from sayso.workspace.call import Verdict
from sayso.workspace.tool import Tool


def judge_by_risk(
    name: str, tool: Tool, subject: str, is_own_server: bool, mode: Mode, rules: Rules
) -> Verdict:
    """No sandbox holds what such a tool executes."""
    is_free = tool.harmless or tool.risk == "read"
    names = [name]
    if tool.url:
        names.append("webfetch")
    elif tool.risk == "write" and not is_free:
        names.append("edit")
    own = rules.about(*names)
    subjects = [subject] if subject else []
    rule = own.limit(*subjects) or own.find("allow", *subjects)
    # Only the user can tell which of an MCP server's tools just look.
    is_vouched = name.startswith(MCP_PREFIX) and rule and rule.rule.effect == "allow"
    if mode == "plan" and not (is_free or is_vouched) and tool.risk != "network":
        return rule.verdict(name) if rule and rule.rule.effect == "deny" else PLAN
    if rule:
        verdict = rule.verdict(subject or name)
    elif is_free or mode == "full" or (mode == "auto" and (tool.risk == "write" or is_own_server)):
        verdict = by_mode("allow", mode)
    else:
        does = {
            "write": "makes a lasting change",
            "execute": "acts where no sandbox holds it",
            "network": f"reaches {subject}" if subject else "uses the network",
        }
        verdict = by_mode("ask", mode, f"{name} {does[tool.risk]}.")
    return replace(verdict, writes=tool.writes_anywhere or (tool.risk == "execute" and not is_free))
