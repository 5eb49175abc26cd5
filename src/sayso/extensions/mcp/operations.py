"""Answers `sayso mcp list`, `login` and `logout`."""

import asyncio
from typing import TYPE_CHECKING, Any

from sayso.extensions.mcp.connection import McpConnection
from sayso.extensions.mcp.servers import McpServers
from sayso.protocol import Caller, UsageError
from sayso.protocol.operations.mcp import (
    BeginMcpLogin,
    FinishMcpLogin,
    LoggedOut,
    LoginPage,
    McpLogout,
    McpServerStatus,
    McpStatus,
    StartMcpServers,
)
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.extensions.mcp.oauth import BrowserVisit


class PendingLogins:
    """The logins that wait for the user's browser, by server."""

    def __init__(self, workspace: Workspace) -> None:
        self.waiting: dict[str, tuple[BrowserVisit, asyncio.Task[None]]] = {}

    async def close(self) -> None:
        tasks = [task for _, task in self.waiting.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def start_servers(
    request: StartMcpServers, workspace: Workspace, caller: Caller
) -> McpStatus:
    servers = workspace.part(McpServers)
    await servers.start(0)
    if request.wait and servers.connections:
        await asyncio.wait([server.start_again_if_down() for server in servers.connections])
    return {
        "servers": [_status_of(server) for server in servers.connections],
        "mistakes": servers.lists.mistakes,
        "left_out": {unused.name: unused.reason for unused in servers.lists.left_out},
    }


async def begin_login(request: BeginMcpLogin, workspace: Workspace, caller: Caller) -> LoginPage:
    from sayso.extensions.mcp.oauth import BrowserVisit

    server = workspace.part(McpServers).named(request.name)
    if server.entry.transport == "stdio":
        raise UsageError(f"{server.name} is a command. Only a server with a URL takes a login.")
    waiting = workspace.part(PendingLogins).waiting
    if earlier := waiting.get(server.name):
        earlier[1].cancel()
    visit = BrowserVisit(request.redirect_uri)
    task = asyncio.create_task(_log_in(server, visit))
    waiting[server.name] = visit, task
    seconds = workspace.settings.mcp_start_seconds
    outcomes: list[asyncio.Future[Any]] = [task, visit.url]
    await asyncio.wait(outcomes, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    if visit.url.done():
        return {"url": visit.url.result()}
    if task.cancel():
        raise UsageError(f"MCP server {server.name!r} did not answer in {seconds:g} s.")
    await task
    raise UsageError(f"MCP server {server.name!r} asks for no login.")


async def finish_login(
    request: FinishMcpLogin, workspace: Workspace, caller: Caller
) -> McpServerStatus:
    server = workspace.part(McpServers).named(request.name)
    if not (pending := workspace.part(PendingLogins).waiting.pop(server.name, None)):
        raise UsageError(f"No login has begun. Run `sayso mcp login {server.name}`.")
    visit, task = pending
    visit.answer.set_result(request.query)
    await task
    await server.close()
    await asyncio.wait([server.start()])
    return _status_of(server)


async def log_out(request: McpLogout, workspace: Workspace, caller: Caller) -> LoggedOut:
    from sayso.extensions.mcp.oauth import revoke

    server = workspace.part(McpServers).named(request.name)
    if not server.login.exists:
        raise UsageError(f"You are not logged in to {server.name}.")
    await server.close()
    try:
        return {"revoked": await revoke(server.login.load())}
    except (OSError, LookupError):  # the file is damaged
        return {"revoked": False}
    finally:
        server.login.remove()


async def _log_in(server: McpConnection, visit: "BrowserVisit") -> None:
    try:
        async with await server.open_session(lambda: None, visit) as session:
            await session.offer()  # some servers first ask for a login here
    except Exception as error:  # another program's failure must never become ours
        raise UsageError(server.explain(error)) from None


def _status_of(server: McpConnection) -> McpServerStatus:
    port = server.entry.oauth.get("callbackPort", "")
    return McpServerStatus(
        name=server.name,
        scope=server.listed.scope,
        transport=server.entry.transport,
        tools=list(server.tools),
        problem=server.problem,
        prompts=list(server.prompts),
        resources=[resource["uri"] for resource in server.offer.resources or ()],
        callback_port=int(port) if port.isdecimal() else 0,
    )
