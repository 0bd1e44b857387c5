"""OpenTelemetry spans for incoming requests, wakeups, attempts of calls and outgoing requests.

A span holds ids, names and error codes. It never holds a run's data, an error's message, or the path of a URL.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from workflows.engine.events import CallEnded
from workflows.language.data import JsonObject
from workflows.steps.call import Call
from workflows.telemetry.work import Work
from workflows.tools import ToolError

LONGEST_TRACE = 3_600  # seconds. A run may wait for months, and no tracing backend would.
_ENDLESS = "schedule"  # each such wakeup schedules the next
_BEGAN = context.create_key("stepwell-trace-began")
_w3c = TraceContextTextMapPropagator()


class Traces:
    def __init__(self, provider: trace.TracerProvider) -> None:
        self._provider, self._tracer = provider, provider.get_tracer("stepwell")

    def flush(self) -> None:
        if force_flush := getattr(self._provider, "force_flush", None):
            force_flush(2_000)

    def ids(self) -> JsonObject:
        span = trace.get_current_span().get_span_context()
        return {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"} if span.is_valid else {}

    def carrier(self) -> JsonObject | None:
        carried: JsonObject = {}
        _w3c.inject(carried)
        return carried | {"began": context.get_value(_BEGAN) or time.time()} if carried else None

    @contextmanager
    def serving(self, method: str, headers: Mapping[str, str]) -> Iterator[Callable[[str | None, int], None]]:
        """A span for an incoming request. Yields a function to call with the route and the reply's status."""

        def answered(route: str | None, status: int) -> None:
            span.set_attributes({"http.response.status_code": status, **({"http.route": route} if route else {})})
            span.update_name(f"{method} {route}" if route else method)
            if status >= 500:
                _fail(span, str(status))

        caller = _w3c.extract(headers, Context())
        with self._span(method, SpanKind.SERVER, {"http.request.method": method}, context=caller) as span:
            yield answered

    @contextmanager
    def wakeup(self, work: Work) -> Iterator[None]:
        carried = work.body if isinstance(work.body, dict) and "traceparent" in work.body else {}
        origin, now = _w3c.extract(carried, Context()), time.time()
        continues = carried and work.kind != _ENDLESS and now - carried["began"] < LONGEST_TRACE
        links = [Link(trace.get_current_span(origin).get_span_context())] if carried and not continues else []
        began, parent = (carried["began"], origin) if continues else (now, Context())
        token = context.attach(context.set_value(_BEGAN, began, parent))
        try:
            if continues and work.kind == "call":  # its attempt has a span, so a run's steps stand side by side
                yield
            else:
                with self._span(f"wakeup {work.kind}", SpanKind.CONSUMER, _about(work), links=links):
                    yield
        finally:
            context.detach(token)

    def call(self, work: Work, step: Call, attempt: Callable[[], CallEnded]) -> CallEnded:
        about = {"stepwell.step": step.id, "stepwell.tool": step.tool, "stepwell.attempt": work.number}
        with self._span(f"call {step.id}", SpanKind.CONSUMER, _about(work) | about) as span:
            ended = attempt()
            if ended.error:
                _fail(span, ended.error.code)
        return ended

    def continuing(self, carried: JsonObject, attempt: Callable[[], CallEnded]) -> CallEnded:
        token = context.attach(context.set_value(_BEGAN, carried["began"], _w3c.extract(carried, Context())))
        try:
            return attempt()
        finally:
            context.detach(token)

    @contextmanager
    def request(
        self, method: str, url: str, headers: Mapping[str, str]
    ) -> Iterator[tuple[Mapping[str, str], Callable[[int], None]]]:
        """A span for an outgoing request. Yields the headers to send, and a function to call with the status."""

        def answered(status: int) -> None:
            span.set_attribute("http.response.status_code", status)
            if status >= 400:
                _fail(span, str(status))

        with self._span(method, SpanKind.CLIENT, {"http.request.method": method, **_server(url)}) as span:
            traced = dict(headers)
            if not any(name.lower() == "traceparent" for name in headers):
                _w3c.inject(traced)
            yield traced, answered

    @contextmanager
    def _span(self, name: str, kind: SpanKind, attributes: JsonObject, **options: Any) -> Iterator[Span]:
        options |= {"record_exception": False, "set_status_on_exception": False}  # both would quote the message
        with self._tracer.start_as_current_span(name, kind=kind, attributes=attributes, **options) as span:
            try:
                yield span
            except Exception as error:
                _fail(span, error.code if isinstance(error, ToolError) else type(error).__name__)
                raise


def _fail(span: Span, code: str) -> None:
    span.set_attribute("error.type", code)
    span.set_status(StatusCode.ERROR)


def _about(work: Work) -> JsonObject:
    run = {"stepwell.run": str(work.run_id)} if work.run_id else {}
    return {"stepwell.tenant": work.tenant_id, "stepwell.delivery": work.deliveries, **run}


def _server(url: str) -> JsonObject:
    try:
        parts = urlsplit(url)
        return {
            "server.address": parts.hostname or "",
            "server.port": parts.port or (443 if parts.scheme == "https" else 80),
        }
    except ValueError:  # the client says what is wrong with it
        return {}
