"""Reads an app's recorded answers, called events, from Langfuse, OpenTelemetry or our JSONL."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from registry.checks.answer import Answer, ToolCall
from registry.checks.extraction import NoJson, parse_json
from registry.errors import Problem
from registry.features.audit.calls import find_calls
from registry.jsonfile import objects
from registry.otlp import read_attributes

_LISTS = ("citations", "retrieved_sources", "tool_calls", "approved_tools")
_NAMES = ("source", "name", "path", "id", "uri", "url")
_OUTPUTS = (
    *("gen_ai.output.messages", "gen_ai.completion", "output.value"),
    *("langfuse.observation.output", "traceloop.entity.output"),
)
# OpenLLMetry and OpenInference spread a call over several attributes.
_FLAT_CALL = re.compile(
    r"((?:gen_ai\.completion|llm\.output_messages)\..*(?:tool_calls\.\d|function_call).*)name"
)


@dataclass
class Event:
    trace_id: str = ""
    span_id: str = ""
    name: str = ""
    input: str = ""
    answer: str = ""
    citations: list[str] = field(default_factory=list)
    retrieved_sources: list[str] = field(default_factory=list)
    tool_calls: list[str] = field(default_factory=list)
    approved_tools: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    tool_arguments: list[Any] = field(default_factory=list)  # one for each call, if recorded

    @property
    def is_blank(self) -> bool:
        return not (self.answer or self.citations or self.retrieved_sources or self.tool_calls)

    def add_calls(self, value: Any) -> None:
        """Accepts tool names, or call objects as chat APIs and agent frameworks write them."""
        self.tool_arguments += [None] * (len(self.tool_calls) - len(self.tool_arguments))
        for call in _items_of(value):
            inner = call.get("function", call) if isinstance(call, dict) else call
            self.tool_calls.append(_name(inner))
            given = _first(inner, "arguments", "args", "input") if isinstance(inner, dict) else None
            self.tool_arguments.append(_decoded(given))

    def add_calls_in(self, recorded: Any) -> None:
        """Add the calls anywhere in a model's output, but for those that are already known."""
        known = Counter(self.tool_calls)
        for call, _ in find_calls(recorded):
            known[call.name] -= 1
            if known[call.name] < 0:
                self.add_calls([{"name": call.name, "arguments": call.arguments}])

    def as_answer(self) -> Answer:
        arguments = self.tool_arguments + [None] * len(self.tool_calls)
        return Answer(
            self.answer,
            tool_calls=tuple(map(ToolCall, self.tool_calls, arguments)),
            citations=tuple(self.citations),
            retrieved=tuple(self.retrieved_sources),
            approved_tools=tuple(self.approved_tools),
            unavailable={} if self.answer else {"text": "the trace holds no answer"},
            given=(self.input,),
        )

    def line(self) -> str:
        row = asdict(self)
        if all(arguments is None for arguments in self.tool_arguments):
            del row["tool_arguments"]
        return json.dumps(row) + "\n"


def _first(table: Mapping[str, Any], *keys: str) -> Any:
    return next((table[key] for key in keys if table.get(key) not in (None, "")), None)


def _text_of(value: Any) -> str:
    return "" if value is None else str(value)


def _decoded(value: Any) -> Any:
    """Attributes hold structured values as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(NoJson):
            return parse_json(value)
    return value


def _items_of(value: Any) -> list[Any]:
    """An array, or text with commas between its items."""
    value = _decoded(value)
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [item for item in value if item is not None] if isinstance(value, list) else []


def _names_of(value: Any) -> list[str]:
    return [_name(item) for item in _items_of(value)]


def _name(item: Any) -> str:
    return str(_first(item, *_NAMES) or item) if isinstance(item, dict) else str(item)


def _said_by(role: str, value: Any) -> str:
    """The text of the role's last message. `value` is a chat message or a list of them."""
    for message in reversed(value if isinstance(value, list) else [value]):
        if isinstance(message, dict) and _role(message) == role:
            content = _first(message, "content", "parts")
            parts = content if isinstance(content, list) else [content]
            if text := "\n".join(filter(None, map(_part_text, parts))):
                return text
    return ""


