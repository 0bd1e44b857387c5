"""Turns tracing on, if OpenTelemetry's own environment variables ask for it."""

import os
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured

from workflows import telemetry

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider


def _setting(*names: str) -> str:
    return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip().lower() for name in names)), "")


def _exporter() -> str:
    """The configured exporter's name. `otlp` is the default only with an endpoint, so nothing is sent unasked."""
    if _setting("SDK_DISABLED") == "true":
        return "none"
    has_endpoint = _setting("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    name = _setting("TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    if name not in ("otlp", "console", "none"):
        raise ImproperlyConfigured(f"OTEL_TRACES_EXPORTER must be otlp, console or none, not {name!r}.")
    protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL")
    if name == "otlp" and protocol not in ("", "http/protobuf"):
        raise ImproperlyConfigured(
            f"Stepwell sends traces as http/protobuf, not {protocol}. Set OTEL_EXPORTER_OTLP_PROTOCOL to that, and the "
            "endpoint to the collector's HTTP port, usually 4318."
        )
    return name


def install() -> None:
    if (exporter := _exporter()) == "none":
        return
    from celery import signals

    from workflows.telemetry.traces import Traces

    traces = telemetry.tracer = Traces(_provider(exporter))

    def flush(**_: Any) -> None:
        traces.flush()

    signals.worker_shutdown.connect(flush, weak=False)  # a worker ends without running exit handlers


def _provider(exporter: str) -> "TracerProvider":
    """The global tracer provider. It is set up here, unless a program that embeds the SDK has set its own."""
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        resource = Resource.create({"service.name": "stepwell"}).merge(OTELResourceDetector().detect())
        provider = TracerProvider(resource=resource)
        sink = OTLPSpanExporter() if exporter == "otlp" else ConsoleSpanExporter()
        provider.add_span_processor(BatchSpanProcessor(sink))
        trace.set_tracer_provider(provider)
    return trace.get_tracer_provider()
