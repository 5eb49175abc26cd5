"""The life of one MCP server: its start, its calls, its death and its next start."""

import asyncio
import importlib
import math
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import TYPE_CHECKING

import anyio

from sayso.extensions.mcp.lists import ListedServer
from sayso.extensions.mcp.logins import StoredLogin
from sayso.extensions.mcp.offer import Offer, SlowStartCache
from sayso.extensions.mcp.remote import RemoteTool, SessionExpired, name_of, prefix_of, result_of
from sayso.protocol import Json
from sayso.workspace.call import Call, ToolError
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.extensions.mcp.oauth import BrowserVisit
    from sayso.extensions.mcp.session import McpSession

PROMPT_SECONDS = 1.5  # how long after their start the first prompt still waits for the servers
CAUSE_SECONDS = 1  # a call hears that its connection closed a moment before the reason is known
MAX_INSTRUCTIONS = 8000
RESOURCE_READER = "read_mcp_resource"
RESOURCE_SCHEMA = {"properties": {"uri": {"type": "string"}}}


async def load_sdk() -> None:
    """It is slow to import, and that time is no server's fault."""
    await asyncio.to_thread(importlib.import_module, "sayso.extensions.mcp.oauth")
    await asyncio.to_thread(importlib.import_module, "sayso.extensions.mcp.session")


