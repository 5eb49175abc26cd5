"""Hooks as a setting, in Claude Code's form: `{EVENT: [{matcher, hooks: [{command}]}]}`."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sayso.protocol import Json
from sayso.settings import rules, values
from sayso.settings.files import plain_key

TOOL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse")
EVENTS = (
    *(*TOOL_EVENTS, "UserPromptSubmit", "Stop"),
    *("SessionStart", "SessionEnd", "PreCompact", "SubagentStart", "SubagentStop", "Notification"),
)
TIMEOUT_SECONDS = 60.0
GROUP_KEYS = ("matcher", "hooks")
KEYS = ("type", "command", "args", "if", "shell", "timeout", "onfailure", "async", "once")
LIKE_PRE_TOOL_USE = re.compile(r"(pre|before)\W*_?tool.*", re.IGNORECASE)
LIKE_A_RULE = re.compile(r"(Bash|Read|Edit|Write|WebFetch)\((?!\?).+\)")
FORM = (
    'like {"PreToolUse": [{"matcher": "Edit|Write", "hooks": [{"type": "command", '
    '"command": "./check.sh", "timeout": 60}]}]}, where a matcher is a regular expression'
)
MALFORMED = f"Hooks must be {FORM}"


@dataclass(frozen=True)
class Hook:
    """One command, and when it runs."""

    event: str
    matcher: str = ""
    command: str = ""
    timeout_seconds: float = TIMEOUT_SECONDS
    args: tuple[str, ...] | None = None  # with these, `command` is a program, run with no shell
    condition: str = ""  # its `if`: a permission rule that the call must match
    blocks_on_failure: bool = False
    in_background: bool = False
    once: bool = False  # in a conversation
    problem: str = ""  # why it cannot run
    unused_keys: tuple[str, ...] = ()

    def __str__(self) -> str:
        words = self.command if self.args is None else shlex.join([self.command, *self.args])
        return f"{self.event} hook `{words}`" if words else f"{self.event} hook"

    __repr__ = __str__

    @property
    def guards_calls(self) -> bool:
        """Whether it is meant to run before a tool, even if its event is misspelt."""
        return bool(LIKE_PRE_TOOL_USE.fullmatch(self.event))

    def matches(self, subject: str) -> bool:
        """`subject` is a tool's name, or what else the event's matchers choose by."""
        names = [subject, *(alias for alias, own in rules.ALIASES.items() if own == subject)]
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            listed = re.split(r"[|, ]+", self.matcher.lower())
            return any(name.lower() in listed for name in names)
        if LIKE_A_RULE.fullmatch(self.matcher):  # it serves as the condition
            return True
        return any(re.search(self.matcher, name) for name in names)


def parse_hooks(value: object) -> tuple[Hook, ...]:
    """For sayso's own files, where a malformed hook is an error."""
    hooks = read_hooks(value)
    if any(hook.problem == MALFORMED for hook in hooks):
        raise ValueError(FORM)
    return hooks


def read_hooks(value: object) -> tuple[Hook, ...]:
    """Every hook, those that cannot run included: each of them has its `problem`."""
    if not isinstance(value, dict):
        return (Hook("PreToolUse", problem=MALFORMED),)  # for all we know
    return tuple(hook for event, groups in value.items() for hook in _of_event(event, groups))


def _of_event(written: str, groups: Any) -> Iterator[Hook]:
    event = next((name for name in EVENTS if name.lower() == written.strip().lower()), None)
    blank = Hook(event or written.strip())
    if not event:
        blank = replace(blank, problem="sayso has no such event")
    if groups and not isinstance(groups, list):
        yield replace(blank, problem=MALFORMED)
        return
    for group in groups or ():
        try:
            matcher = values.text(group.get("matcher") or "")
            matcher = "" if matcher == "*" else re.compile(matcher).pattern
            entries = list(group["hooks"])
        except (ValueError, TypeError, LookupError, AttributeError, re.error):
            yield replace(blank, problem=MALFORMED)
            continue
        unused = tuple(key for key in group if key not in GROUP_KEYS)
        for entry in entries:
            yield _hook(replace(blank, matcher=matcher, unused_keys=unused), entry)


def _hook(blank: Hook, entry: Any) -> Hook:
    try:
        kind = entry.get("type", "command")
        command = values.text(entry["command"]) if kind == "command" else ""
        seconds = values.amount(entry.get("timeout", TIMEOUT_SECONDS))
    except (ValueError, LookupError, AttributeError):
        return replace(blank, problem=MALFORMED)
    hook = replace(blank, command=command, timeout_seconds=seconds)
    fields = {plain_key(key): value for key, value in entry.items() if value is not None}
    hook = _with_condition(hook, fields.get("if"))
    if not command:
        return replace(hook, problem='sayso runs only hooks of the type "command"')
    unused = (*hook.unused_keys, *(key for key in entry if plain_key(key) not in KEYS))
    if hook.condition and hook.event not in TOOL_EVENTS:
        unused += ("if",)
    try:
        return _with_options(replace(hook, unused_keys=unused), fields)
    except ValueError as error:
        return replace(hook, problem=str(error))


def _with_condition(hook: Hook, written: object) -> Hook:
    condition = written or (hook.matcher if LIKE_A_RULE.fullmatch(hook.matcher) else "")
    try:
        if condition:
            rules.split(values.text(condition))
    except ValueError as expected:
        return replace(hook, problem=f"Its `if` must be {expected}")
    return replace(hook, condition=str(condition))


def _with_options(hook: Hook, fields: Json) -> Hook:
    def option(key: str, parse: values.Parser, default: object) -> Any:
        try:
            return parse(fields[key.lower()]) if key.lower() in fields else default
        except ValueError as expected:
            raise ValueError(f"Its `{key}` must be {expected}") from None

    option("shell", values.one_of("bash"), "bash")
    return replace(
        hook,
        args=option("args", _arguments, None),
        blocks_on_failure=option("onFailure", values.one_of("block", "continue"), "") == "block",
        in_background=option("async", values.switch, False),
        once=option("once", values.switch, False),
    )


def _arguments(value: Any) -> tuple[str, ...]:
    values.texts(value)
    return tuple(value)  # as written: an empty argument is one too
