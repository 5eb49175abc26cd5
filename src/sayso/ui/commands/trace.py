"""`sayso trace`: a conversation as a timeline of prompts, model calls and tool calls."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from sayso.conversation.log import Log, find_log
from sayso.events import (
    ApprovalAnswered,
    ApprovalAsked,
    AssistantMessage,
    CallStarted,
    ToolResult,
    Usage,
)
from sayso.protocol import Json
from sayso.storage import write_private
from sayso.ui.context import Context
from sayso.ui.trace_page import trace_page


async def trace(context: Context, arguments: Namespace) -> int:
    log = find_log(context.settings, arguments.id)
    traced = trace_of(log)
    if arguments.html is None:
        context.frontend.say(json.dumps(traced, indent=2, default=vars))
    elif arguments.html == "-":
        context.frontend.say(trace_page(traced))
    else:
        # The page holds the user's code, so by default it lies beside the log, as private as that.
        path = (
            Path(arguments.html).expanduser() if arguments.html else log.path.with_suffix(".html")
        )
        write_private(path, trace_page(traced).encode())
        context.frontend.say(str(path))
    return 0


def trace_of(log: Log) -> Json:
    timeline = list(_timeline(log))
    spent = (entry["usage"] for entry in timeline if entry["type"] in ("model_call", "spent"))
    return {"session_id": log.id, "usage": sum(spent, Usage()), "timeline": timeline}


def _timeline(log: Log) -> Iterator[Json]:
    calls: dict[str, Json] = {}  # each is filled in as its later events come
    for at, event in log.timed_events():
        match event:
            case AssistantMessage():
                kind = "model_call" if event.model else "reply"
                fields = {name: value for name, value in vars(event).items() if name != "private"}
                yield fields | {"type": kind, "at": at}
            case CallStarted():
                calls[event.call.id] = {"type": "tool_call", "at": at} | vars(event.call)
                yield calls[event.call.id]
            case ApprovalAsked():
                asked = {name: v for name, v in vars(event.approval).items() if name != "ticket"}
                calls.get(event.call.id, {})["approval"] = asked
            case ApprovalAnswered():
                calls.get(event.call_id, {})["answer"] = event.answer
            case ToolResult():
                outcome = {"status": event.status, "duration_ms": event.duration_ms}
                calls.pop(event.call_id, {}).update(outcome, result=event.result)
            case _:
                yield vars(event) | {"at": at}
