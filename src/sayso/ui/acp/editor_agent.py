"""The Agent Client Protocol. Each public coroutine of EditorAgent answers one of its methods."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from sayso.agent import Agent
from sayso.client.launcher import ToolServer
from sayso.conversation.log import exact_log, recent_logs
from sayso.events import Notice
from sayso.models.base import NoModel
from sayso.models.choose import choose_model
from sayso.protocol import Json, SaysoError, UsageError, as_json
from sayso.protocol.text import printable
from sayso.settings import Settings, load_settings
from sayso.settings.withheld import skipped_notice
from sayso.ui.acp.prompts import Block
from sayso.ui.acp.session import EditorSession
from sayso.ui.commands.conversations import listed_row

AUTH_REQUIRED, INVALID_PARAMS, INTERNAL_ERROR = -32000, -32602, -32603
SESSIONS_A_PAGE = 100
CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
    ),
)
API_KEY = schema.AuthMethodAgent(
    id="api-key",
    name="Use an API key",
    description="Put OPENAI_API_KEY, or another provider's key, in the project's .env, "
    "or in the environment that the editor starts sayso with.",
)


class EditorAgent:
    """An editor's open conversations, and the tool servers that they share."""

    def __init__(self, flags: Json) -> None:
        self._flags = flags
        self._shows_forms = False
        self._sessions: dict[str, EditorSession] = {}
        self._servers: dict[tuple[Path, bool, str], ToolServer] = {}

    def on_connect(self, editor: Client) -> None:
        self._editor = editor

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        elicitation = client_capabilities.elicitation if client_capabilities else None
        self._shows_forms = bool(elicitation and elicitation.form)
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=CAPABILITIES,
            auth_methods=[API_KEY],
            agent_info=schema.Implementation(name="sayso", version=version("sayso")),
        )

    async def authenticate(self, method_id: str, **_: Any) -> schema.AuthenticateResponse:
        """Look again for a key, for the open sessions that had none."""
        if method_id != API_KEY.id:
            raise RequestError(INVALID_PARAMS, f"The one method is {API_KEY.id}.")
        with _explained():
            for agent in [session.agent for session in self._sessions.values()]:
                if not agent.chosen_model:
                    settings = self._settings(str(agent.settings.folder))
                    await agent.set_model(choose_model(settings))
        return schema.AuthenticateResponse()

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session = self._open(cwd, None, mcp_servers or ())
        options = session.options
        return schema.NewSessionResponse(
            session_id=session.id, modes=options.modes(), config_options=[*options.listed()]
        )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = self._sessions.get(session_id) or self._open(cwd, session_id, mcp_servers or ())
        await session.replay()
        options = session.options
        return schema.LoadSessionResponse(modes=options.modes(), config_options=[*options.listed()])

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        """With no `cwd`, those of the folder that sayso was started in."""
        with _explained():
            if cursor and not (cursor.isdecimal() and len(cursor) < 9):
                raise UsageError("That cursor is not from an earlier list. Start again with none.")
            settings, start = self._settings(cwd or os.getcwd()), int(cursor or 0)
            logs, end = recent_logs(settings), start + SESSIONS_A_PAGE
            sessions = [
                schema.SessionInfo(
                    session_id=row["id"],
                    cwd=cwd or str(settings.folder),
                    title=printable(row["title"]),
                    updated_at=row["updated"],
                )
                for row in map(listed_row, logs[start:end])
            ]
        next_cursor = str(end) if end < len(logs) else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=next_cursor)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._find(session_id)
        with _explained():
            await session.set_option(config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=[*session.options.listed()])

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _explained():
            return schema.PromptResponse(stop_reason=await self._find(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    async def close_session(self, session_id: str, **_: Any) -> None:
        session = self._find(session_id)
        del self._sessions[session_id]
        await session.close()

    def close(self) -> None:
        for server in self._servers.values():
            server.close()

    def _settings(self, cwd: str, mcp_servers: Sequence[Any] = ()) -> Settings:
        if not Path(cwd).is_absolute() or not Path(cwd).is_dir():
            raise UsageError(f"cwd is {cwd!r:.200}. It must be a folder's absolute path.")
        lists = list(self._flags.get("mcp_config") or ())
        if entries := {server.name: _mcp_entry(server) for server in mcp_servers}:
            lists.append(as_json({"mcpServers": entries}))
        flags: Json = self._flags | {"mcp_config": lists or None}
        return load_settings(cwd, **flags)

    def _open(self, cwd: str, resume: str | None, mcp_servers: Sequence[Any]) -> EditorSession:
        with _explained():
            settings = self._settings(cwd, mcp_servers)
            if resume is not None and not exact_log(settings, resume):
                raise UsageError(f"This folder has no conversation {resume!r:.100}.")
            # A server reads these only once.
            place = settings.workspace, settings.trusted, as_json(settings.mcp_config)
            server = self._servers[place] = self._servers.get(place) or ToolServer(settings)
            agent = Agent(settings=settings, server=server, resume=resume)
        texts = [*settings.notices, skipped_notice(settings), *agent.conversation.warnings]
        notices = [Notice(text) for text in texts if text]
        session = EditorSession(agent, self._editor, notices, self._shows_forms)
        self._sessions[session.id] = session
        return session

    def _find(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise RequestError(INVALID_PARAMS, f"Session {session_id!r:.100} is not open. Load it.")
        return self._sessions[session_id]


def _mcp_entry(server: object) -> Json:
    """As `.mcp.json` would have it."""
    match server:
        case schema.McpServerStdio():
            variables = {variable.name: variable.value for variable in server.env}
            return {"command": server.command, "args": server.args, "env": variables}
        case schema.HttpMcpServer() | schema.SseMcpServer():
            headers = {header.name: header.value for header in server.headers}
            return {"type": server.type, "url": server.url, "headers": headers}
    raise UsageError("sayso reaches MCP servers over stdio, http or sse. Leave the others out.")


@contextmanager
def _explained() -> Iterator[None]:
    """Editors show an error's message, and the library's own is just "Internal error"."""
    try:
        yield
    except NoModel as error:
        raise RequestError(AUTH_REQUIRED, str(error)) from None
    except (SaysoError, OSError) as error:
        code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
        raise RequestError(code, str(error)) from None
