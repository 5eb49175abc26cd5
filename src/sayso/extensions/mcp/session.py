"""Speaks MCP to one server, through the official SDK. It takes a second to import."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError

from sayso.protocol import LOOPBACK_NAMES, Json
from sayso.settings.mcp import ServerEntry
from sayso.storage import open_for_append
from sayso.workspace.call import Output, ToolError
from sayso.workspace.environment import command_environment
from sayso.workspace.workspace import Workspace

MAX_PAGES = 1000


class McpSession:
    """An open exchange with a running server."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def tools(self) -> list[types.Tool]:
        if not self._client.server_capabilities.tools:
            return []
        tools: list[types.Tool] = []
        cursor, seen = None, set[str | None]()
        while cursor not in seen and len(seen) < MAX_PAGES:
            seen.add(cursor)
            page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            cursor = page.next_cursor or None
        return tools

    async def call(self, tool: str, arguments: Json, seconds: float, output: Output) -> Json:
        """Raises ConnectionError if the server is gone, and ToolError for any other failure."""

        async def show(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            await output(f"{message or count}\n")

        try:
            answer = await self._client.call_tool(tool, arguments, seconds, show)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise ConnectionError(str(error)) from error
        except RequestTimeoutError:
            raise ToolError(f"No answer came in {seconds:g} s. The call may have run.") from None
        except Exception as error:  # whatever another program sent, it is no fault of ours
            raise ToolError(f"The MCP call failed: {error!s:.2000}") from error
        return answer.model_dump(by_alias=True, mode="json", exclude_none=True)


@asynccontextmanager
async def connect(
    workspace: Workspace, entry: ServerEntry, log: Path, on_new_tools: Callable[[], None]
) -> AsyncIterator[McpSession]:
    async def listen(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            on_new_tools()

    async with AsyncExitStack() as stack:
        if entry.transport == "stdio":
            errors = stack.enter_context(os.fdopen(open_for_append(log), "w"))
            errors.truncate(0)
            transport = stdio_client(_program(workspace, entry), errors)
        elif entry.transport == "sse":
            transport = sse_client(entry.target, entry.env_or_headers, sse_read_timeout=24 * 3600)
        else:
            http = httpx2.AsyncClient(
                headers=entry.env_or_headers,
                timeout=httpx2.Timeout(30, read=None),  # each call has its own limit
                trust_env=urlsplit(entry.target).hostname not in LOOPBACK_NAMES,  # proxies
                event_hooks={"response": [_require_admission]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(entry.target, http_client=http)
        client = Client(
            transport,
            client_info=types.Implementation(name="sayso", version=version("sayso")),
            message_handler=listen,
            validate_tool_results=False,  # the call has run by then, and a model can read any shape
            cache=None,
        )
        yield McpSession(await stack.enter_async_context(client))


def _program(workspace: Workspace, entry: ServerEntry) -> StdioServerParameters:
    hidden = workspace.settings.secret_variables
    inherited = {k: v for k, v in command_environment(workspace.root).items() if k not in hidden}
    # The whole PATH, since a server may be installed beside sayso, or be sayso.
    variables = inherited | {"PATH": os.environ.get("PATH", os.defpath)} | entry.env_or_headers
    command = os.path.expanduser(entry.target)
    return StdioServerParameters(
        command=command, args=entry.args, env=variables, cwd=workspace.resolve(entry.cwd)
    )


async def _require_admission(response: httpx2.Response) -> None:
    """The SDK would report this with no status."""
    if response.status_code in (401, 403) and response.request.method == "POST":
        raise PermissionError(f"HTTP {response.status_code}, so check the token in its headers")
