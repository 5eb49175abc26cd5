"""Who makes a call and under which rules, and the approval that it may need."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Literal, Self, get_args
from urllib.parse import quote, unquote

from sayso.protocol.errors import UsageError
from sayso.protocol.json_values import Json
from sayso.protocol.tool_specs import Risk

Mode = Literal["plan", "ask", "auto", "full"]
Effect = Literal["deny", "ask", "allow"]
# What settled a call. The ceiling is --max-mode, and a guard is one of sayso's own fixed checks.
Decider = Literal["rule", "mode", "hook", "ceiling", "guard"]

MODES: tuple[Mode, ...] = get_args(Mode)  # from the strictest to the loosest
EFFECTS: tuple[Effect, ...] = get_args(Effect)  # in the order that rules are checked
APPROVAL_STATUS = 428
NDJSON = "application/x-ndjson"
TICKET_HEADER = "Sayso-Ticket"
ALWAYS_HEADER = "Sayso-Always"
LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})


@dataclass(frozen=True)
class Rule:
    """One permission rule, such as `Bash(git log *)`, and the file or flag that it came from."""

    effect: Effect
    text: str
    source: str


@dataclass(frozen=True)
class Caller:
    """Who makes a call, and under which mode and rules. Travels in the `Sayso-*` headers."""

    conversation: str = ""
    turn: str = ""
    call: str = ""
    mode: Mode | None = None
    rules: tuple[Rule, ...] = ()
    traceparent: str = ""  # the span that the call is part of, while traces are on
    context: str = ""  # a sub-agent's own conversation; empty for the main one
    role: str = ""  # that sub-agent's `subagent_type`
    tools: tuple[str, ...] | None = None  # as rules. With these, every other call is denied
    step: str = ""  # the same for all the calls of one reply

    @property
    def reader(self) -> str:
        """Names one model's history, to which the files and instructions that it saw belong."""
        return self.context or self.conversation

    @property
    def is_model(self) -> bool:
        """Whether a model asked for this call, and not a program such as curl."""
        return bool(self.call and self.reader)

    def to_headers(self) -> dict[str, str]:
        # Models choose call ids and users write rules, so both are kept to plain ASCII.
        headers = {
            "Sayso-Conversation": self.conversation,
            "Sayso-Turn": self.turn,
            "Sayso-Call": quote(self.call, errors="replace")[:200],
            "Sayso-Mode": self.mode,
            "Sayso-Rules": self.rules and json.dumps([astuple(rule) for rule in self.rules]),
            "Sayso-Context": self.context,
            "Sayso-Role": quote(self.role, errors="replace"),
            "Sayso-Tools": self.tools is not None and json.dumps(self.tools),
            "Sayso-Step": self.step,
            "traceparent": self.traceparent,
        }
        return {name: value for name, value in headers.items() if value}

    @classmethod
    def from_headers(cls, headers: Mapping[str, str]) -> Self:
        mode = headers.get("Sayso-Mode", "").strip().lower() or None
        if mode not in (None, *MODES):
            raise UsageError(f"Sayso-Mode is {mode!r}. Use one of: {', '.join(MODES)}.")
        return cls(
            conversation=headers.get("Sayso-Conversation", ""),
            turn=headers.get("Sayso-Turn", ""),
            call=unquote(headers.get("Sayso-Call", "")),
            mode=mode,
            rules=_rules_from(headers.get("Sayso-Rules") or "[]"),
            traceparent=headers.get("traceparent", ""),
            context=headers.get("Sayso-Context", ""),
            role=unquote(headers.get("Sayso-Role", "")),
            tools=_tools_from(headers.get("Sayso-Tools") or "null"),
            step=headers.get("Sayso-Step", ""),
        )


def _tools_from(header: str) -> tuple[str, ...] | None:
    with suppress(ValueError, RecursionError):
        if (tools := json.loads(header)) is None:
            return None
        if isinstance(tools, list) and all(isinstance(tool, str) for tool in tools):
            return tuple(tools)
    raise UsageError('Sayso-Tools must be a JSON list like ["Read", "Bash(git log *)"].')


def _rules_from(header: str) -> tuple[Rule, ...]:
    try:
        rules = tuple(Rule(effect, text, source) for effect, text, source in json.loads(header))
        if all(r.effect in EFFECTS and type(r.text) is type(r.source) is str for r in rules):
            return rules
    except (ValueError, TypeError, RecursionError):
        pass
    raise UsageError('Sayso-Rules must be a JSON list like [["allow", "Bash(ls *)", "my script"]].')


@dataclass(frozen=True)
class Approval:
    """The body of a 428: a call that waits for the user's yes."""

    detail: str  # why it asks
    risk: Risk
    rule: str  # the rule or mode that made it ask
    preview: str  # the diff, or the whole command
    ticket: str
    always: tuple[str, ...] = ()  # the narrow allow rules that an "always" would save
    decided_by: Decider = "rule"
    hosts: tuple[str, ...] = ()  # that a command asks for. They can be allowed for a conversation
    is_routine_edit: bool = False  # if so, all such edits can be allowed for a conversation

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(
            detail=str(fields.get("detail", "")),
            risk=fields.get("risk", "execute"),
            rule=str(fields.get("rule", "")),
            preview=str(fields.get("preview", "")),
            ticket=fields["ticket"],
            always=tuple(fields.get("always", ())),
            decided_by=fields.get("decided_by", "rule"),
            hosts=tuple(fields.get("hosts", ())),
            is_routine_edit=bool(fields.get("is_routine_edit")),
        )

    @property
    def conversation_rules(self) -> tuple[Rule, ...]:
        """What the answer "conversation" allows. Empty where that answer is not offered."""
        texts = self.always if self.hosts else ("Edit",) if self.is_routine_edit else ()
        return tuple(Rule("allow", text, "your answer in this conversation") for text in texts)
