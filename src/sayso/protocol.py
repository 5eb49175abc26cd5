"""What the agent and the tool server say to each other over HTTP."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any, Literal, Self, get_args
from urllib.parse import quote, unquote

Json = dict[str, Any]
Risk = Literal["read", "write", "execute", "network"]
Mode = Literal["plan", "ask", "auto", "full"]
Effect = Literal["deny", "ask", "allow"]

MODES: tuple[Mode, ...] = get_args(Mode)  # from the strictest to the loosest
EFFECTS: tuple[Effect, ...] = get_args(Effect)  # in the order that rules are checked
NDJSON = "application/x-ndjson"
TICKET_HEADER = "Sayso-Ticket"
ALWAYS_HEADER = "Sayso-Always"
MCP_PREFIX = "mcp__"  # of a tool that one of the user's MCP servers offers
MAX_NESTING = 64  # of the JSON in a call


class SaysoError(Exception):
    """A failure whose message names the cause and the fix, so it is shown with no traceback."""


class UsageError(SaysoError):
    """A flag or a setting is wrong."""


class Refusal(SaysoError):
    """A request that a server turns down, with the HTTP status that says why."""

    def __init__(self, status: int, detail: str, **facts: object) -> None:
        super().__init__(detail)
        self.status = status
        self.body: Json = {"detail": detail, **facts}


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

    def to_headers(self) -> dict[str, str]:
        # Models choose call ids and users write rules, so both are kept to plain ASCII.
        headers = {
            "Sayso-Conversation": self.conversation,
            "Sayso-Turn": self.turn,
            "Sayso-Call": quote(self.call, errors="replace")[:200],
            "Sayso-Mode": self.mode,
            "Sayso-Rules": self.rules and json.dumps([astuple(rule) for rule in self.rules]),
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
        )


def _rules_from(header: str) -> tuple[Rule, ...]:
    try:
        rules = tuple(Rule(effect, text, source) for effect, text, source in json.loads(header))
        if all(r.effect in EFFECTS and type(r.text) is type(r.source) is str for r in rules):
            return rules
    except (ValueError, TypeError, RecursionError):
        pass
    raise UsageError('Sayso-Rules must be a JSON list like [["allow", "Bash(ls *)", "my script"]].')


@dataclass(frozen=True)
class Example:
    """A request in a user's words, and the arguments of the call that serves it."""

    request: str
    arguments: Json = field(default_factory=dict)


@dataclass(frozen=True)
class ToolSpec:
    """A tool as `GET /tools` describes it. Other servers give only the first three fields."""

    name: str
    description: str
    parameters: Json
    examples: tuple[Example, ...] = ()
    returns: tuple[str, ...] = ()  # the fields of a result
    on_demand: bool = False  # left out of the model's list, and reached through the finder

    @property
    def schema(self) -> Json:
        """The tool in Chat Completions form."""
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.parameters}}

    @property
    def hints(self) -> Json:
        """What sayso's own server adds to the schema."""
        return {"examples": self.examples, "returns": self.returns, "on_demand": self.on_demand}

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(
            name=fields["name"],
            description=fields.get("description") or "",
            parameters=fields.get("parameters") or {"type": "object", "properties": {}},
            examples=tuple(Example(**example) for example in fields.get("examples", ())),
            returns=tuple(fields.get("returns", ())),
            on_demand=fields.get("on_demand", False),
        )


@dataclass(frozen=True)
class Approval:
    """The body of a 428: a call that waits for the user's yes."""

    detail: str  # why it asks
    risk: Risk
    rule: str  # the rule or mode that made it ask
    preview: str  # the diff, or the whole command
    ticket: str
    always: tuple[str, ...] = ()  # the narrow allow rules that an "always" would save

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        detail, rule, preview = (
            str(fields.get(name, "")) for name in ("detail", "rule", "preview")
        )
        always = tuple(fields.get("always", ()))
        return cls(detail, fields.get("risk", "execute"), rule, preview, fields["ticket"], always)


def as_json(value: object) -> str:
    """Serialise our dataclasses as one line of ASCII, which any file or socket takes."""
    return json.dumps(value, default=vars, separators=(",", ":"))


def nests_too_deep(value: object, room: int = MAX_NESTING) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return room == 0 or any(nests_too_deep(part, room - 1) for part in parts)
