"""Sends spans to the collector that the standard variables name."""

import logging
import sys

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Tracer

from sayso.telemetry.tracing import variable

TIMEOUT_SECONDS = 2  # a collector that is down delays the exit by about this much
DELAY_MS = 1000  # a server that is killed loses the spans of about this long


class FirstComplaint(logging.Handler):
    """Without this, a collector that is down would fill the terminal."""

    def emit(self, record: logging.LogRecord) -> None:
        self.setLevel(logging.CRITICAL)
        print(f"Traces may be lost. {record.getMessage()}", file=sys.stderr)


def new_tracer() -> Tracer:
    """Not the global one, with which FastAPI would record URLs and exception texts too."""
    logging.getLogger("opentelemetry").addHandler(FirstComplaint(logging.WARNING))
    has_timeout = variable("EXPORTER_OTLP_TRACES_TIMEOUT", "EXPORTER_OTLP_TIMEOUT")
    exporter = OTLPSpanExporter(timeout=None if has_timeout else TIMEOUT_SECONDS)
    delay = None if variable("BSP_SCHEDULE_DELAY") else DELAY_MS
    named = Resource.create({"service.name": "sayso"})
    provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=delay))
    return provider.get_tracer("sayso")
