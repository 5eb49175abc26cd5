"""The syntax of a permission rule. Both processes check it, so that a slip shows at once."""

import re

from sayso.settings import values

SYNTAX = re.compile(r"([\w*.-]+) *(?:\((.+)\))?", re.DOTALL)
TWO_RULES = re.compile(r"[^(]*\)[ ,]*[A-Za-z]\w*\(")
DOMAIN = re.compile(r"domain: *([\w*.-]+|\[[\da-f:]+\])", re.IGNORECASE)
COMMAND_TOOLS = ("bash", "unsandboxed")
FILE_TOOLS = ("read", "glob", "grep", "edit", "write")
URL_TOOLS = ("webfetch", "open_page")


def split(text: str) -> tuple[str, str]:
    """A rule's tool, in lower case, and its pattern, which is empty if it covers every call."""
    found = SYNTAX.fullmatch(text.strip())
    if not found or (found[2] and (found[2].isspace() or TWO_RULES.match(found[2]))):
        raise ValueError("one rule, like Bash(git log *), Edit(src/**) or a tool's name")
    tool, pattern = found[1].lower(), (found[2] or "*").strip()
    if pattern == "*":
        return tool, ""
    if tool in COMMAND_TOOLS:
        return tool, re.sub(r" ?:\*$", " *", pattern)
    if tool in FILE_TOOLS:
        if pattern.startswith("!") or pattern.endswith("\\") or "\0" in pattern:
            raise ValueError("a path pattern with no leading !, like Read(docs/**)")
        return tool, pattern
    if tool not in URL_TOOLS:
        raise ValueError("a bare name: only Bash, Unsandboxed, Read, Edit and WebFetch take (...)")
    if not (domain := DOMAIN.fullmatch(pattern)):
        raise ValueError("a host with no scheme or port, like WebFetch(domain:example.com)")
    return tool, domain[1]


def rule_list(value: object) -> tuple[str, ...]:
    texts = values.texts(value)
    for text in texts:
        try:
            split(text)
        except ValueError as expected:
            raise ValueError(f"{expected}, which {text!r:.100} is not") from None
    return texts
