"""What the agent is told of the user's MCP servers."""

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json


async def status(gate: Gate, caller: Caller, wait: bool = False) -> Json:
    """Start the servers, and say how each stands."""
    servers = gate.catalog.servers
    await servers.start(gate.workspace.settings.mcp_start_seconds + 10 if wait else 0)
    rows = [
        {
            "name": link.name,
            "scope": link.scope,
            "transport": link.entry.transport,
            "tools": list(link.tools),
            "problem": link.problem,
        }
        for link in servers.links.values()
    ]
    return {"servers": rows, "mistakes": servers.mistakes}
