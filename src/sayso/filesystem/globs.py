"""Turns a glob, as git reads one, into a regular expression that cannot backtrack for long.

pathspec reads the same globs, but takes over 5 s on one such as `*a*a*a*a*a*a*a*a*b`, against
0.1 ms here. Patterns come from the model and from cloned projects, so they may be that bad.
"""

import re
import string

MAX_GLOB_CHARACTERS = 16_000  # once its braces are written out
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "punct": re.escape(string.punctuation),
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


def glob_regex(glob: str) -> str:
    """For a whole path. `*`, `?` and `[a-z]` stay within a name, and `**` spans folders."""
    *folders, last = glob.split("/")
    if last == "**":
        folders, last = [*folders, "**"], "?*"
    runs = [""]
    for folder in folders:
        if folder == "**":
            runs.append("")
        else:
            runs[-1] += _name_regex(folder) + "/"
    runs[-1] += _name_regex(last)
    return _joined(runs, gap="(?:[^/]*/)*")


def expand_braces(pattern: str) -> list[str]:
    """`*.{c,h}` is `*.c` and `*.h`."""
    done, pending = [], [pattern]
    while pending:
        glob = pending.pop()
        if braces := _BRACES.search(glob):
            before, after = glob[: braces.start()], glob[braces.end() :]
            pending += (before + choice.strip() + after for choice in braces[1].split(","))
        else:
            done.append(glob)
        if sum(map(len, done + pending)) + len(done) > MAX_GLOB_CHARACTERS:
            raise ValueError("The pattern has too many {a,b} alternatives. Use fewer.")
    return done


def literal(name: str) -> str:
    """The glob that matches just this text."""
    return re.sub(r"[\\*?\[\]{},]", r"\\\g<0>", name)


def _name_regex(glob: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(glob):
        if token == "*":
            runs.append("")
        elif token == "?":
            runs[-1] += "[^/]"
        elif token[0] == "[" and len(token) > 1:
            runs[-1] += _set_regex(token[1:-1])
        else:
            runs[-1] += re.escape(token[-1])
    return _joined(runs, gap="[^/]*")


def _set_regex(body: str) -> str:
    negated = body[0] in "!^"
    members = ""
    for class_name, low, high in _MEMBER.findall(body[1:] if negated else body):
        if class_name:
            members += _CLASSES.get(class_name, "")
        else:
            members += f"{re.escape(low)}-{re.escape(max(low, high))}"
    if negated:
        return f"[^/{members}]"
    return f"(?!/)[{members}]" if members else "(?!)"


def _joined(runs: list[str], gap: str) -> str:
    """Each inner run takes its first fit for good, so `*a*a*a*b` is as quick as `*b`."""
    if len(runs) == 1:
        return runs[0]
    first, *inner, last = runs
    return first + "".join(f"(?>{gap}?{run})" for run in inner) + gap + last
