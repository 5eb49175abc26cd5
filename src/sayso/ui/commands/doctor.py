"""`sayso doctor`: tries each part of the set-up for real, and says how to mend what fails."""

import time
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal, NamedTuple

from sayso.client.tools import NotOffered, ServerError
from sayso.events import Event, Message, Notice, ToolResult, UserMessage, Waiting
from sayso.models.base import Model, Request
from sayso.models.choose import choose_model
from sayso.models.probes import OLLAMA_FIX, SMALL_WINDOW, ollama_window
from sayso.models.remote import RemoteModel
from sayso.protocol import Example, SaysoError, ToolSpec, UsageError
from sayso.protocol.operations.status import CheckSandbox, DescribeSetup, FindPrograms
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.commands.setup_report import setup_lines
from sayso.ui.context import Context

SYSTEM = "Never guess what a tool can tell you. Answer briefly."
QUESTION = "What time is it now, in nanoseconds?"
CLOCK = ToolSpec(
    "get_nanotime",
    "Get the current time, in nanoseconds since 1970.",
    {"type": "object", "properties": {}},
    (Example("Read the clock."),),
    ("nanotime",),
)


class Diagnosis(NamedTuple):
    """One line of the report."""

    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


async def doctor(context: Context, arguments: Namespace) -> int:
    status = "done"
    checks = {"model": _check_model, "server": _check_server, "set-up": _check_setup}
    for subject, check in checks.items():
        try:
            async for diagnosis in check(context):
                _show(context, diagnosis)
                status = "failed" if diagnosis.verdict == "FAIL" else status
        except SaysoError as error:
            _show(context, Diagnosis("FAIL", subject, str(error)))
            status = "misconfigured" if isinstance(error, UsageError) else "failed"
    return EXIT_STATUS[status]


def _show(context: Context, diagnosis: Diagnosis) -> None:
    context.frontend.say(f"{diagnosis.verdict:<6}{diagnosis.subject:<11}{diagnosis.text}")


async def _check_model(context: Context) -> AsyncIterator[Diagnosis]:
    def show(event: Event) -> None:
        if isinstance(event, Notice | Waiting):
            context.frontend.show(event)

    # In the REPL, /model may have switched it.
    model = context.agent.model if context.has_agent else choose_model(context.settings)
    messages: list[Message] = [UserMessage(QUESTION)]
    context.frontend.note(f"Trying {model.description or model.name}")
    asked, used = context.settings.api, model.api_name
    if asked and used and used != asked:
        text = (
            f"{context.settings.source('api')} is passed over: this model is asked through {used}, "
            f"not {asked}. Its provider, its profile's `api` or SAYSO_TOOL_CALLS decides that."
        )
        yield Diagnosis("warn", "api", text)
    try:
        reply = await model.reply(Request(SYSTEM, messages, [CLOCK]), show)
        if isinstance(model, RemoteModel):
            endpoint = model.endpoint
            key = f"{endpoint.key_source} is accepted" if endpoint.key else "none is needed"
            yield Diagnosis("ok", "key", key)
        yield Diagnosis("ok", "model", f"{model.name} answered in {reply.duration_ms / 1000:.1f} s")
        if any(call.name == CLOCK.name and not call.problem for call in reply.calls):
            # Many dialects first differ when a call comes back in the history.
            now = {"nanotime": time.time_ns()}
            messages += [reply, *(ToolResult(call.id, call.name, now) for call in reply.calls)]
            await model.reply(Request(SYSTEM, messages, [CLOCK]), show)
            yield Diagnosis("ok", "tool call", f"it called {CLOCK.name}, and took the result")
        else:
            fix = "Choose a model made for tools, or set SAYSO_TOOL_CALLS to guided or text."
            yield Diagnosis("FAIL", "tool call", f"It did not call {CLOCK.name} when asked. {fix}")
        yield await _check_window(model)
    finally:
        await model.disconnect()


async def _check_window(model: Model) -> Diagnosis:
    window = await model.context_window()
    if isinstance(model, RemoteModel) and model.endpoint.provider in ("", "ollama"):
        real = await ollama_window(model.transport)
        if real and real < max(SMALL_WINDOW, window or 0):
            text = f"Ollama gives it {real:,} tokens, and drops older messages in silence."
            return Diagnosis("warn", "window", f"{text} {OLLAMA_FIX}")
    if not window:
        text = "Unknown, so compaction waits for an overflow. Set SAYSO_CONTEXT_WINDOW."
        return Diagnosis("warn", "window", text)
    if window < SMALL_WINDOW:
        text = f"{window:,} tokens is little for work on code. Start the model with a larger one."
        return Diagnosis("warn", "window", text)
    return Diagnosis("ok", "window", f"{window:,} tokens")


async def _check_server(context: Context) -> AsyncIterator[Diagnosis]:
    client = context.agent.client
    tools = await client.specs()
    try:
        programs = await client.ask(FindPrograms(), context.caller)  # which also tries the token
    except NotOffered:
        programs = None
    yield Diagnosis("ok", "server", f"{len(tools)} tools at {client.server.address.url}")
    if programs is None:
        yield Diagnosis("warn", "sandbox", "Unknown: this server is not sayso's own.")
        return
    sandbox = await context.ask_server(CheckSandbox())
    yield _optional(
        "sandbox",
        sandbox["name"] if sandbox["available"] else None,
        f"{sandbox['problem']} Without one, commands ask first.",
    )
    yield _optional("rg", programs["rg"], "Not found. Install ripgrep for a faster Grep.")
    fix = "The browser tools need Chromium or Chrome on PATH, and the extra `sayso[browser]`."
    yield _optional("Chromium", programs["chromium"], fix)


async def _check_setup(context: Context) -> AsyncIterator[Diagnosis]:
    with suppress(ServerError):  # the check of the server has named it
        setup = await context.ask_server(DescribeSetup())
        for line in setup_lines(setup["items"]):
            yield Diagnosis(*line)


def _optional(subject: str, found: str | None, fix: str) -> Diagnosis:
    return Diagnosis("ok", subject, found) if found else Diagnosis("warn", subject, fix)
