"""A trace event: one recorded answer of an app, in the form that every importer gives."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from registry.catalog.audits.records import objects
from registry.checks.answer import Answer, ToolCall
from registry.checks.extraction import NoJson, parse_json
from registry.errors import Problem

LISTS = ("citations", "retrieved_sources", "tool_calls", "approved_tools")
_NAMES = ("source", "name", "path", "id", "uri", "url")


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
        """From names, or from objects as chat APIs and agent frameworks write them."""
        self.tool_arguments += [None] * (len(self.tool_calls) - len(self.tool_arguments))
        for call in items_of(value):
            inner = call.get("function", call) if isinstance(call, dict) else call
            self.tool_calls.append(_name(inner))
            given = first(inner, "arguments", "args", "input") if isinstance(inner, dict) else None
            self.tool_arguments.append(decoded(given))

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


def first(table: Mapping[str, Any], *keys: str) -> Any:
    return next((table[key] for key in keys if table.get(key) not in (None, "")), None)


def text_of(value: Any) -> str:
    return "" if value is None else str(value)


def decoded(value: Any) -> Any:
    """Attributes hold structured values as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(NoJson):
            return parse_json(value)
    return value


def items_of(value: Any) -> list[Any]:
    """An array, or text with commas between its items."""
    value = decoded(value)
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [item for item in value if item is not None] if isinstance(value, list) else []


def names_of(value: Any) -> list[str]:
    return [_name(item) for item in items_of(value)]


def _name(item: Any) -> str:
    return str(first(item, *_NAMES) or item) if isinstance(item, dict) else str(item)


def said_by(role: str, value: Any) -> str:
    """The last words of one role, from a chat message or a list of them."""
    for message in reversed(value if isinstance(value, list) else [value]):
        if isinstance(message, dict) and _role(message) == role:
            content = first(message, "content", "parts")
            parts = content if isinstance(content, list) else [content]
            if text := "\n".join(filter(None, map(_part_text, parts))):
                return text
    return ""


def _role(message: dict[str, Any]) -> str:
    stated = str(first(message, "role", "type"))
    return {"human": "user", "ai": "assistant", "model": "assistant"}.get(stated, stated)


def _part_text(part: Any) -> str:
    if isinstance(part, dict):
        return text_of(first(part, "text", "content")) if part.get("type", "text") == "text" else ""
    return text_of(part)


def read_events(text: str, path: str) -> list[Event]:
    """A file that `trace import` wrote. Raises InvalidFiles."""
    events = []
    problems: list[Problem] = []
    for line, row in objects(text, path, problems):
        if row.keys().isdisjoint(("answer", *LISTS, "trace_id")) or {"attributes", "output"} & {
            *row
        }:
            fix = "Convert the file first: registry audit trace import langfuse|otel FILE"
            problems.append(Problem(path, line, f"line {line} is not an imported event", fix))
            continue
        event = Event(metadata=row["metadata"] if isinstance(row.get("metadata"), dict) else {})
        for key in ("trace_id", "span_id", "name", "input", "answer"):
            setattr(event, key, text_of(row.get(key)))
        for key in LISTS:
            setattr(event, key, names_of(row.get(key)))
        if isinstance(arguments := row.get("tool_arguments"), list):
            event.tool_arguments = arguments
        events.append(event)
    return events
