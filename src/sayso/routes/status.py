"""Says what this machine and workspace have, for the banner, completion and `sayso doctor`."""

from importlib.util import find_spec

from sayso.extensions.mcp.servers import McpServers
from sayso.extensions.skills import find_skills
from sayso.protocol import Caller
from sayso.protocol.operations.status import (
    CheckSandbox,
    FindPrograms,
    ListSkills,
    McpServerStatus,
    McpStatus,
    Programs,
    SandboxStatus,
    StartMcpServers,
)
from sayso.workspace.executables import CHROMIUM, find_program
from sayso.workspace.workspace import Workspace

SPARE_SECONDS = 10  # beyond the servers' own limit, so that one which is out of time says so


def check_sandbox(request: CheckSandbox, workspace: Workspace, caller: Caller) -> SandboxStatus:
    from sayso.sandbox.sandbox import Sandbox

    sandbox = workspace.part(Sandbox)
    return {"available": not sandbox.problem, "name": sandbox.name, "problem": sandbox.problem}


def find_programs(request: FindPrograms, workspace: Workspace, caller: Caller) -> Programs:
    chromium = find_program(workspace.root, *CHROMIUM) if find_spec("playwright") else None
    return {"rg": find_program(workspace.root, "rg"), "chromium": chromium}


async def start_mcp_servers(
    request: StartMcpServers, workspace: Workspace, caller: Caller
) -> McpStatus:
    servers = workspace.part(McpServers)
    await servers.start(workspace.settings.mcp_start_seconds + SPARE_SECONDS if request.wait else 0)
    rows = [
        McpServerStatus(
            name=server.name,
            scope=server.scope,
            transport=server.entry.transport,
            tools=list(server.tools),
            problem=server.problem,
        )
        for server in servers.connections.values()
    ]
    return {"servers": rows, "mistakes": servers.mistakes}


def list_skills(request: ListSkills, workspace: Workspace, caller: Caller) -> dict[str, str]:
    return {name: skill.description for name, skill in find_skills(workspace, caller).items()}
