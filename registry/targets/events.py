"""A streamed reply (server-sent events), put together as if it had come whole."""

import json
import re
from collections.abc import Iterator
from typing import Any

from registry.catalog.audits.shapes import ResponseMapping
from registry.checks.extraction import NoJson, parse_json
from registry.checks.paths import select
from registry.models.types import CallFailed
from registry.targets.mapping import mapped_text

DONE = "[DONE]"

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


def assembled(stream: str, mapping: ResponseMapping) -> tuple[dict[str, Any], str | None]:
    """All events as one reply, and the answer. Raises CallFailed for an error event."""
    reply: dict[str, Any] = {}
    mapped: list[str] = []
    pieces: list[str] = []
    for name, data in _events(stream):
        if isinstance(data, str) and name in _TEXT_EVENTS:
            pieces.append(data)
            continue
        event = data if isinstance(data, dict) else {name: data}
        if name == "error" or event.get("error") or event.get("type") == "error":
            raise CallFailed(
                f"the stream reported an error: {json.dumps(data, ensure_ascii=False)}"
            )
        if (text := mapped_text(event, mapping)) is not None:
            mapped.append(text)
        else:
            found = (value for path in _PIECES for value in select(event, path))
            pieces += [value for value in found if isinstance(value, str)][:1]
        _merge(reply, event)
    return reply, _joined(pieces, mapped)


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
            if lines and lines != [DONE]:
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
        held = whole.get(key)
        if isinstance(held, list) and isinstance(value, list):
            held += value
        elif isinstance(held, dict) and isinstance(value, dict):
            _merge(held, value)
        elif value is not None:
            whole[key] = value
