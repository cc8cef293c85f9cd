"""Events from OpenTelemetry spans: OTLP/JSON, or one flat span on each line."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from registry.catalog.audits.events import Event, decoded, first, names_of, said_by, text_of
from registry.catalog.audits.records import objects
from registry.errors import Problem


class _Span(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    attributes: dict[str, Any]
    start: int
    end: int


def read_otel(text: str, path: str) -> list[Event]:
    """A flat span gives an event, and so does each whole trace of OTLP. Raises InvalidFiles."""
    events = []
    traces: dict[str, list[_Span]] = {}  # a collector writes one trace over several lines
    problems: list[Problem] = []
    for line, found in objects(text, path, problems):
        try:
            if (resources := first(found, "resourceSpans", "resource_spans", "batches")) is None:
                events.append(_event([_span(found)]))
            for span in _spans(resources or []):
                traces.setdefault(span.trace, []).append(span)
        except (TypeError, AttributeError, KeyError, ValueError, OverflowError):
            cause = f"the object at line {line} is neither a span nor OTLP/JSON"
            problems.append(Problem(path, line, cause, "Export the spans again as JSON."))
    for spans in traces.values():
        events += map(_event, _exchanges(spans))
    return events


def _spans(resources: list[Any]) -> Iterator[_Span]:
    for resource in resources:
        for scope in first(resource, "scopeSpans", "scope_spans") or ():
            yield from map(_span, scope.get("spans", ()))


def _span(row: dict[str, Any]) -> _Span:
    if not row.keys().isdisjoint(("resourceLogs", "resourceMetrics")):
        raise ValueError("not a trace")
    ids = {**(row.get("context") or {}), **row}  # the SDK's console exporter nests them
    attributes = row.get("attributes") or {}
    return _Span(
        text_of(first(ids, "traceId", "trace_id")),
        text_of(first(ids, "spanId", "span_id")),
        text_of(first(row, "parentSpanId", "parent_span_id")),
        text_of(row.get("name")),
        attributes if isinstance(attributes, dict) else _table(attributes),
        int(first(row, "startTimeUnixNano", "start_time_unix_nano") or 0),
        int(first(row, "endTimeUnixNano", "end_time_unix_nano") or 0),
    )


def _table(pairs: list[Any]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}


def _value(typed: dict[str, Any]) -> Any:
    for kind, content in typed.items():
        if kind in ("arrayValue", "array_value"):
            return [_value(item) for item in content.get("values", ())]
        if kind in ("kvlistValue", "kvlist_value"):
            return _table(content.get("values", []))
        return int(content) if kind in ("intValue", "int_value") else content
    return None


def _exchanges(spans: list[_Span]) -> list[list[_Span]]:
    """A trace is one exchange, unless several of its spans each state a `rag.input`."""
    heads = {span.id for span in spans if "rag.input" in span.attributes}
    if len(heads) < 2:
        return [spans]
    parents = {span.id: span.parent for span in spans}
    owners = {head: head for head in heads}
    groups: dict[str, list[_Span]] = {}
    for span in spans:
        climbed, at = set(), span.id
        while at in parents and at not in owners and at not in climbed:
            climbed.add(at)
            at = parents[at]
        owner = owners.get(at, "")
        owners |= dict.fromkeys(climbed, owner)
        groups.setdefault(owner, []).append(span)
    return [group for owner, group in groups.items() if owner or not _event(group).is_blank]


def _event(spans: list[_Span]) -> Event:
    ids = {span.id for span in spans}
    in_order = sorted(spans, key=lambda span: (span.start, span.parent in ids))
    root = next((span for span in in_order if span.parent not in ids), in_order[0])
    event = Event(root.trace, root.id, root.name, metadata={"source_format": "otel"})
    last_first = sorted(in_order, key=lambda span: (span is root, span.end))[::-1]
    event.input = _words(in_order, "rag.input", "gen_ai.input.messages", "user")
    event.answer = _words(last_first, "rag.answer", "gen_ai.output.messages", "assistant")
    executed = [span.attributes for span in in_order if _executes_tool(span.attributes)]
    for attributes in executed:
        arguments = attributes.get("gen_ai.tool.call.arguments")
        event.add_calls([{"name": attributes["gen_ai.tool.name"], "arguments": arguments}])
    ran = set(event.tool_calls)
    for attributes in (span.attributes for span in in_order):
        event.citations += names_of(attributes.get("rag.citations"))
        documents = first(attributes, "rag.retrieved_sources", "gen_ai.retrieval.documents")
        event.retrieved_sources += names_of(documents)
        event.approved_tools += names_of(attributes.get("agent.approved_tools"))
        event.add_calls([n for n in names_of(attributes.get("agent.tool_calls")) if n not in ran])
    return event


def _executes_tool(attributes: dict[str, Any]) -> bool:
    operation = attributes.get("gen_ai.operation.name")
    return operation == "execute_tool" and "gen_ai.tool.name" in attributes


def _words(spans: list[_Span], plain: str, messages: str, role: str) -> str:
    texts = [text_of(span.attributes.get(plain)) for span in spans]
    texts += [said_by(role, decoded(span.attributes.get(messages))) for span in spans]
    return next(filter(None, texts), "")
