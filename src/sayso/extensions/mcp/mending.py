"""Mends what real MCP servers send, where the SDK would refuse it."""

from collections.abc import Awaitable, Callable
from typing import Any

import httpx2

from sayso.protocol import Json


async def mend_status(response: httpx2.Response) -> None:
    """After a restart, many servers answer 400 to an old session, where the protocol says 404."""
    if response.status_code == 400 and "mcp-session-id" in response.request.headers:
        response.status_code = 404


async def mend_answer(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """The SDK refuses a whole answer over one odd part of it."""
    answer = await call_next(message)
    if message.method == "tools/list" and isinstance(answer.get("tools"), list):
        named = [
            t for t in answer["tools"] if isinstance(t, dict) and isinstance(t.get("name"), str)
        ]
        return answer | {"tools": [_plain_tool(tool) for tool in named]}
    if message.method == "tools/call" and "structuredContent" in answer:
        return answer | {"content": answer.get("content") or []}
    return answer


def _plain_tool(tool: Json) -> Json:
    """Only the parts that sayso uses, in the shapes that the SDK takes."""
    schema = tool["inputSchema"] if isinstance(tool.get("inputSchema"), dict) else {}
    kinds = {"properties": dict, "required": list, "$schema": str}
    schema = {key: part for key, part in schema.items() if isinstance(part, kinds.get(key, object))}
    schema["properties"] = {
        name: part if isinstance(part, dict) else {}
        for name, part in schema.get("properties", {}).items()
    }
    if "required" in schema:
        schema["required"] = [name for name in schema["required"] if isinstance(name, str)]
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or tool.get("title") or ""),
        "inputSchema": schema | {"type": "object"},
    }
