"""Matches a call against rules that allow nothing: a hook's `if`, and a role's `tools`."""

import os

from sayso.policy.rules import ParsedRule, Rules, host_of, in_each_folder, parse
from sayso.protocol import Json, Rule, SaysoError
from sayso.protocol.agent_tools import FIND_TOOLS, USE_TOOL
from sayso.settings.rules import is_among, why_unclear
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace


def rule_may_cover(workspace: Workspace, name: str, tool: Tool, arguments: Json, text: str) -> bool:
    """It is read as widely as a deny rule, and where the call is unclear the answer is yes."""
    try:
        rule = in_each_folder(Rule("deny", text, "a hook"), workspace.folders)
        if not Rules([rule]).about(name, *_family(tool)).having("deny"):
            return False
        return not rule.pattern or _matches(workspace, rule, tool, arguments)
    except (SaysoError, ValueError, OSError):
        return True


def is_within_tools(
    workspace: Workspace, name: str, tool: Tool, arguments: Json, texts: tuple[str, ...]
) -> bool:
    """Whether a list of tools covers the whole call. It is read as narrowly as allow rules."""
    name = tool.stands_for(arguments).name if tool.stands_for else name
    own = [text for text in texts if is_among(name, [text]) and not why_unclear(text)]
    rules = [parse(Rule("allow", text, "a list of tools"), workspace.root) for text in own]
    if not rules or not all(rule.pattern for rule in rules) or name in (FIND_TOOLS, USE_TOOL):
        return is_among(name, texts)
    subject = _subject_of(tool, arguments)
    if tool.command:
        from sayso.policy import matching
        from sayso.policy.command_line import CommandLine

        line = CommandLine(workspace, subject)
        covered = all(matching.rule_for(command, rules) for command in line.commands)
        return covered and not (line.script.doubt or line.outputs)
    if tool.path:
        subject = str(workspace.resolve(subject))
    return any(rule.matches(host_of(subject) if tool.url else subject) for rule in rules)


def _subject_of(tool: Tool, arguments: Json) -> str:
    argument = tool.command or tool.path or tool.url or tool.subject
    return str(arguments.get(argument) or "") if argument else ""


def _family(tool: Tool) -> list[str]:
    """The name that rules use for all tools of its kind."""
    if tool.command:
        return ["bash"]
    if tool.path:
        return ["edit" if tool.risk == "write" else "read"]
    return ["webfetch"] if tool.url else []


def _matches(workspace: Workspace, rule: ParsedRule, tool: Tool, arguments: Json) -> bool:
    subject = _subject_of(tool, arguments)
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
