"""The life of one MCP server: its start, its tools, its death and its next start."""

import asyncio
import importlib
import math
import os
import re
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import anyio

from sayso.extensions.mcp.remote import RemoteTool, name_of, prefix_of, result_of
from sayso.protocol import Json
from sayso.settings.mcp import ServerEntry
from sayso.workspace.call import Call, ToolError
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.extensions.mcp.session import McpSession


class McpConnection:
    """One configured server. It outlasts each McpSession, and opens another when one dies."""

    def __init__(self, workspace: Workspace, name: str, scope: str, entry: ServerEntry) -> None:
        self.workspace, self.name, self.scope, self.entry = workspace, name, scope, entry
        self.tools: dict[str, RemoteTool] = {}
        self.problem = ""  # in words for the user and the model
        self.log = workspace.state / "mcp" / f"{prefix_of(name).split('__')[1]}.log"
        self._secrets = workspace.part(Secrets)
        self._session: McpSession | None = None
        self._settled: asyncio.Future[None] | None = None
        self._tasks: dict[asyncio.Task[None], anyio.CancelScope] = {}
        for key, value in entry.env_or_headers.items():
            token = re.sub(r"(?i)^(bearer|basic|token) +", "", value)
            self._secrets.redactor.learn(key if token == value else "MCP_TOKEN", token)

    def start(self) -> asyncio.Future[None]:
        """Done when the server is ready, has failed or is out of time."""
        if not self._settled:
            self._settled = asyncio.get_running_loop().create_future()
            seconds = self.workspace.settings.mcp_start_seconds
            # The same words serve once its time is up, so the user hears of it only once.
            self.problem = (
                f"MCP server {self.name!r} has not answered. It gets {seconds:g} s to start."
            )
            scope = anyio.CancelScope()
            task = asyncio.create_task(self._keep_open(scope, self._settled))
            self._tasks[task] = scope
            task.add_done_callback(self._tasks.pop)
        return self._settled

    async def close(self) -> None:
        self._end()
        await asyncio.gather(*self._tasks)

    def _end(self) -> None:
        self._session = None
        for scope in self._tasks.values():
            scope.cancel()

    async def _keep_open(self, scope: anyio.CancelScope, settled: asyncio.Future[None]) -> None:
        """The SDK's connections must be opened and closed by one task."""
        changed = asyncio.Event()
        try:
            with scope:
                await asyncio.to_thread(importlib.import_module, "sayso.extensions.mcp.session")
                from sayso.extensions.mcp.session import connect

                scope.deadline = anyio.current_time() + self.workspace.settings.mcp_start_seconds
                async with connect(self.workspace, self.entry, self.log, changed.set) as session:
                    await self._list(session)
                    scope.deadline, self._session, self.problem = math.inf, session, ""
                    settled.set_result(None)
                    while await changed.wait():
                        changed.clear()
                        await self._list(session)
        except Exception as error:  # another program's failure must never become ours
            if not scope.cancel_called:
                self._fail(error)
        finally:
            if not settled.done():
                settled.set_result(None)

    async def _list(self, session: "McpSession") -> None:
        # A server's word that a tool only reads is not taken: each counts as a command.
        self.tools = {
            name_of(self.name, tool.name): RemoteTool(
                partial(self._call, tool.name),
                "execute",
                description=tool.description or tool.title or "",
                schema=tool.input_schema,
            )
            for tool in await session.tools()
            if tool.name not in self.entry.hidden_tools
        }

    async def _call(self, tool: str, arguments: Json, call: Call) -> Json:
        if not self._session and self.start().done():  # it has died since it listed this tool
            self._settled = None
        await asyncio.wait([self.start()])
        if not (session := self._session):
            raise ToolError(f"{self.problem} The call did not run.")
        seconds = self.workspace.settings.mcp_call_seconds
        try:
            answer = await session.call(tool, arguments, seconds, call.output)
        except ConnectionError as error:
            if session is self._session:
                self._fail(error)
            advice = "The call may have run. The next call starts the server again."
            raise ToolError(f"{self.problem} {advice}") from None
        return result_of(answer, self._secrets.redact)

    def _fail(self, error: BaseException) -> None:
        self._end()
        while isinstance(error, BaseExceptionGroup) or error.__cause__:
            error = error.__cause__ or error.exceptions[0]  # type: ignore[attr-defined]
        reason = self._secrets.redact(str(error) or type(error).__name__).rstrip(".")
        self.problem = f"MCP server {self.name!r} failed: {reason:.300}.{self._end_of_log()}"

    def _end_of_log(self) -> str:
        with suppress(OSError, IndexError), self.log.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 4000))
            line = self._secrets.redact(file.read().decode(errors="replace")).strip().splitlines()
            return f" Its log, {self.log}, ends: {line[-1].strip()[-200:]!r}."
        return ""
