"""Hooks as a setting, in Claude Code's form: `{EVENT: [{matcher, hooks: [{command}]}]}`."""

import re
from typing import NamedTuple

from sayso.settings import values

EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop")
TIMEOUT_SECONDS = 60
FORM = (
    'like {"PreToolUse": [{"matcher": "Edit|Write", "hooks": [{"type": "command", '
    '"command": "./check.sh", "timeout": 60}]}]}, where a matcher is a regular expression'
)


class Hook(NamedTuple):
    event: str
    matcher: str
    command: str  # empty for the types that sayso does not run, such as "prompt"
    timeout_seconds: float

    def __repr__(self) -> str:
        return f"{self.event} hook `{self.command}`"

    def matches(self, tool: str) -> bool:
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            return tool.lower() in re.split(r"[|, ]+", self.matcher.lower())
        return bool(re.search(self.matcher, tool))


def parse_hooks(value: object) -> tuple[Hook, ...]:
    try:
        return tuple(
            _hook(event.strip(), group.get("matcher") or "", entry)
            for event, groups in values.table(value).items()
            for group in groups
            for entry in group["hooks"]
        )
    except (ValueError, TypeError, LookupError, AttributeError, re.error):
        raise ValueError(FORM) from None


def _hook(event: str, matcher: str, entry: dict[str, object]) -> Hook:
    is_command = entry.get("type", "command") == "command"
    return Hook(
        next((known for known in EVENTS if known.lower() == event.lower()), event),
        "" if matcher.strip() == "*" else re.compile(matcher.strip()).pattern,
        values.text(entry["command"]) if is_command else "",
        values.amount(entry.get("timeout", TIMEOUT_SECONDS)),
    )
