"""Speaks MCP to one server, through the official SDK. It takes a second to import."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)
from pydantic import BaseModel, ValidationError

from sayso.extensions.mcp.mending import mend_answer, mend_status
from sayso.extensions.mcp.offer import Offer
from sayso.extensions.mcp.remote import SessionExpired
from sayso.protocol import LOOPBACK_NAMES, Json
from sayso.settings.mcp import ServerEntry
from sayso.storage import open_for_append
from sayso.workspace.call import Output, ToolError
from sayso.workspace.environment import command_environment
from sayso.workspace.workspace import Workspace

MAX_PAGES = 1000
MAX_RESOURCE_PAGES = 10  # they only serve completion, and a server may have millions
EXTRA_LIST_SECONDS = 5  # for prompts and resources, whose failure must not cost the tools
LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)


class McpSession:
    """An open exchange with a running server."""

    def __init__(self, client: Client, call_seconds: float) -> None:
        self._client, self._seconds = client, call_seconds

    async def offer(self) -> Offer:
        client, has = self._client, self._client.server_capabilities
        tools = await _every_page(client.list_tools, "tools", MAX_PAGES) if has.tools else []
        problems: list[str] = []

        async def extra(method: Callable[..., Awaitable[Any]], name: str, pages: int) -> list[Json]:
            try:
                with anyio.fail_after(EXTRA_LIST_SECONDS):
                    return await _every_page(method, name, pages)
            except (MCPError, ValidationError, TimeoutError) as error:
                problems.append(f"did not list its {name} ({str(error) or 'no answer':.100})")
                return []

        prompts, resources = [], None
        if has.prompts:
            prompts = await extra(client.list_prompts, "prompts", MAX_PAGES)
        if has.resources:
            resources = await extra(client.list_resources, "resources", MAX_RESOURCE_PAGES)
        return Offer(tools, prompts, resources, (client.instructions or "").strip(), problems)

    async def follow_changes(self, on_change: Callable[[], None]) -> None:
        """From protocol 2026-07-28 on, a server tells of changes only when it is asked to."""
        has = self._client.server_capabilities
        lists = {"tools": has.tools, "prompts": has.prompts, "resources": has.resources}
        wanted: Json = {
            f"{name}_list_changed": True for name, it in lists.items() if it and it.list_changed
        }
        if wanted:
            with suppress(Exception):  # an older server refuses, and tells of them unasked
                async with self._client.listen(**wanted) as changes:
                    on_change()  # one may have come before we listened
                    async for _ in changes:
                        on_change()

    async def call(self, tool: str, arguments: Json, output: Output) -> Json:
        async def show(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            await output(f"{message or count}\n")

        return await self._answer(self._client.call_tool(tool, arguments, None, show))

    async def read_resource(self, uri: str) -> Json:
        return await self._answer(self._client.read_resource(uri))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return await self._answer(self._client.get_prompt(name, arguments))

    async def _answer(self, request: Awaitable[BaseModel]) -> Json:
        """Raises ConnectionError if the server is gone, and ToolError for any other failure."""
        try:
            with anyio.fail_after(self._seconds):
                return _as_json(await request)
        except SessionNotFoundError as error:
            raise SessionExpired(str(error)) from error
        except ConnectionClosedError as error:
            raise ConnectionError(str(error)) from error
        except (RequestTimeoutError, TimeoutError):
            late = f"No answer came in {self._seconds:g} s. The call may have run."
            raise ToolError(late) from None
        except Exception as error:  # whatever another program sent, it is no fault of ours
            raise ToolError(f"The MCP call failed: {error!s:.2000}") from error


@asynccontextmanager
async def connect(
    workspace: Workspace,
    entry: ServerEntry,
    log: Path,
    on_change: Callable[[], None],
    auth: httpx2.Auth | None = None,
) -> AsyncIterator[McpSession]:
    async def listen(message: object) -> None:
        if isinstance(message, LIST_CHANGES):
            on_change()

    async def list_roots(context: object) -> types.ListRootsResult:
        roots = [{"uri": folder.as_uri(), "name": folder.name} for folder in workspace.folders]
        return types.ListRootsResult.model_validate({"roots": roots})

    async with AsyncExitStack() as stack:
        new_transport = await _transport_maker(stack, workspace, entry, log, auth)

        def new_client(mode: str) -> Client:
            return Client(
                new_transport(),
                mode=mode,
                client_info=types.Implementation(name="sayso", version=version("sayso")),
                message_handler=listen,
                list_roots_callback=list_roots,
                middleware=[mend_answer],
                validate_tool_results=False,  # the call has run, and a model can read any shape
                cache=None,
            )

        try:
            client = await stack.enter_async_context(new_client("auto"))
        except* ConnectionClosedError:
            if entry.transport != "stdio":
                raise
            # Some older servers exit at `server/discover`, which they do not know.
            client = await stack.enter_async_context(new_client("legacy"))
        yield McpSession(client, workspace.settings.mcp_call_seconds)


async def _transport_maker(
    stack: AsyncExitStack,
    workspace: Workspace,
    entry: ServerEntry,
    log: Path,
    auth: httpx2.Auth | None,
) -> Callable[[], Any]:
    if entry.transport == "stdio":
        errors = stack.enter_context(os.fdopen(open_for_append(log), "w"))
        errors.truncate(0)
        return lambda: stdio_client(_program(workspace, entry), errors)
    headers = entry.env_or_headers
    if entry.transport == "sse":
        return lambda: sse_client(entry.target, headers, sse_read_timeout=24 * 3600, auth=auth)
    http = httpx2.AsyncClient(
        headers=headers,
        auth=auth,
        timeout=httpx2.Timeout(30, read=None),  # each call has its own limit
        trust_env=urlsplit(entry.target).hostname not in LOOPBACK_NAMES,  # proxies
        event_hooks={"response": [mend_status] if auth else [mend_status, _require_admission]},
    )
    await stack.enter_async_context(http)
    return lambda: streamable_http_client(entry.target, http_client=http)


def _program(workspace: Workspace, entry: ServerEntry) -> StdioServerParameters:
    hidden = workspace.settings.secret_variables
    variables = command_environment(workspace.root)
    inherited = {name: value for name, value in variables.items() if name not in hidden}
    # The whole PATH, since a server may be installed beside sayso, or be sayso.
    inherited["PATH"] = os.environ.get("PATH", os.defpath)
    return StdioServerParameters(
        command=os.path.expanduser(entry.target),
        args=entry.args,
        env=inherited | entry.env_or_headers,
        cwd=workspace.resolve(entry.cwd),
    )


async def _require_admission(response: httpx2.Response) -> None:
    """The SDK would report this with no status."""
    if response.status_code in (401, 403) and response.request.method == "POST":
        raise PermissionError(f"HTTP {response.status_code}")


async def _every_page(method: Callable[..., Awaitable[Any]], name: str, pages: int) -> list[Json]:
    items: list[Json] = []
    cursor, seen = None, set[str | None]()
    while cursor not in seen and len(seen) < pages:
        seen.add(cursor)
        page = await method(cursor=cursor)
        items += map(_as_json, getattr(page, name))
        cursor = page.next_cursor or None
    return items


def _as_json(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)
