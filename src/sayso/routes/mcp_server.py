"""Offers our tools over MCP, on stdio and at /mcp. Each call passes the gate like any other."""

import asyncio
import json
import signal
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.http.bodies import MAX_BODY_BYTES
from sayso.protocol import MAX_NESTING, MCP_PREFIX, Approval, Caller, Json, Refusal, nests_too_deep
from sayso.protocol.operations.turns import Decline, Decliner
from sayso.protocol.results import result_text
from sayso.protocol.text import printable
from sayso.routes.calls import caller_of
from sayso.routes.lifetime import without_model_keys
from sayso.routes.turns import decline
from sayso.settings import Settings
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.workspace import Workspace

McpContext = ServerRequestContext[Any, Any]
QUESTION = "approval"
YES_OR_NO: Json = {"type": "object", "properties": {}}  # a form that is accepted or declined


def build_server(gate: Gate) -> Server[Any]:
    """It offers no tool of the user's other MCP servers, so sayso can list itself as one."""

    async def list_tools(context: McpContext, params: object) -> types.ListToolsResult:
        tools = []
        for name, tool in gate.catalog.tools.items():
            spec, reads = tool.spec(name), tool.risk == "read"
            tools.append(
                types.Tool(
                    name=spec.name,
                    description=spec.description,
                    input_schema=spec.parameters,
                    annotations=types.ToolAnnotations(read_only_hint=reads),
                )
            )
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: McpContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            return await _answer(gate, context, params)
        except Refusal as refusal:
            return _as_mcp("", {"error": str(refusal)})

    return Server(
        "sayso", version=version("sayso"), on_list_tools=list_tools, on_call_tool=call_tool
    )


async def _answer(
    gate: Gate, context: McpContext, params: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    if nests_too_deep(params.arguments):
        raise Refusal(400, f"The arguments nest more than {MAX_NESTING} deep. Flatten them.")
    caller = caller_of(context.request) if context.request else Caller()
    attempt = Attempt(params.name, params.arguments or {}, caller)
    if attempt.name.startswith(MCP_PREFIX):
        with gate.audit.recording(attempt.name, attempt.arguments, caller):
            raise Refusal(404, "sayso does not pass on the tools of other MCP servers.")

    # From protocol 2026-07-28 on, a question is a result, and its answer comes with a second call.
    answer, ticket = (params.input_responses or {}).get(QUESTION), params.request_state or ""
    if answer is None:
        approval = await _run(gate, context, attempt)
        if not isinstance(approval, Approval):
            return _as_mcp(attempt.name, approval)
        if not _can_ask(context):
            rules = " and ".join(approval.always)
            fix = f"The user can allow it with the rule {rules}." if rules else ""
            error = f"{approval.detail} It needs approval, and this client cannot ask. {fix}"
            return await _refuse(gate, attempt, "nobody was there to ask", error.strip())
        text = f"Allow {attempt.name}? {approval.detail}\n\n{approval.preview}"
        text, ticket = printable(text), approval.ticket
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            form = types.ElicitRequestFormParams(message=text, requested_schema=YES_OR_NO)
            question = types.ElicitRequest(params=form)
            return types.InputRequiredResult(
                input_requests={QUESTION: question}, request_state=ticket
            )
        with suppress(MCPError):
            answer = await context.session.elicit_form(text, YES_OR_NO, context.request_id)
    if isinstance(answer, types.ElicitResult) and answer.action == "accept":
        outcome = await _run(gate, context, replace(attempt, ticket=ticket))
        lapsed = {"error": "The approval lapsed, and the call did not run. Call again."}
        return _as_mcp(attempt.name, lapsed if isinstance(outcome, Approval) else outcome)
    error = "The user did not approve this call. Do not work around it."
    return await _refuse(gate, attempt, "the user", error)


def _can_ask(context: McpContext) -> bool:
    offered = context.session.client_capabilities
    modes = offered.elicitation if offered else None
    return modes is not None and (modes.form is not None or modes.url is None)


async def _refuse(gate: Gate, attempt: Attempt, by: Decliner, error: str) -> types.CallToolResult:
    await decline(Decline(attempt.name, attempt.arguments, by), gate, attempt.caller)
    return _as_mcp("", {"error": error})


async def _run(gate: Gate, context: McpContext, attempt: Attempt) -> Json | Approval:
    shown = 0

    async def show(text: str) -> None:
        nonlocal shown
        shown += len(text)
        await context.session.report_progress(shown, message=_encodable(text))

    # In a task of its own: the SDK cancels again and again, which would cut the clean-up short.
    call = asyncio.create_task(gate.call(attempt, show))
    try:
        await asyncio.wait([call])
    finally:
        if call.cancel():
            with anyio.CancelScope(shield=True):
                await asyncio.wait([call])
    return call.result()


def _as_mcp(name: str, result: Json) -> types.CallToolResult:
    fields = {key: value for key, value in result.items() if key != "image"}
    structured = json.loads(_encodable(json.dumps(fields, ensure_ascii=False, default=vars)))
    text = _encodable(result_text(name, result))
    content: list[types.ContentBlock] = [types.TextContent(text=text)]
    if image := result.get("image"):
        content.append(types.ImageContent(data=image["data"], mime_type=image["media_type"]))
    return types.CallToolResult(
        content=content, structured_content=structured, is_error=bool(result.get("error"))
    )


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


async def serve_stdio(settings: Settings) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the SDK's read of stdin cannot be cancelled
    workspace = Workspace(without_model_keys(settings))
    server = build_server(Gate(TOOL_REGISTRY, workspace))
    try:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await workspace.close()
    return 0


class McpEndpoint(Response):
    """Answers every request to /mcp. It keeps sessions, which older clients need to be asked."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._running: asyncio.Task[None] | None = None
        self._ready, self._closing = asyncio.Event(), asyncio.Event()

    async def opened(self, gate: Gate) -> "McpEndpoint":
        self._running = self._running or asyncio.create_task(self._run(gate))
        await self._ready.wait()
        return self

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._sessions.handle_request(scope, receive, send)

    async def close(self) -> None:
        self._closing.set()
        if self._running:
            await self._running

    async def _run(self, gate: Gate) -> None:
        self._sessions = StreamableHTTPSessionManager(
            build_server(gate), max_request_body_size=MAX_BODY_BYTES, session_idle_timeout=24 * 3600
        )
        async with self._sessions.run():
            self._ready.set()
            await self._closing.wait()