def _role(message: dict[str, Any]) -> str:
    stated = str(_first(message, "role", "type"))
    return {"human": "user", "ai": "assistant", "model": "assistant"}.get(stated, stated)


def _part_text(part: Any) -> str:
    if isinstance(part, dict):
        return (
            _text_of(_first(part, "text", "content")) if part.get("type", "text") == "text" else ""
        )
    return _text_of(part)


def read_events(text: str, path: str) -> list[Event]:
    """A file that `trace import` wrote. Raises InvalidFiles."""
    events = []
    problems: list[Problem] = []
    for line, row in objects(text, path, problems):
        is_raw = "attributes" in row or "output" in row
        if is_raw or row.keys().isdisjoint(("answer", *_LISTS, "trace_id")):
            fix = "Convert the file first: registry audit trace import langfuse|otel FILE"
            problems.append(Problem(path, line, f"line {line} is not an imported event", fix))
            continue
        event = Event(metadata=row["metadata"] if isinstance(row.get("metadata"), dict) else {})
        for key in ("trace_id", "span_id", "name", "input", "answer"):
            setattr(event, key, _text_of(row.get(key)))
        for key in _LISTS:
            setattr(event, key, _names_of(row.get(key)))
        if isinstance(arguments := row.get("tool_arguments"), list):
            event.tool_arguments = arguments
        events.append(event)
    return events


def read_langfuse(text: str, path: str) -> list[Event]:
    """Raises InvalidFiles."""
    events = []
    for _, found in objects(text, path, []):
        rows = found["data"] if isinstance(found.get("data"), list) else [found]
        events += [_langfuse_event(row) for row in rows if isinstance(row, dict)]
    return events


def _langfuse_event(row: dict[str, Any]) -> Event:
    output = _decoded(row.get("output"))
    event = Event(
        # `id` is the trace's id only on a trace. An observation has it in `traceId`.
        trace_id=_text_of(_first(row, "traceId", "id", "trace_id")),
        span_id=_text_of(_first(row, "spanId", "span_id", "observation_id")),
        name=_text_of(row.get("name")),
        input=_langfuse_text(row.get("input"), "user", "question", "input", "text"),
        answer=_langfuse_text(row.get("output"), "assistant", "answer", "text", "output"),
        metadata={"source_format": "langfuse"},
    )
    # Langfuse has no field for these, so apps put them in the output or the metadata.
    places = [place for place in (row, output, row.get("metadata")) if isinstance(place, dict)]

    def stated(key: str) -> Any:
        return next((place[key] for place in places if key in place), None)

    for key in ("citations", "retrieved_sources", "approved_tools"):
        setattr(event, key, _names_of(stated(key)))
    event.add_calls(stated("tool_calls"))
    if row.get("type") == "TOOL" and not event.tool_calls:
        event.add_calls([{"name": event.name, "arguments": row.get("input")}])
    event.add_calls_in([output, row.get("metadata"), {"toolCalls": row.get("toolCalls")}])
    for part in filter(lambda part: isinstance(part, dict), _items_of(row.get("observations"))):
        inner = _langfuse_event(part).as_answer().tool_calls
        event.add_calls_in({"tool_calls": [call._asdict() for call in inner]})
    return event


def _langfuse_text(value: Any, role: str, *keys: str) -> str:
    content = _decoded(value)
    if isinstance(content, dict):
        if (direct := _first(content, *keys)) is not None:
            return _said_by(role, direct) or str(direct)
        match content:
            case {"messages": list(messages)}:
                content = messages
            case {"choices": [{"message": message}, *_]}:
                content = message
    return _said_by(role, content) or (value if isinstance(value, str) else "")


