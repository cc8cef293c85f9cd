"""An audit's report as OpenTelemetry spans: one for the suite, and one below it for each test."""

import logging
import os
from typing import Any
from urllib.parse import urlsplit

from registry import __version__
from registry.errors import MissingExtra
from registry.report.audit import LONGEST, AuditView, check_results, failures
from registry.report.shape import AuditedCase, Report
from registry.wording import shortened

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


def export(report: Report, address: str) -> bool:
    """Returns whether the collector accepted every span. The OTEL_* variables apply."""
    service = os.environ.get("OTEL_SERVICE_NAME", "registry-audit")
    provider = TracerProvider(ALWAYS_ON, Resource.create({"service.name": service}))
    # A batch processor would drop spans past its queue, and would not say if the export failed.
    finished = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(finished))
    _record(provider, AuditView.of(report))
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


def _record(provider: TracerProvider, result: AuditView) -> None:
    tracer = provider.get_tracer("registry.audit", __version__)
    times = [test.ended - test.seconds for test in result.tests]
    attributes: dict[str, Any] = {
        "test.suite.name": result.name,
        "test.suite.run.status": "failure" if result.failed else "success",
    }
    suite = tracer.start_span(
        f"audit {result.name}", None, attributes=attributes, start_time=_ns(min(times))
    )
    for test, started in zip(result.tests, times, strict=True):
        span = tracer.start_span(test.id, set_span_in_context(suite), start_time=_ns(started))
        _describe(span, test, _ns(test.ended))
        span.end(_ns(test.ended))
    suite.set_status(StatusCode.ERROR if result.failed else StatusCode.OK)
    suite.end()


def _describe(span: Span, test: AuditedCase, ended: int) -> None:
    """Sets the attributes that `registry audit trace import otel` reads back."""
    passed, sample = test.status == "passing", test.samples[0]
    span.set_attribute("test.case.name", test.id)
    span.set_attribute("test.case.result.status", "pass" if passed else "fail")
    span.set_attributes(
        {"rag.input": test.input or "", "rag.answer": shortened(sample.answer, LONGEST)}
    )
    for key, names in test.evidence.items():
        shown = [shortened(name, LONGEST) for name in names]
        span.set_attribute(f"{'agent' if 'tool' in key else 'rag'}.{key}", shown)
    for check in check_results(test):
        evaluation = {
            "gen_ai.evaluation.name": check.name,
            "gen_ai.evaluation.score.label": "pass" if check.passed else "fail",
            "gen_ai.evaluation.explanation": check.message,
        }
        span.add_event("gen_ai.evaluation.result", evaluation, ended)
    if passed:
        span.set_status(StatusCode.OK)
    else:
        span.set_status(StatusCode.ERROR, sample.error or "; ".join(c.name for c in failures(test)))


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
