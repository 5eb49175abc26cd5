"""The Agent Client Protocol. Each public coroutine of EditorAgent answers one of its methods."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from sayso.agent import Agent
from sayso.client.launcher import ToolServer
from sayso.conversation.log import exact_log
from sayso.events import Notice
from sayso.protocol import MODES, Json, SaysoError, UsageError
from sayso.settings import load_settings
from sayso.ui.acp.prompts import Block
from sayso.ui.acp.session import EditorSession
from sayso.ui.trusting import skipped_notice

INVALID_PARAMS, INTERNAL_ERROR = -32602, -32603
MODE_HELP = {
    "plan": "Reads and plans, and changes nothing",
    "ask": "Asks before each edit and command",
    "auto": "Edits, and runs commands in the sandbox, without asking",
    "full": "Never asks, and has no sandbox",
}
CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    session_capabilities=schema.SessionCapabilities(close=schema.SessionCloseCapabilities()),
)


class EditorAgent:
    """An editor's open conversations, and the tool servers that they share."""

    def __init__(self, flags: Json) -> None:
        self._flags = flags
        self._sessions: dict[str, EditorSession] = {}
        self._servers: dict[tuple[Path, bool], ToolServer] = {}

    def on_connect(self, editor: Client) -> None:
        self._editor = editor

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=CAPABILITIES,
            agent_info=schema.Implementation(name="sayso", version=version("sayso")),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session = self._open(cwd, None, mcp_servers)
        return schema.NewSessionResponse(session_id=session.id, modes=_modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = self._sessions.get(session_id) or self._open(cwd, session_id, mcp_servers)
        await session.replay()
        return schema.LoadSessionResponse(modes=_modes(session))

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        agent = self._find(session_id).agent
        if mode_id not in MODES:
            raise RequestError(INVALID_PARAMS, f"The modes are: {', '.join(MODES)}.")
        agent.set_mode(mode_id)

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _explained():
            return schema.PromptResponse(stop_reason=await self._find(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    async def close_session(self, session_id: str, **_: Any) -> None:
        session = self._find(session_id)
        del self._sessions[session_id]
        await session.cancel()
        session.agent.close()

    def close(self) -> None:
        for server in self._servers.values():
            server.close()

    def _open(
        self, cwd: str, resume: str | None, mcp_servers: Sequence[Any] | None
    ) -> EditorSession:
        with _explained():
            if not Path(cwd).is_absolute() or not Path(cwd).is_dir():
                raise UsageError(f"cwd is {cwd!r:.200}. It must be a folder's absolute path.")
            settings = load_settings(cwd, **self._flags)
            if resume is not None and not exact_log(settings, resume):
                raise UsageError(f"This folder has no conversation {resume!r:.100}.")
            place = settings.workspace, settings.trusted  # a server reads the trust only once
            server = self._servers[place] = self._servers.get(place) or ToolServer(settings)
            agent = Agent(settings=settings, server=server, resume=resume)
        notices = [*settings.notices, skipped_notice(settings), *agent.conversation.warnings]
        if names := ", ".join(server.name for server in mcp_servers or ()):
            notices.append(f"The editor's MCP servers are not used: {names}. See `sayso mcp add`.")
        session = EditorSession(agent, self._editor, [Notice(text) for text in notices if text])
        self._sessions[session.id] = session
        return session

    def _find(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise RequestError(INVALID_PARAMS, f"Session {session_id!r:.100} is not open. Load it.")
        return self._sessions[session_id]


def _modes(session: EditorSession) -> schema.SessionModeState:
    modes = [schema.SessionMode(id=m, name=m.title(), description=MODE_HELP[m]) for m in MODES]
    return schema.SessionModeState(
        current_mode_id=session.agent.settings.mode, available_modes=modes
    )


@contextmanager
def _explained() -> Iterator[None]:
    """Editors show an error's message, and the library's own is just "Internal error"."""
    try:
        yield
    except (SaysoError, OSError) as error:
        code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
        raise RequestError(code, str(error)) from None
