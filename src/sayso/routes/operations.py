"""The private routes, `POST /workspace/NAME`: what the agent asks of the server besides tools."""

import asyncio
import inspect
import pkgutil
from functools import partial

from pydantic import ConfigDict, ValidationError, validate_call

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, Refusal, SaysoError

# Each is `function(gate, caller, **body)`, plain or async, and is imported when first asked for.
OPERATIONS = {
    "briefing": "sayso.routes.briefing:briefing",
    "writers": "sayso.routes.briefing:writers",
    "programs": "sayso.routes.programs:programs",
    "decline": "sayso.routes.briefing:decline",
    "skills": "sayso.routes.extensions:skills",
    "stop": "sayso.routes.extensions:stop",
    "audit": "sayso.routes.oversight:audit",
    "permissions": "sayso.routes.oversight:permissions",
    "remove_rule": "sayso.routes.oversight:remove_rule",
    "undo": "sayso.undo.operations:undo",
    "redo": "sayso.undo.operations:redo",
    "diff": "sayso.undo.operations:diff",
    "changes": "sayso.undo.operations:changes",
    "evidence": "sayso.routes.evidence:evidence",
    "sandbox": "sayso.routes.sandbox:status",
    "mcp": "sayso.routes.mcp_servers:status",
    "index": "sayso.toolbox.index.operations:step",
    "complete": "sayso.routes.mentions.completion:complete",
    "memory": "sayso.toolbox.memory.operations:read",
    "note": "sayso.toolbox.memory.operations:note",
    "summarise": "sayso.toolbox.memory.operations:summarise",
    "rewrite_memory": "sayso.toolbox.memory.operations:rewrite",
    "forget": "sayso.toolbox.memory.operations:forget",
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
