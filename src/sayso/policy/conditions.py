"""Matches a call against a rule that decides nothing itself, such as a hook's `if`."""

import os

from sayso.policy.rules import ParsedRule, Rules, host_of, parse
from sayso.protocol import Json, Rule, SaysoError
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace


def rule_may_cover(workspace: Workspace, name: str, tool: Tool, arguments: Json, text: str) -> bool:
    """It is read as widely as a deny rule, and where the call is unclear the answer is yes."""
    try:
        rule = parse(Rule("deny", text, "a hook"), workspace.root)
        if not Rules([rule]).about(name, *_family(tool)).having("deny"):
            return False
        return not rule.pattern or _matches(workspace, rule, tool, arguments)
    except (SaysoError, ValueError, OSError):
        return True


def _family(tool: Tool) -> list[str]:
    """The name that rules use for all tools of its kind."""
    if tool.command:
        return ["bash"]
    if tool.path:
        return ["edit" if tool.risk == "write" else "read"]
    return ["webfetch"] if tool.url else []


def _matches(workspace: Workspace, rule: ParsedRule, tool: Tool, arguments: Json) -> bool:
    subject = str(arguments.get(tool.command or tool.path or tool.url or tool.subject) or "")
    if tool.command:
        from sayso.policy import matching
        from sayso.policy.command_line import CommandLine

        script = CommandLine(workspace, subject).script
        return bool(script.doubt or rule.matches(subject)) or any(
            matching.may_match(rule, command)
            or any(map(rule.matches, matching.every_spelling(command)))
            for command in script.commands
        )
    if tool.path:
        named = os.path.normpath(workspace.root / os.path.expanduser(subject))
        return bool(rule.matches(named) or rule.matches(str(workspace.resolve(subject))))
    return bool(rule.matches(host_of(subject) if tool.url else subject))
