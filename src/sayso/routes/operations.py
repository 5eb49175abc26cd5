"""Answers the private routes, `POST /workspace/NAME`."""

import asyncio
import inspect
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from starlette.types import Receive

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, Refusal, SaysoError
from sayso.protocol.operations.base import Handler
from sayso.routes.calls import until_client_leaves
from sayso.routes.handlers import GROUPS

Subject = TypeVar("Subject")


async def perform(route: str, gate: Gate, caller: Caller, body: Json, receive: Receive) -> object:
    handler, needs_gate = _handler_of(route)
    subject = gate if needs_gate else gate.workspace
    work = asyncio.ensure_future(_run(handler, body, subject, caller))
    if handler.operation.stops_with_client:
        await until_client_leaves(work, receive)
    if work.cancelled():
        raise Refusal(499, "Cancelled.")
    return await work


@cache
def _handler_of(route: str) -> tuple[Handler[Any], bool]:
    """With whether it works on the gate, or else on the workspace."""
    for load in GROUPS:
        group = load()
        handlers: list[Handler[Any]] = [*group.of_workspace, *group.of_gate]
        for handler in handlers:
            if handler.operation.route == route:
                return handler, handler in group.of_gate
    raise Refusal(404, f"There is no operation {route!r:.100}.")


async def _run(handler: Handler[Subject], body: Json, subject: Subject, caller: Caller) -> object:
    try:
        request = _validator(handler).validate_python(body)
        if inspect.iscoroutinefunction(handler.function):
            return await handler.function(request, subject, caller)
        return await asyncio.to_thread(handler.function, request, subject, caller)
    except Refusal:
        raise
    except (ValidationError, SaysoError, OSError, UnicodeError) as error:
        raise Refusal(400, str(error)) from error


@cache
def _validator(handler: Handler[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(handler.operation)
