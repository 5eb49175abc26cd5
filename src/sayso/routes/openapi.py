"""/docs, and its OpenAPI document: one entry a tool, each with an example that runs."""

from collections.abc import Mapping
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response

from sayso.protocol import MODES, NDJSON, TICKET_HEADER, Json
from sayso.workspace.tool import Tool

MAX_JAVASCRIPT_INTEGER = 2**53
INTRODUCTION = """\
Open a tool and press **Execute**. Its example is filled in.

A tool with a padlock needs the token that `sayso token` prints: paste it under **Authorize**.
A call that needs approval answers 428 with a preview and a `ticket`. To approve it, paste the
ticket into **Sayso-Ticket** and press **Execute** again. A ticket works once.
"""
REFUSALS = {
    "400": "Bad arguments, or a body that is not a JSON object.",
    "401": "No token, or a wrong one.",
    "403": "Denied by a rule or the mode, or sent with a foreign Host or Origin.",
    "409": "The file changed since the preview.",
    "413": "The body is too large.",
}
TEXT: Json = {"type": "string"}
HEADERS = [
    {
        "name": TICKET_HEADER,
        "in": "header",
        "description": "From a 428. It approves that very call, once.",
        "schema": TEXT,
    },
    {
        "name": "Sayso-Mode",
        "in": "header",
        "description": "How much runs without asking. The default is the server's mode.",
        "schema": TEXT | {"enum": list(MODES)},
    },
]


async def docs_page(request: Request) -> Response:
    return FileResponse(Path(__file__).with_name("docs.html"))


def describe(registry: Mapping[str, Tool]) -> Json:
    from importlib.metadata import version

    listing = _object(
        names={"type": "array", "items": TEXT},
        schemas={"type": "array", "items": {"type": "object"}},
    )
    paths = {f"/tools/{name}": {"post": _call(name, tool)} for name, tool in registry.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "sayso tools", "version": version("sayso"), "description": INTRODUCTION},
        "paths": {
            "/healthz": _reading("Check that the server is up", _object(status=TEXT)),
            "/tools": _reading("List the tools, in Chat Completions form", listing),
            **paths,
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _reading(summary: str, schema: Json) -> Json:
    responses = {"200": _response("OK", schema)}
    return {"get": {"tags": ["server"], "summary": summary, "responses": responses}}


def _call(name: str, tool: Tool) -> Json:
    spec = tool.spec(name)
    body: Json = {"schema": spec.parameters | {"additionalProperties": False}}
    if spec.examples:
        body = _with_example(body["schema"], spec.examples[0].arguments)
    return {
        "tags": ["tools"],
        "operationId": name,
        "summary": spec.description.partition(". ")[0].removesuffix("."),
        "description": f"{spec.description}\n\nRisk: `{tool.risk}`.",
        "security": [] if tool.public else [{"token": []}],
        "parameters": [] if tool.public else HEADERS,
        "requestBody": {
            "required": bool(spec.parameters.get("required")),
            "content": {"application/json": body},
        },
        "responses": _responses(spec.returns),
    }


def _with_example(schema: Json, arguments: Json) -> Json:
    """The page would round a long integer before it sent it, so that one is given as text."""
    long = {
        name: str(value)
        for name, value in arguments.items()
        if isinstance(value, int) and abs(value) > MAX_JAVASCRIPT_INTEGER
    }
    digits = {"type": ["integer", "string"], "pattern": "^-?[0-9]+$"}
    properties = schema["properties"] | {name: schema["properties"][name] | digits for name in long}
    return {"schema": schema | {"properties": properties}, "example": arguments | long}


def _responses(returns: tuple[str, ...]) -> Json:
    result = {"type": "object", "properties": {name: {} for name in returns}}
    done = _response(
        "The tool ran. Its own failure is data, in `result.error`.",
        _object(name=TEXT, result=result),
    )
    done["content"][NDJSON] = {}
    approval = _object(detail=TEXT, risk=TEXT, rule=TEXT, preview=TEXT, ticket=TEXT)
    return {
        "200": done,
        **{status: _response(why, _object(detail=TEXT)) for status, why in REFUSALS.items()},
        "428": _response("Needs approval. Send it again with the ticket.", approval),
    }


def _response(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}
