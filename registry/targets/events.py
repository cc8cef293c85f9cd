"""A streamed reply (server-sent events), put together as if it had come whole."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from registry.catalog.audits.shapes import ResponseMapping
from registry.checks.answer import Answer
from registry.checks.extraction import NoJson, parse_json
from registry.checks.paths import select
from registry.models.types import CallFailed
from registry.targets.mapping import mapped_answer, mapped_text

_DONE = "[DONE]"

# Where well-known servers put a piece of the answer.
_PIECES = (
    "$.choices[0].delta.content",
    "$.delta.text",
    "$.delta.content",
    "$.delta",
    "$.token",
    "$.token.text",
    "$.content",
    "$.text",
    "$.chunk",
)
_TEXT_EVENTS = ("", "message", "token", "delta", "chunk", "text", "content", "answer")


def streamed_answer(stream: str, mapping: ResponseMapping, question: str, seconds: float) -> Answer:
    """Raises CallFailed for an error event, or when there is no event."""
    events, text = assembled(stream, mapping)
    if not events and text is None:
        raise CallFailed("the stream ended without an event")
    # Each event is read alone: a server may send one call or one source at a time, in no list.
    paths = (
        mapping.citations,
        mapping.retrieved_sources,
        mapping.tool_calls,
        mapping.approved_tools,
    )
    telling = (e for e in events if any(select(e, path) for path in paths if path))
    parts = [mapped_answer(event, mapping, question) for event in telling]
    return replace(
        mapped_answer(merged(events), mapping, question, seconds, text),
        citations=tuple(name for part in parts for name in part.citations),
        retrieved=tuple(name for part in parts for name in part.retrieved),
        tool_calls=tuple(call for part in parts for call in part.tool_calls),
        approved_tools=tuple(name for part in parts for name in part.approved_tools),
    )


def assembled(stream: str, mapping: ResponseMapping) -> tuple[list[dict[str, Any]], str | None]:
    """The events that are objects, and the answer. Raises CallFailed for an error event."""
    events = []
    mapped: list[str] = []
    pieces: list[str] = []
    for name, data in _events(stream):
        if isinstance(data, str) and name in _TEXT_EVENTS:
            pieces.append(data)
            continue
        events.append(event := data if isinstance(data, dict) else {name: data})
        if name == "error" or event.get("error") or event.get("type") == "error":
            said = json.dumps(data, ensure_ascii=False)
            raise CallFailed(f"the stream reported an error: {said}")
        if (text := mapped_text(event, mapping)) is not None:
            mapped.append(text)
        else:
            found = (value for path in _PIECES for value in select(event, path))
            pieces.append(next((value for value in found if isinstance(value, str)), ""))
    return events, _joined([piece for piece in pieces if piece], mapped)


def merged(events: list[dict[str, Any]]) -> dict[str, Any]:
    """One reply, in which lists add up and otherwise the last value holds."""
    whole: dict[str, Any] = {}
    for event in events:
        _merge(whole, event)
    return whole


def _joined(pieces: list[str], mapped: list[str]) -> str | None:
    """A last event often repeats the whole answer. Text that it leaves out was still sent."""
    if len(mapped) > 2 and mapped[-1] == "".join(mapped[:-1]):
        mapped = mapped[-1:]
    texts = ["".join(parts) for parts in (pieces, mapped) if parts]
    return "\n".join(dict.fromkeys(texts)) if texts else None


def _events(stream: str) -> Iterator[tuple[str, Any]]:
    name = ""
    lines: list[str] = []
    for line in (*re.split(r"\r\n|\r|\n", stream), ""):
        key, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if key == "data":
            lines.append(value)
        elif key == "event":
            name = value
        elif not line:
            if lines and lines != [_DONE]:
                yield _event(name, "\n".join(lines))
            name, lines = "", []


def _event(name: str, text: str) -> tuple[str, Any]:
    try:
        # A piece of plain text such as "30" is not meant as JSON.
        data = parse_json(text) if text.startswith(("{", "[", '"')) else text
    except NoJson:
        return name, text
    match data:
        case {"event": str(inner), "data": content}:  # as Flowise wraps them
            return inner, content
        case list() if name in _TEXT_EVENTS:  # a citation mark, such as [1]
            return name, text
    return name, data


def _merge(whole: dict[str, Any], part: dict[str, Any]) -> None:
    for key, value in part.items():
        if isinstance(value, list | dict) and type(whole.get(key)) is not type(value):
            whole[key] = type(value)()
        if isinstance(value, list):
            whole[key] += value
        elif isinstance(value, dict):
            _merge(whole[key], value)
        elif value is not None:
            whole[key] = value