class McpConnection:
    """One configured server. It outlasts each McpSession, and opens another when one dies."""

    def __init__(self, workspace: Workspace, listed: ListedServer) -> None:
        self.workspace, self.listed = workspace, listed
        self.name, self.entry = listed.name, listed.entry
        self.problem = ""  # in words for the user and the model
        self.login = StoredLogin(workspace, self.entry.target)
        self.log = workspace.state / "mcp" / f"{prefix_of(self.name).split('__')[1]}.log"
        self._secrets = workspace.part(Secrets)
        self._session: McpSession | None = None
        self._settled: asyncio.Future[None] | None = None
        self._tasks: dict[asyncio.Task[None], anyio.CancelScope] = {}
        self._was_turned_away = False  # for its login, which another sayso may have renewed
        self.has_instructions: set[str] = set()  # the readers that were given them
        self._cache = SlowStartCache(self.log.parent, self.entry)
        cached = self._cache.load()
        self.is_known_slow = cached is not None
        self._take(cached or Offer())
        for key, value in (self.entry.env_or_headers | self.entry.oauth).items():
            token = re.sub(r"(?i)^(bearer|basic|token) +", "", value)
            self._secrets.redactor.learn(key if token == value else "MCP_TOKEN", token)

    def start(self) -> asyncio.Future[None]:
        """Done when the server is ready, has failed or is out of time."""
        if not self._settled:
            self._settled = asyncio.get_running_loop().create_future()
            # The same words serve once its time is up, so the user hears of it only once.
            self.problem = "" if self.tools else self._silence
            scope = anyio.CancelScope()
            task = asyncio.create_task(self._keep_open(scope, self._settled))
            self._tasks[task] = scope
            task.add_done_callback(self._tasks.pop)
        return self._settled

    def start_again_if_down(self) -> asyncio.Future[None]:
        if not self._session and self.start().done():
            self._settled = None
        return self.start()

    async def close(self) -> None:
        """Stop it. The next call starts it afresh."""
        self._end()
        await asyncio.gather(*self._tasks)
        self._settled = None

    async def request(self, send: Callable[["McpSession"], Awaitable[Json]]) -> Json:
        """A request is sent twice only if the server said that it did not take the first."""
        with suppress(SessionExpired):
            return await self._send(send)
        try:
            return await self._send(send)
        except SessionExpired:
            raise ToolError(f"{self.problem} The call did not run.") from None

    def new_instructions(self, reader: str) -> str:
        """The server's instructions, the first time that this model's history is to get them."""
        text = self._secrets.redact(self.offer.instructions)
        if not text or reader in self.has_instructions:
            return ""
        self.has_instructions.add(reader)
        cut = " [Cut to fit.]" if len(text) > MAX_INSTRUCTIONS else ""
        return f"MCP server {self.name} says of its tools:\n{text[:MAX_INSTRUCTIONS]}{cut}"

    async def open_session(
        self, on_change: Callable[[], None], visit: "BrowserVisit | None" = None
    ) -> AbstractAsyncContextManager["McpSession"]:
        await load_sdk()
        from sayso.extensions.mcp.oauth import LoginAuth
        from sayso.extensions.mcp.session import connect

        has_token = "authorization" in map(str.lower, self.entry.env_or_headers)
        uses_login = visit or (self.login.exists and not has_token)
        auth = LoginAuth(self.entry, self.login, visit) if uses_login else None
        return connect(self.workspace, self.entry, self.log, on_change, auth)

    def explain(self, error: BaseException) -> str:
        error = _first_cause(error)
        reason = self._secrets.redact(str(error) or type(error).__name__).rstrip(".")
        problem = f"MCP server {self.name!r} failed: {reason:.300}."
        if self.entry.transport == "stdio":
            return problem + self._end_of_log()
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, PermissionError) or status in (401, 403):
            return f"{problem} Run `sayso mcp login {self.name}`, or check its headers."
        return problem

    @property
    def _silence(self) -> str:
        seconds = self.workspace.settings.mcp_start_seconds
        return f"MCP server {self.name!r} has not answered. It gets {seconds:g} s to start."

    def _end(self) -> None:
        self._session = None
        for scope in self._tasks.values():
            scope.cancel()

    def _fail(self, error: BaseException) -> None:
        self._end()
        self.problem = self.explain(error)
        self._was_turned_away = isinstance(_first_cause(error), PermissionError)

    async def _keep_open(self, scope: anyio.CancelScope, settled: asyncio.Future[None]) -> None:
        """The SDK's connections must be opened and closed by one task."""
        changed = asyncio.Event()
        try:
            with scope:
                opening = await self.open_session(changed.set)
                began = time.monotonic()
                scope.deadline = anyio.current_time() + self.workspace.settings.mcp_start_seconds
                async with opening as session, anyio.create_task_group() as followers:
                    self._take(await session.offer())
                    scope.deadline, self._session, self.problem = math.inf, session, ""
                    was_slow = time.monotonic() - began > PROMPT_SECONDS
                    self._cache.keep(self.offer if was_slow else None)
                    settled.set_result(None)
                    followers.start_soon(session.follow_changes, changed.set)
                    while await changed.wait():
                        changed.clear()
                        self._take(await session.offer())
            if anyio.current_time() >= scope.deadline:
                self.problem = self._silence
                self._cache.keep(self.offer)
        except Exception as error:  # another program's failure must never become ours
            if not scope.cancel_called:
                self._fail(error)
        finally:
            if not settled.done():
                settled.set_result(None)

    def _take(self, offer: Offer) -> None:
        self.offer = offer
        self.prompts = {name_of(self.name, each["name"]).lower(): each for each in offer.prompts}
        # A server's word that a tool only reads is not taken: each counts as a command.
        self.tools = {
            name_of(self.name, tool["name"]): RemoteTool(
                partial(self._call, tool["name"]),
                "execute",
                runs_elsewhere=self.entry.transport != "stdio",
                description=tool["description"],
                schema=tool["inputSchema"],
            )
            for tool in offer.tools
            if tool["name"] not in self.entry.hidden_tools
        }
        self.resource_tools: dict[str, RemoteTool] = {}
        if offer.resources is not None:
            about = f"Read a resource of the MCP server {self.name}. With no uri, list them."
            reader = RemoteTool(self._read, "network", description=about, schema=RESOURCE_SCHEMA)
            self.resource_tools[name_of(self.name, RESOURCE_READER)] = reader

    async def _call(self, tool: str, arguments: Json, call: Call) -> Json:
        answer = await self.request(lambda session: session.call(tool, arguments, call.output))
        result = result_of(answer, self._secrets.redact)
        if call.caller.call and (instructions := self.new_instructions(call.caller.reader)):
            result["instructions"] = instructions  # it started too late for the prompt
        return result

    async def _read(self, arguments: Json, call: Call) -> Json:
        if uri := str(arguments.get("uri") or ""):
            parts = (await self.request(lambda session: session.read_resource(uri)))["contents"]
        else:
            parts = [{"text": f"{it['uri']} {it['name']}"} for it in self.offer.resources or ()]
        return result_of({"content": parts}, self._secrets.redact)

    async def _send(self, send: Callable[["McpSession"], Awaitable[Json]]) -> Json:
        await asyncio.wait([self.start_again_if_down()])
        if not (session := self._session):
            raise ToolError(f"{self.problem} The call did not run.")
        try:
            return await send(session)
        except ConnectionError as error:
            is_expired = isinstance(error, SessionExpired)
            if self._tasks and self.entry.transport != "stdio" and not is_expired:
                await asyncio.wait(self._tasks, timeout=CAUSE_SECONDS)
            if session is self._session:
                self._fail(error)
            if is_expired or self._was_turned_away:
                raise SessionExpired from error
            advice = "The call may have run. The next call starts the server again."
            raise ToolError(f"{self.problem} {advice}") from None

    def _end_of_log(self) -> str:
        with suppress(OSError, IndexError), self.log.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 4000))
            lines = self._secrets.redact(file.read().decode(errors="replace")).strip().splitlines()
            return f" Its log, {self.log}, ends: {lines[-1].strip()[-200:]!r}."
        return ""


def _first_cause(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return _first_cause(error.exceptions[0])
    return _first_cause(error.__cause__) if error.__cause__ else error