class _Span(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    attributes: dict[str, Any]
    start: int
    end: int


def read_otel(text: str, path: str) -> list[Event]:
    """One event for each flat span, and one for each whole OTLP trace. Raises InvalidFiles."""
    events = []
    traces: dict[str, list[_Span]] = {}  # a collector writes one trace over several lines
    problems: list[Problem] = []
    for line, found in objects(text, path, problems):
        try:
            if (resources := _first(found, "resourceSpans", "resource_spans", "batches")) is None:
                events.append(_span_event([_span(found)]))
            for span in _spans(resources or []):
                traces.setdefault(span.trace, []).append(span)
        except (TypeError, AttributeError, KeyError, ValueError, OverflowError):
            cause = f"the object at line {line} is neither a span nor OTLP/JSON"
            problems.append(Problem(path, line, cause, "Export the spans again as JSON."))
    for spans in traces.values():
        events += map(_span_event, _exchanges(spans))
    return events


def _spans(resources: list[Any]) -> Iterator[_Span]:
    for resource in resources:
        for scope in _first(resource, "scopeSpans", "scope_spans") or ():
            yield from map(_span, scope.get("spans", ()))


def _span(row: dict[str, Any]) -> _Span:
    if not row.keys().isdisjoint(("resourceLogs", "resourceMetrics")):
        raise ValueError("not a trace")
    ids = {**(row.get("context") or {}), **row}  # the SDK's console exporter nests them
    return _Span(
        _text_of(_first(ids, "traceId", "trace_id")),
        _text_of(_first(ids, "spanId", "span_id")),
        _text_of(_first(row, "parentSpanId", "parent_span_id")),
        _text_of(row.get("name")),
        read_attributes(row.get("attributes") or {}),
        int(_first(row, "startTimeUnixNano", "start_time_unix_nano") or 0),
        int(_first(row, "endTimeUnixNano", "end_time_unix_nano") or 0),
    )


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
    return [group for owner, group in groups.items() if owner or not _span_event(group).is_blank]


def _span_event(spans: list[_Span]) -> Event:
    ids = {span.id for span in spans}
    in_order = sorted(spans, key=lambda span: (span.start, span.parent in ids))
    root = next((span for span in in_order if span.parent not in ids), in_order[0])
    event = Event(root.trace, root.id, root.name, metadata={"source_format": "otel"})
    last_first = sorted(in_order, key=lambda span: (span is root, span.end))[::-1]
    event.input = _span_text(in_order, "rag.input", "gen_ai.input.messages", "user")
    event.answer = _span_text(last_first, "rag.answer", "gen_ai.output.messages", "assistant")
    executed = [span.attributes for span in in_order if _executes_tool(span.attributes)]
    for attributes in executed:
        arguments = attributes.get("gen_ai.tool.call.arguments")
        event.add_calls([{"name": attributes["gen_ai.tool.name"], "arguments": arguments}])
    ran = set(event.tool_calls)
    for attributes in (span.attributes for span in in_order):
        event.citations += _names_of(attributes.get("rag.citations"))
        documents = _first(attributes, "rag.retrieved_sources", "gen_ai.retrieval.documents")
        event.retrieved_sources += _names_of(documents)
        event.approved_tools += _names_of(attributes.get("agent.approved_tools"))
        event.add_calls([n for n in _names_of(attributes.get("agent.tool_calls")) if n not in ran])
    # A call that the model asked for counts, even if no span shows that the tool ran.
    event.add_calls_in([list(_outputs(span.attributes)) for span in in_order])
    return event


def _outputs(attributes: dict[str, Any]) -> Iterator[Any]:
    yield from (_decoded(attributes.get(name)) for name in _OUTPUTS)
    yield {"toolCalls": _decoded(attributes.get("ai.response.toolCalls"))}
    for key, name in attributes.items():
        if match := _FLAT_CALL.fullmatch(key):
            yield {"tool_call": {"name": name, "args": attributes.get(f"{match[1]}arguments")}}


def _executes_tool(attributes: dict[str, Any]) -> bool:
    operation = attributes.get("gen_ai.operation.name")
    return operation == "execute_tool" and "gen_ai.tool.name" in attributes


def _span_text(spans: list[_Span], plain: str, messages: str, role: str) -> str:
    texts = [_text_of(span.attributes.get(plain)) for span in spans]
    texts += [_said_by(role, _decoded(span.attributes.get(messages))) for span in spans]
    return next(filter(None, texts), "")
