"""OpenTelemetry spans, for missions with `observe`. They name what ran, and never hold its text."""

import os
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from missions.models import Mission

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

_set_up = threading.Lock()


def span(mission: Mission, operation: str, attributes: dict[str, str] | None = None) -> AbstractContextManager[object]:
    if not mission.config.observe:
        return nullcontext()
    return _tracer().start_as_current_span(
        operation,
        attributes={"gen_ai.operation.name": operation, "autonomy.mission.id": mission.id, **(attributes or {})},
        record_exception=False,
        set_status_on_exception=False,
    )


def _tracer() -> "Tracer":
    """The host program's provider if it set one; else the standard OTLP endpoint; else the log."""
    from opentelemetry import trace

    with _set_up:
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

            has_endpoint = any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT"))
            name = os.environ.get("OTEL_SERVICE_NAME", "autonomy")
            provider = TracerProvider(resource=Resource.create({"service.name": name}))
            exporter = OTLPSpanExporter() if has_endpoint else ConsoleSpanExporter(out=sys.stderr)
            provider.add_span_processor(BatchSpanProcessor(exporter))
            trace.set_tracer_provider(provider)
    return trace.get_tracer("autonomy")
