"""An audit's result as OpenTelemetry spans: one for the suite, and one below it for each test."""

import logging
import os
import time
from typing import Any
from urllib.parse import urlsplit

from registry import __version__
from registry.errors import MissingExtra
from registry.report.audit import AuditResult, TestResult

try:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON
    from opentelemetry.trace import Span, StatusCode, set_span_in_context
except ImportError as error:
    raise MissingExtra("otel", "Exporting spans") from error

_BATCH = 256
_PATH = "/v1/traces"


def export(result: AuditResult, address: str) -> bool:
    """Whether the collector took every span. OTEL_EXPORTER_OTLP_HEADERS and the like apply."""
    service = os.environ.get("OTEL_SERVICE_NAME", "registry-audit")
    provider = TracerProvider(ALWAYS_ON, Resource.create({"service.name": service}))
    # A batch processor would drop spans past its queue, and would not say if the export failed.
    finished = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(finished))
    _record(provider, result)
    spans = finished.get_finished_spans()
    logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # its messages quote the address
    parts = urlsplit(address)
    exporter = OTLPSpanExporter(parts._replace(path=parts.path.rstrip("/") or _PATH).geturl())
    try:
        batches = (spans[start : start + _BATCH] for start in range(0, len(spans), _BATCH))
        return bool(spans) and all(exporter.export(b) is SpanExportResult.SUCCESS for b in batches)
    except OSError:
        return False
    finally:
        exporter.shutdown()  # type: ignore[no-untyped-call]


def _record(provider: TracerProvider, result: AuditResult) -> None:
    tracer, now = provider.get_tracer("registry.audit", __version__), time.time()
    times = [(test.ended or now) - test.seconds for test in result.tests]
    attributes: dict[str, Any] = {
        "test.suite.name": result.suite,
        "test.suite.run.status": "failure" if result.failed else "success",
    }
    suite = tracer.start_span(
        f"audit {result.suite}", None, attributes=attributes, start_time=_ns(min(times))
    )
    for test, started in zip(result.tests, times, strict=True):
        span = tracer.start_span(test.name, set_span_in_context(suite), start_time=_ns(started))
        _describe(span, test, _ns(started + test.seconds))
        span.end(_ns(started + test.seconds))
    suite.set_status(StatusCode.ERROR if result.failed else StatusCode.OK)
    suite.end()


def _describe(span: Span, test: TestResult, ended: int) -> None:
    """With the attributes that `trace import otel` reads."""
    span.set_attribute("test.case.name", test.name)
    span.set_attribute("test.case.result.status", "pass" if test.passed else "fail")
    span.set_attributes({"rag.input": test.question, "rag.answer": test.answer})
    for key, names in test.evidence.items():
        span.set_attribute(f"{'agent' if 'tool' in key else 'rag'}.{key}", list(names))
    for check in test.checked:
        evaluation = {
            "gen_ai.evaluation.name": check.name,
            "gen_ai.evaluation.score.label": "pass" if check.passed else "fail",
            "gen_ai.evaluation.explanation": check.message,
        }
        span.add_event("gen_ai.evaluation.result", evaluation, ended)
    if test.passed:
        span.set_status(StatusCode.OK)
    else:
        span.set_status(StatusCode.ERROR, test.error or "; ".join(c.name for c in test.failures))


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
