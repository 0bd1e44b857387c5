import pytest
import urllib3
from django.core.exceptions import ImproperlyConfigured
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from tests.support.bus import work
from tests.support.service import Answer, Service
from tests.support.waiting import eventually
from workflows import telemetry
from workflows.models import Wakeup
from workflows.telemetry import setup, traces

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACED = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
ORDER = """
id: order
steps:
  - {id: pay, kind: call, tool: http.request, input: {url: "SERVICE/pay?key=hush"}, next: ship}
  - {id: ship, kind: call, tool: http.request, input: {url: SERVICE/ship}}
"""
LATER = """
id: later
steps:
  - {id: nap, kind: timer, duration: 1m, next: ship}
  - {id: ship, kind: call, tool: http.request, input: {url: SERVICE/ship}}
"""


@pytest.fixture
def spans(monkeypatch):
    """Turns tracing on in this process, and gives the finished spans of a trace by name."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(telemetry, "tracer", traces.Traces(provider))
    return lambda trace=TRACE: {
        span.name: span for span in exporter.get_finished_spans() if span.context.trace_id == int(trace, 16)
    }


def start(api, definition, headers=TRACED):
    return api.post("/runs", {"workflow": api.publish(definition)}, headers)["id"]


def trace_of(request):
    return request.headers["traceparent"].split("-")[1]


def test_one_trace_runs_from_the_request_through_a_worker_to_the_outgoing_call(api, service, processes):
    workflow = api.publish(ORDER)
    with Service() as collector:
        collector.answer("/v1/traces", *[Answer(body=b"")] * 100)
        otel = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 3_600_000}
        worker = processes.start("worker", "--queue", "calls", **otel)
        web = processes.serve("web", OTEL_SERVICE_NAME="front", **otel)
        headers = {"Authorization": f"Bearer {api.token}", **TRACED}
        run = urllib3.request("POST", f"{web.url}/api/v1/runs", json={"workflow": workflow}, headers=headers).json()[
            "id"
        ]
        eventually(lambda: api.get(f"/runs/{run}")["status"] == "completed")
        worker.stop()  # with that delay, only stopping sends the spans
        web.stop()
    found = {
        span.span_id.hex(): (span, {each.key: each.value.string_value for each in batch.resource.attributes})
        for request in collector.requests("/v1/traces")
        for batch in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in batch.scope_spans
        for span in scope.spans
        if span.trace_id.hex() == TRACE
    }
    for step in ("pay", "ship"):
        _, trace, parent, _ = service.requests(f"/{step}")[0].headers["traceparent"].split("-")
        path = []
        while parent != CALLER:
            span, resource = found[parent]
            path.append((resource["service.name"], span.name))
            parent = span.parent_span_id.hex()
        assert trace == TRACE
        assert path[1:] == [("stepwell", f"call {step}"), ("front", "POST /api/v1/runs")]
    assert not any(b"hush" in request.body or api.token.encode() in request.body for request in collector.received)


def test_a_failed_attempt_is_an_error_and_its_retry_stays_in_the_trace(api, service, clock, spans):
    service.answer("/pay", Answer(503, {"error": "private"}))
    run = start(api, ORDER)
    work()
    failed = spans()["call pay"]
    assert (failed.status.status_code, failed.attributes["error.type"]) == (StatusCode.ERROR, "http_error")
    assert (failed.attributes["stepwell.run"], failed.attributes["stepwell.step"]) == (run, "pay")
    assert not any("private" in span.to_json() for span in spans().values())
    clock.advance("1m")
    api.output(run)
    assert [trace_of(request) for request in service.received] == [TRACE] * 3
    assert spans()["call pay"].attributes["stepwell.attempt"] == 2


def test_after_a_long_wait_a_new_trace_links_to_the_old(api, service, clock, spans, monkeypatch):
    run = start(api, LATER)
    monkeypatch.setattr(traces, "LONGEST_TRACE", 0)
    clock.advance("1m")
    work("engine")
    monkeypatch.setattr(traces, "LONGEST_TRACE", 3_600)
    api.output(run)
    new = trace_of(service.received[0])
    assert new != TRACE
    (link,) = spans(new)["wakeup timer"].links
    assert link.context.span_id == spans()["POST /api/v1/runs"].context.span_id


def test_a_caller_that_does_not_sample_is_followed(api, service, spans):
    api.output(start(api, ORDER, {"traceparent": f"00-{TRACE}-{CALLER}-00"}))
    assert (trace_of(service.received[0]), spans()) == (TRACE, {})


def test_a_malformed_traceparent_starts_a_trace_of_its_own(api, service, spans):
    api.output(start(api, ORDER, {"traceparent": "00-nonsense"}))
    assert {"POST /api/v1/runs", "call pay", "call ship"} <= spans(trace_of(service.received[0])).keys()


def test_a_requests_span_is_named_for_its_route_and_not_its_path(api, spans):
    api.send("GET", "/runs/hush/steps", headers=TRACED)
    api.pages().post("/hooks/hush", headers=TRACED)
    assert spans().keys() == {"GET /api/v1/runs/{id}/steps", "POST /hooks/{ref}"}


def test_with_tracing_off_nothing_is_stored_or_sent(api, service):
    run = start(api, ORDER)
    assert [wakeup.body for wakeup in Wakeup.objects.filter(run_id=run)] == [None]
    api.output(run)
    assert "traceparent" not in service.received[0].headers


def test_a_protocol_that_is_not_spoken_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with pytest.raises(ImproperlyConfigured, match="http/protobuf, not grpc"):
        setup.install()
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    setup.install()
    assert telemetry.tracer is None
