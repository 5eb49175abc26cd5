import subprocess
import sys
import time

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from sayso.telemetry import tracing
from support.scripts import ScriptedModel, call, calls
from support.serving import serving


class Collector:
    def __init__(self):
        self.bodies, self.spans = b"", []
        self.app = Starlette(routes=[Route("/v1/traces", self._take, methods=["POST"])])

    async def _take(self, request):
        self.bodies += (body := await request.body())
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return Response()

    def wait_for(self, count):
        """And for the turn's own span, which ends last."""
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            if len(self.spans) >= count and ("invoke_agent sayso", "") in self.family():
                return
            time.sleep(0.01)

    def family(self):
        """Each span's name, beside its parent's."""
        names = {span.span_id: span.name for span in self.spans}
        return sorted((span.name, names.get(span.parent_span_id, "")) for span in self.spans)

    def facts(self, name):
        [span] = [span for span in self.spans if span.name == name]
        return {a.key: a.value.string_value or a.value.int_value for a in span.attributes}


@pytest.fixture
def collector(monkeypatch):
    taker = Collector()
    with serving(taker.app) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        tracing._tracer.cache_clear()
        yield taker
    tracing._tracer.cache_clear()


@pytest.mark.slow
def test_one_trace_spans_both_processes_and_holds_no_content(collector, sayso, endpoint, workspace):
    (workspace / "plum.txt").write_text("plum")
    both = calls(call("Read", file_path="plum.txt"), call("Grep", pattern="plum("))
    endpoint.script(both, "It says plum.")
    run = sayso("-p", "Find the plum")
    assert run.returncode == 0, run.stderr
    collector.wait_for(7)
    assert collector.family() == [
        *[("chat scripted", "invoke_agent sayso")] * 2,
        ("execute_tool Grep", "invoke_agent sayso"),
        ("execute_tool Read", "invoke_agent sayso"),
        ("gate Grep", "execute_tool Grep"),
        ("gate Read", "execute_tool Read"),
        ("invoke_agent sayso", ""),
    ]
    assert len({span.trace_id for span in collector.spans}) == 1
    assert collector.facts("invoke_agent sayso")["gen_ai.usage.input_tokens"] == 200
    assert collector.facts("execute_tool Grep")["error.type"] == "failed"
    assert collector.facts("gate Read")["sayso.decision"] == "allow"
    assert b"plum" not in collector.bodies


async def test_a_sub_agent_nests_and_content_comes_on_request(collector, make_agent, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    await make_agent(ScriptedModel(call("Task", prompt="Look"), "A plum.", "Found.")).run(
        "Go, with ghp_" + "Zq8m3Kd0" * 4
    )
    collector.wait_for(6)
    assert ("invoke_agent sayso", "execute_tool Task") in collector.family()
    assert "A plum." in collector.facts("execute_tool Task")["gen_ai.tool.call.result"]
    assert "Zq8m3Kd0" not in repr(collector.spans) and "[redacted:token]" in repr(collector.spans)


@pytest.mark.parametrize(
    ("variable", "value", "notice"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
        ("OTEL_SERVICE_NAME", "mine", "sayso[otel]"),
    ],
)
async def test_traces_that_cannot_be_sent_cost_one_notice_at_most(
    collector, make_agent, monkeypatch, capsys, variable, value, notice
):
    monkeypatch.setenv(variable, value)
    monkeypatch.setitem(sys.modules, "sayso.telemetry.exporting", None)  # as without the extra
    agent = make_agent()
    assert [(await agent.run("6*7")).answer for _ in range(2)] == ["42", "42"]
    said = capsys.readouterr().err
    assert notice in said and said.count("\n") == bool(notice)


def test_nothing_of_opentelemetry_loads_unless_it_is_asked_for():
    code = (
        "import sys, sayso.telemetry.tracing as t; t.trace_turn(print, ''); t.trace_call(None, '');"
        "print([name for name in sys.modules if 'telemetry' in name])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], env={})
        == b"['sayso.telemetry', 'sayso.telemetry.tracing']\n"
    )
