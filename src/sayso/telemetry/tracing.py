"""OpenTelemetry traces, for both processes. Nothing more loads unless a collector is named."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

    from sayso.events import Emit

# The span that the running task works for, as a `traceparent` header.
PARENT = ContextVar("traceparent", default="")


class Decided(Protocol):
    """What the gate knows of a call once it has ended."""

    tool: str
    result: dict[str, object]

    @property
    def decision(self) -> str: ...


def trace_turn(listen: "Emit", conversation: str) -> "Emit":
    """`listen`, with the turn's events also made into spans."""
    if not (tracer := _tracer()):
        return listen
    from sayso.telemetry.spans import TurnSpans

    return TurnSpans(tracer, listen, conversation)


def trace_call(entry: Decided, traceparent: str) -> AbstractContextManager[None]:
    """The server's span for one call, under the agent's."""
    if not (tracer := _tracer()):
        return nullcontext()
    from sayso.telemetry.spans import gate_span

    return gate_span(tracer, entry, traceparent)


def variable(*names: str) -> str:
    """The first of these `OTEL_` variables that is set."""
    return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip() for name in names)), "")


@cache
def _tracer() -> "Tracer | None":
    exporter = variable("TRACES_EXPORTER").lower()
    endpoint = variable("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    protocol = variable("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL").lower()
    if (
        not (endpoint or exporter)
        or exporter == "none"
        or variable("SDK_DISABLED").lower() == "true"
    ):
        return None
    problem = "sayso sends only OTLP over http/protobuf. Check the OTEL_ variables."
    if exporter in ("", "otlp") and protocol in ("", "http/protobuf"):
        try:
            from sayso.telemetry.exporting import new_tracer

            return new_tracer()
        except ImportError:
            problem = "They need the otel extra: install sayso[otel]."
        except (ValueError, OSError) as error:
            problem = f"{error} Check the OTEL_ variables."
    print(f"No traces are sent. {problem}", file=sys.stderr)
    return None
