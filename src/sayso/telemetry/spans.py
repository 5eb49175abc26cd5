"""Turns and tool calls as spans, by the GenAI conventions."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from sayso.events import (
    ApprovalAnswered,
    AssistantMessage,
    CallStarted,
    Emit,
    Event,
    ToolResult,
    TurnEnded,
    Usage,
    UserMessage,
)
from sayso.protocol import Json, Refusal, as_json
from sayso.providers import provider_named
from sayso.redaction.redaction import Redaction
from sayso.redaction.variables import secrets_of_variables
from sayso.telemetry.tracing import PARENT, Decided, variable

W3C = TraceContextTextMapPropagator()
CAPTURING = ("true", "span_only", "span_and_event")
MAX_NAME = 64  # models and strangers make up names of tools


class TurnSpans:
    """Listens to one turn: a span for it, and under that one for each reply and each call."""

    def __init__(self, tracer: Tracer, listen: Emit, conversation: str) -> None:
        self._tracer, self._listen, self._conversation = tracer, listen, conversation
        self._outer = PARENT.get()
        self._turn = self._start("invoke_agent", "sayso", _context_of(self._outer))
        self._turn.set_attribute("gen_ai.agent.name", "sayso")
        self._inside = set_span_in_context(self._turn)
        self._calls: dict[str, Span] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case UserMessage(label=""):
                _capture(self._turn, "gen_ai.input.messages", _messages("user", event.text))
            case AssistantMessage() if event.model:
                self._record_reply(event)
            case CallStarted(call=call):
                name = call.name[:MAX_NAME]
                span = self._calls[call.id] = self._start("execute_tool", name, self._inside)
                span.set_attributes({"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.id})
                _capture(span, "gen_ai.tool.call.arguments", call.arguments)
                PARENT.set(_traceparent(span))  # this is the task that now makes the call
            case ApprovalAnswered() if event.call_id in self._calls:
                self._calls[event.call_id].set_attribute("sayso.approval", event.answer.choice)
            case ToolResult() if event.call_id in self._calls:
                PARENT.set(self._outer)
                span = self._calls.pop(event.call_id)
                _capture(span, "gen_ai.tool.call.result", event.result)
                _end(span, "" if event.status == "ok" else event.status)
            case TurnEnded():
                PARENT.set(self._outer)
                for span in self._calls.values():
                    _end(span, event.status)
                self._turn.set_attributes(_tokens(event.usage))
                _end(self._turn, "" if event.status == "done" else event.status)
        self._listen(event)

    def _record_reply(self, reply: AssistantMessage) -> None:
        began = time.time_ns() - reply.duration_ms * 1_000_000
        span = self._start("chat", reply.model, self._inside, SpanKind.CLIENT, began)
        provider = provider_named(reply.provider).trace_name
        for named in (span, self._turn):
            named.set_attribute("gen_ai.provider.name", provider)
        span.set_attributes({"gen_ai.request.model": reply.model} | _tokens(reply.usage))
        reason = "tool_call" if reply.calls else "stop"
        said = _messages("assistant", reply.text, finish_reason=reason)
        _capture(span, "gen_ai.output.messages", said)
        span.end()

    def _start(
        self,
        operation: str,
        subject: str,
        parent: Context,
        kind: SpanKind = SpanKind.INTERNAL,
        began_ns: int | None = None,
    ) -> Span:
        facts = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._conversation}
        name = f"{operation} {subject}"
        return self._tracer.start_span(name, parent, kind, facts, start_time=began_ns)


@contextmanager
def gate_span(tracer: Tracer, entry: Decided, traceparent: str) -> Iterator[None]:
    name = entry.tool[:MAX_NAME]
    span = tracer.start_span(f"gate {name}", _context_of(traceparent), SpanKind.SERVER)
    error = ""
    try:
        yield
        error = "failed" if entry.result.get("error") and entry.decision != "ask" else ""
    except Refusal as refusal:
        error = str(refusal.status)
        raise
    except BaseException as failure:
        error = type(failure).__name__
        raise
    finally:
        span.set_attributes({"gen_ai.tool.name": name, "sayso.decision": entry.decision})
        _end(span, error)


def _end(span: Span, error_type: str) -> None:
    """An error's words stay out, since they can quote a file or a command."""
    if error_type:
        span.set_attribute("error.type", error_type)
        span.set_status(StatusCode.ERROR)
    span.end()


def _capture(span: Span, name: str, content: object) -> None:
    if variable("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").lower() in CAPTURING:
        span.set_attribute(name, as_json(_redaction().json(content)))


@cache
def _redaction() -> Redaction:
    """The server has redacted its results. This is for what the user and the model wrote."""
    return Redaction(secrets_of_variables(os.environ))


def _messages(role: str, text: str, **facts: str) -> list[Json]:
    return [{"role": role, "parts": [{"type": "text", "content": text}], **facts}]


def _tokens(usage: Usage) -> Json:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
    }


def _context_of(traceparent: str) -> Context:
    return W3C.extract({"traceparent": traceparent})


def _traceparent(span: Span) -> str:
    headers: dict[str, str] = {}
    W3C.inject(headers, set_span_in_context(span))
    return headers.get("traceparent", "")
