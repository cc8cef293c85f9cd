"""Events from Langfuse's traces and observations, as its exports and its API give them."""

from typing import Any

from registry.catalog.audits.events import Event, decoded, first, names_of, said_by, text_of
from registry.catalog.audits.records import objects


def read_langfuse(text: str, path: str) -> list[Event]:
    """Raises InvalidFiles."""
    events = []
    for _, found in objects(text, path, []):
        rows = found["data"] if isinstance(found.get("data"), list) else [found]
        events += [_event(row) for row in rows if isinstance(row, dict)]
    return events


def _event(row: dict[str, Any]) -> Event:
    output = decoded(row.get("output"))
    event = Event(
        # An observation's `id` is its own, and a trace's is the trace's.
        trace_id=text_of(first(row, "traceId", "id", "trace_id")),
        span_id=text_of(first(row, "spanId", "span_id", "observation_id")),
        name=text_of(row.get("name")),
        input=_words(row.get("input"), "user", "question", "input", "text"),
        answer=_words(row.get("output"), "assistant", "answer", "text", "output"),
        metadata={"source_format": "langfuse"},
    )
    # Langfuse has no field for these, so apps put them in the output or the metadata.
    places = [place for place in (row, output, row.get("metadata")) if isinstance(place, dict)]

    def stated(key: str) -> Any:
        return next((place[key] for place in places if key in place), None)

    for key in ("citations", "retrieved_sources", "approved_tools"):
        setattr(event, key, names_of(stated(key)))
    event.add_calls(stated("tool_calls"))
    if row.get("type") == "TOOL" and not event.tool_calls:
        event.add_calls([{"name": event.name, "arguments": row.get("input")}])
    return event


def _words(value: Any, role: str, *keys: str) -> str:
    content = decoded(value)
    if isinstance(content, dict):
        if (direct := first(content, *keys)) is not None:
            return said_by(role, direct) or str(direct)
        match content:
            case {"messages": list(messages)}:
                content = messages
            case {"choices": [{"message": message}, *_]}:
                content = message
    return said_by(role, content) or (value if isinstance(value, str) else "")
