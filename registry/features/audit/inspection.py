"""`registry audit inspect`: what an endpoint's reply holds, and a mapping that would read it."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from registry.checks.fields import select
from registry.features.audit import environment
from registry.features.audit.endpoint import Endpoint, assembled, merged
from registry.features.audit.suites import ResponseMapping
from registry.models.types import CallFailed
from registry.redaction import Redactor
from registry.wording import shortened

_ANSWERS = (
    "text",
    "answer",
    "message",
    "output",
    "result.text",
    "result",
    "response",
    "choices[0].message.content",
    "message.content",
    "output.text",
)
_SOURCE = ("source", "metadata.source", "path", "id", "url", "name", "title")
_TOOL = ("name", "tool", "function.name")
# For each key of a mapping: where its list may be, and where an item may have its name.
_LISTS = {
    "citations": (("citations", "sources", "sourceDocuments", "source_documents"), _SOURCE),
    "retrieved_sources": (
        ("debug.retrieved", "retrieved", "retrieved_sources", "sourceDocuments", "context"),
        _SOURCE,
    ),
    "tool_calls": (("tool_calls", "usedTools", "tools", "choices[0].message.tool_calls"), _TOOL),
    "approved_tools": (("approved_tools", "approvals"), _TOOL),
}
_MOST_FIELDS = 200


def inspect(address: str, question: str, seconds: float, headers: Mapping[str, str]) -> str:
    """Raises CallFailed. Tokens in the address and headers are masked, in errors too."""
    redactor = Redactor()
    environment.mask_values(redactor, headers.items())
    environment.mask_address(redactor, address, {})
    try:
        reply = asyncio.run(_ask(Endpoint(address, seconds, 0, redactor), question, headers))
    except CallFailed as error:
        raise CallFailed(redactor.text(str(error))) from None
    if not isinstance(reply, dict):
        raise CallFailed("the reply is JSON, but not an object")
    fields = dict(_fields(redactor.data(reply), "$"))
    lines = ["Fields in the reply:"]
    lines += [f"  {path}: {value}" for path, value in list(fields.items())[:_MOST_FIELDS]]
    lines += ["", "Suggested for audit.yaml:", "", "response_mapping:", *_suggested(reply)]
    return redactor.text("\n".join(lines) + "\n")


async def _ask(endpoint: Endpoint, question: str, headers: Mapping[str, str]) -> Any:
    try:
        reply = await endpoint.send("POST", headers, {"question": question, "streaming": False})
    finally:
        await endpoint.close()
    if not reply.streamed:
        return endpoint.parsed(reply)
    events, text = assembled(reply.text, ResponseMapping())
    return {**merged(events), "answer": text}


def _fields(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            step = f".{key}" if re.fullmatch(r"[A-Za-z_][\w-]*", key) else f"[{key!r}]"
            yield from _fields(item, path + step)
    elif isinstance(value, list) and value:
        yield from _fields(value[0], f"{path}[*]")
    else:
        yield path, shortened(json.dumps(value, ensure_ascii=False), 80)


def _suggested(reply: dict[str, Any]) -> Iterator[str]:
    answers = (f"$.{place}" for place in _ANSWERS)
    answer = next((path for path in answers if _finds(reply, path, str)), None)
    yield f"  answer: {answer}" if answer else "  # answer: choose one of the fields above"
    for key, (places, names) in _LISTS.items():
        if path := next(_list_paths(reply, places, names), None):
            yield f"  {key}: {path}"
        else:
            yield f"  # {key}: not in this reply. Try a --question that needs them"


def _list_paths(reply: Any, places: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    for start in (f"$.{place}" for place in places):
        paths = (*(f"{start}[*].{name}" for name in names), f"{start}[*]")
        if _finds(reply, start, list):
            yield next((path for path in paths if _finds(reply, path, str)), paths[0])


def _finds(reply: Any, path: str, kind: type) -> bool:
    return any(isinstance(value, kind) for value in select(reply, path))
