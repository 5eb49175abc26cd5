"""What the agent and the tool server say to each other over HTTP."""

from sayso.protocol.calls import (
    ALWAYS_HEADER,
    APPROVAL_STATUS,
    EFFECTS,
    LOOPBACK_NAMES,
    MODES,
    NDJSON,
    TICKET_HEADER,
    Approval,
    Caller,
    Decider,
    Effect,
    Mode,
    Rule,
)
from sayso.protocol.errors import Refusal, SaysoError, UsageError
from sayso.protocol.json_values import MAX_NESTING, Json, as_json, nests_too_deep
from sayso.protocol.tool_specs import MCP_PREFIX, Example, Risk, ToolKind, ToolSpec

__all__ = [
    "ALWAYS_HEADER",
    "APPROVAL_STATUS",
    "EFFECTS",
    "LOOPBACK_NAMES",
    "MAX_NESTING",
    "MCP_PREFIX",
    "MODES",
    "NDJSON",
    "TICKET_HEADER",
    "Approval",
    "Caller",
    "Decider",
    "Effect",
    "Example",
    "Json",
    "Mode",
    "Refusal",
    "Risk",
    "Rule",
    "SaysoError",
    "ToolKind",
    "ToolSpec",
    "UsageError",
    "as_json",
    "nests_too_deep",
]
