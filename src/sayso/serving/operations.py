"""The private routes, `POST /workspace/NAME`: what the agent asks of the server besides tools."""

import asyncio
import inspect
import pkgutil
from functools import partial

from pydantic import ConfigDict, ValidationError, validate_call

from sayso.protocol import Caller, Json, Refusal, SaysoError
from sayso.runtime.gate import Gate

# Each is `function(gate, caller, **body)`, plain or async, and is imported when first asked for.
OPERATIONS = {
    "briefing": "sayso.serving.turns:briefing",
    "writers": "sayso.serving.turns:writers",
    "programs": "sayso.serving.programs:programs",
    "decline": "sayso.serving.turns:decline",
    "skills": "sayso.serving.extensions:skills",
    "stop": "sayso.serving.extensions:stop",
    "audit": "sayso.serving.oversight:audit",
    "permissions": "sayso.serving.oversight:permissions",
    "remove_rule": "sayso.serving.oversight:remove_rule",
    "undo": "sayso.serving.history:undo",
    "redo": "sayso.serving.history:redo",
    "diff": "sayso.serving.history:diff",
    "changes": "sayso.serving.history:changes",
    "evidence": "sayso.serving.evidence:evidence",
    "sandbox": "sayso.serving.sandbox:status",
    "mcp": "sayso.serving.mcp_servers:status",
    "index": "sayso.serving.index:step",
    "complete": "sayso.serving.mentions.completion:complete",
    "memory": "sayso.serving.memory:read",
    "note": "sayso.serving.memory:note",
    "summarise": "sayso.serving.memory:summarise",
    "rewrite_memory": "sayso.serving.memory:rewrite",
    "forget": "sayso.serving.memory:forget",
}


async def perform(name: str, gate: Gate, caller: Caller, body: Json) -> object:
    if name not in OPERATIONS:
        raise Refusal(404, f"There is no operation {name!r:.100}.")
    function = pkgutil.resolve_name(OPERATIONS[name])
    checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
    operation = partial(checked, gate, caller, **body)
    try:
        if inspect.iscoroutinefunction(function):
            return await operation()
        return await asyncio.to_thread(operation)
    except Refusal:
        raise
    except (ValidationError, SaysoError, OSError, UnicodeError) as error:
        raise Refusal(400, str(error)) from error
