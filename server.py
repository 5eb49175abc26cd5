"""The tool server. It holds the workspace and no model key, and every call passes its gate.

Start it with `sayso serve` or `uvicorn server:app`. An agent that finds none starts its own.
"""

import sys
from functools import partial

from fastapi import FastAPI, Header, Request, Response
from fastapi_offline import FastAPIOffline

from sayso.gate.gate import Gate
from sayso.http.bodies import json_response, read_object, refusal_response
from sayso.http.guard import RequestGuard
from sayso.http.identity import Address, identity, lasting_token, token_problem
from sayso.protocol import Refusal, SaysoError
from sayso.routes.calls import CallResponse, attempt_of, audit_unread_call, caller_of
from sayso.routes.lifetime import lifespan, serve_as_child, without_model_keys
from sayso.routes.openapi import describe, docs_page
from sayso.routes.operations import perform
from sayso.settings import Settings, load_settings
from sayso.settings.withheld import log_notices
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.workspace import Workspace

UVICORN_URL = "http://127.0.0.1:8000"


def create_app(settings: Settings, token: str, url: str = "") -> FastAPI:
    """With a `url`, agents in this workspace are told to look for the server there."""
    workspace = Workspace(without_model_keys(settings))
    gate = Gate(TOOL_REGISTRY, workspace)
    gate.redactor.learn("AGENT_SERVER_TOKEN", token)
    address = Address(url, token) if url else None
    app: FastAPI = FastAPIOffline(
        title="sayso tools",
        docs_url=None,
        redoc_url=None,
        lifespan=lambda _: lifespan(workspace, address),
    )
    app.add_route("/docs", docs_page)
    app.openapi = lambda: describe(gate.catalog.tools)  # type: ignore[method-assign]
    app.add_middleware(RequestGuard, settings.allowed_hosts, partial(audit_unread_call, gate))

    def check_token(request: Request) -> str:
        # Under `uvicorn server:app`, only a request tells which port is ours.
        workspace.own_ports.add(request.scope["server"][1])
        return token_problem(request.headers.get("Authorization"), token)

    @app.get("/healthz")
    async def health() -> Response:
        return json_response({"status": "ok"})

    @app.get("/tools")
    async def list_tools(
        request: Request, sayso_window: int = Header(0), sayso_wait: bool = Header(False)
    ) -> Response:
        specs = gate.catalog.specs()
        if not check_token(request):
            specs += await gate.catalog.servers.specs(sayso_window, sayso_wait)
        names, schemas = [spec.name for spec in specs], [spec.schema for spec in specs]
        hints = {spec.name: spec.hints for spec in specs}
        return json_response({"names": names, "schemas": schemas, "hints": hints})

    @app.post("/tools/{name}")
    async def call_tool(name: str, request: Request) -> Response:
        attempt = await attempt_of(name, request, check_token(request))
        return CallResponse(gate, attempt, request.headers.get("Accept", ""))

    @app.post("/workspace/{name}")
    async def operate(name: str, request: Request) -> Response:
        if problem := check_token(request):
            raise Refusal(401, problem)
        body = await read_object(request)
        return json_response(await perform(name, gate, caller_of(request), body, request.receive))

    @app.api_route("/mcp", methods=["POST", "GET", "DELETE"])
    async def speak_mcp(request: Request) -> Response:
        if problem := check_token(request):
            raise Refusal(401, problem)
        from sayso.routes.mcp_server import McpEndpoint

        return await workspace.part(McpEndpoint).opened(gate)

    @app.get("/identity")
    async def identify(challenge: str, request: Request) -> Response:
        port = request.scope["server"][1]
        return json_response(identity(settings, token, challenge, port))

    @app.exception_handler(Refusal)
    async def refuse(request: Request, refusal: Refusal) -> Response:
        audit_unread_call(gate, request.url.path, refusal)
        return refusal_response(refusal)

    return app


def __getattr__(name: str) -> FastAPI:
    """`app` is built when it is asked for, so that importing this module reads no settings."""
    if name != "app":
        raise AttributeError(name)
    try:
        settings = load_settings()
        log_notices(settings)
        app = globals()["app"] = create_app(settings, lasting_token(settings), UVICORN_URL)
    except (SaysoError, OSError) as error:
        sys.exit(f"sayso: {error}")
    return app


if __name__ == "__main__":
    serve_as_child(create_app)
