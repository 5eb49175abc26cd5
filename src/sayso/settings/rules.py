"""The syntax of a permission rule. Both processes check it, so that a slip shows at once."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from sayso.protocol.agent_tools import FIND_TOOLS, USE_TOOL
from sayso.protocol.hosts import Host
from sayso.settings import values

SYNTAX = re.compile(r"([\w*.-]+) *(?:\((.+)\))?", re.DOTALL)
TWO_RULES = re.compile(r"[^(]*\)[ ,]*[A-Za-z]\w*\(")
DOMAIN = re.compile(r"domain: *([\w*.-]+|\[[\da-f:]+\])", re.IGNORECASE)
# Claude Code can match on one argument, as in Bash(run_in_background:true). sayso cannot.
ON_ARGUMENT = re.compile(r"(run_in_background|dangerouslyDisableSandbox|command|file_path):[^*]")
BRACES = re.compile(r"\{[^{}]*,")
CLASS = re.compile(r"(?<!\\)\[([^\]]*)(\]?)")
# These parse, and then match nothing that their writer meant.
NO_PATH_PATTERN = re.compile(r"""^["'`$%]|\w\\[\w*]{2}""")
NO_COMMAND_PATTERN = re.compile(r"""[^\S \t\n]|[\u200b\ufeff]|^(["'`])[^"'`]*\1$|:\*[ |]""")
COMMAND_TOOLS = ("bash", "unsandboxed")
FILE_TOOLS = ("read", "glob", "grep", "edit", "write", "notebookedit")
URL_TOOLS = ("webfetch", "open_page")
NAMING_TOOLS = ("skill", "task")  # their pattern is the name of a skill, or of a sub-agent's role
# Other agents' names for sayso's tools.
ALIASES = {
    "Agent": "Task",
    "MultiEdit": "Edit",
    "NotebookRead": "Read",
    "LS": "Glob",
    "SlashCommand": "Skill",
    "apply_patch": "Edit",
}
_OWN_NAMES = {alias.lower(): own.lower() for alias, own in ALIASES.items()}


def split(text: str) -> tuple[str, str]:
    """A rule's tool, in lower case, and its pattern, which is empty if it covers every call."""
    found = SYNTAX.fullmatch(text.strip())
    if not found or (found[2] and (found[2].isspace() or TWO_RULES.match(found[2]))):
        raise ValueError("one rule, like Bash(git log *), Edit(src/**) or a tool's name")
    tool = _OWN_NAMES.get(found[1].lower(), found[1].lower())
    pattern = (found[2] or "*").strip()
    if pattern == "*":
        return tool, ""
    if tool in COMMAND_TOOLS:
        return tool, re.sub(r" ?:\*$", " *", pattern)
    if tool in FILE_TOOLS:
        if pattern.startswith("!") or pattern.endswith("\\") or "\0" in pattern:
            raise ValueError("a path pattern with no leading !, like Read(docs/**)")
        return tool, pattern
    if tool in NAMING_TOOLS:
        return tool, re.sub(r" \*$", "", pattern).removeprefix("/").lower()
    if tool == "network":
        return tool, str(Host.parse(pattern.removeprefix("domain:")))
    if tool not in URL_TOOLS:
        raise ValueError(
            "a bare name: only Bash, Unsandboxed, Read, Edit, Network, WebFetch, Skill and Task "
            "take (...)"
        )
    if not (domain := DOMAIN.fullmatch(pattern)):
        raise ValueError("a host with no scheme or port, like WebFetch(domain:example.com)")
    return tool, domain[1]


def is_among(name: str, tools: Iterable[str] | None) -> bool:
    """Whether a list of tools, written as rules, names this one. None stands for every tool."""
    if tools is None or name in (FIND_TOOLS, USE_TOOL):  # they only lead to the others
        return True
    named = (split(text)[0] for text in tools if not why_unclear(text))
    return any(fnmatchcase(name.lower(), t) or name.lower().startswith(f"{t}__") for t in named)


def why_unclear(text: object) -> str:
    """What a rule would have to be for sayso to follow it. Empty if it is that."""
    try:
        tool, pattern = split(values.text(text))
    except ValueError as expected:
        return str(expected)
    if ON_ARGUMENT.match(pattern) or (tool == "task" and ":" in pattern):
        return "about a command, a path or a name, and not about another argument"
    if tool in FILE_TOOLS and (BRACES.search(pattern) or _has_bad_class(pattern)):
        return "a gitignore pattern, with well-formed [a-z] and no {a,b}"
    if tool in FILE_TOOLS and NO_PATH_PATTERN.search(pattern):
        return "a path with / between its names, and with no quotes or variables"
    if tool in COMMAND_TOOLS and NO_COMMAND_PATTERN.search(pattern):
        return "a command with plain spaces, no quotes around it, and `:*` only at its end"
    labels = pattern.rstrip(".").split(".") if tool in URL_TOOLS and pattern else []
    if not all(0 < len(label) < 64 for label in labels):
        return "a host's name, like WebFetch(domain:example.com)"
    return ""


def _has_bad_class(pattern: str) -> bool:
    return any(
        not closing or any(low > high for low, high in re.findall(r"(.)-(.)", members))
        for members, closing in CLASS.findall(pattern)
    )


def whole_tool(text: object) -> str:
    """The rule for every call of the tool that an unclear rule seems to be about."""
    found = re.match(r"\s*(mcp__[\w-]+|[A-Za-z_]+)\s*(\(|$)", str(text))
    found = found or re.match(r"\s*(Bash|Read|Edit|Write|WebFetch)\b", str(text), re.IGNORECASE)
    is_one_rule = isinstance(text, str) and not TWO_RULES.match(text)
    return found[1] if found and is_one_rule else "*"


def rule_list(value: object) -> tuple[str, ...]:
    texts = values.texts(value)
    for text in texts:
        try:
            split(text)
        except ValueError as expected:
            raise ValueError(f"{expected}, which {text!r:.100} is not") from None
    return texts
