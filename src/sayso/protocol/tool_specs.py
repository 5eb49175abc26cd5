"""How a tool is described to the agent and its model."""

from dataclasses import dataclass, field
from typing import Literal, Self

from sayso.protocol.json_values import Json

Risk = Literal["read", "write", "execute", "network"]
# What a tool does, for the code that would otherwise have to know it by name.
ToolKind = Literal[
    "read",
    "edit",
    "search",
    "command",
    "job",
    "fetch",
    "remember",
    "delegate",
    "todo",
    "ask_user",
    "other",
]
MCP_PREFIX = "mcp__"  # of a tool that one of the user's MCP servers offers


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
    kind: ToolKind = "other"

    @property
    def schema(self) -> Json:
        """The tool in Chat Completions form."""
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.parameters}}

    @property
    def hints(self) -> Json:
        """What sayso's own server adds to the schema."""
        return {
            "examples": self.examples,
            "returns": self.returns,
            "on_demand": self.on_demand,
            "kind": self.kind,
        }

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(
            name=fields["name"],
            description=fields.get("description") or "",
            parameters=fields.get("parameters") or {"type": "object", "properties": {}},
            examples=tuple(Example(**example) for example in fields.get("examples", ())),
            returns=tuple(fields.get("returns", ())),
            on_demand=fields.get("on_demand", False),
            kind=fields.get("kind", "other"),
        )
