"""Finds the model calls in a row of a log, whichever tool wrote it, as messages and an answer.

OpenAI (chat, Responses, batch and fine-tuning files), Langfuse, LangSmith and OpenTelemetry differ
in their keys more than in their shapes, so one reader tries each tool's keys in turn.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
}
_CONTAINERS = (
    *("data", "runs", "child_runs", "observations"),
    *("resourceSpans", "scopeSpans", "spans", "resourceLogs", "scopeLogs", "logRecords"),
)
_REQUESTS, _REPLIES = ("request", "body", "input", "inputs"), ("response", "output", "outputs")
_TEXT_PARTS = ("text", "input_text", "output_text")
_TOOL_CALLS = ("tool_call", "tool_use", "function_call")
_SILENT_PARTS = ("reasoning", "thinking", "redacted_thinking")
_PARTS = ("message", *_TEXT_PARTS, *_TOOL_CALLS, *_SILENT_PARTS)
_WRAPPED = ("body", "choices", "generations", "message", "output", "text", "content")
_UNFINISHED = ("length", "content_filter")
# OpenLLMetry and OpenInference flatten messages into numbered attributes.
_NUMBERED = re.compile(
    r"(?:gen_ai\.(prompt|completion)|llm\.(input|output)_messages)\.(\d+)\.(?:message\.)?(role|content)"
)


class Unusable(Exception):
    """Why a row gives no case. Rows are counted by this text, so it quotes nothing from them."""


class Turn(NamedTuple):
    role: str
    text: str


class Exchange(NamedTuple):
    turns: list[Turn]
    answer: str
    tools: list[str]  # that the answer calls


def calls_in(row: Any) -> Iterator[Any]:
    """The records in a row, which may be a page of results or a trace with children."""
    if isinstance(row, list):
        yield from (call for item in row for call in calls_in(item))
        return
    lists = (row.get(key) for key in _CONTAINERS) if isinstance(row, dict) else ()
    # A trace can list its observations by id alone.
    inner = [
        item
        for items in lists
        if isinstance(items, list)
        for item in items
        if isinstance(item, dict)
    ]
    yield from calls_in(inner) if inner else [row]


def exchange_of(record: Any) -> Exchange:
    """Raises Unusable."""
    if not isinstance(record, dict):
        raise Unusable("it is not a JSON object")
    if isinstance(record.get("attributes"), dict | list):
        record = _from_span(record)
    if record.get("error") or record.get("level") == "ERROR":
        raise Unusable("the call failed")
    requests = (record, *(record.get(key) for key in _REQUESTS))
    turns = next(filter(None, map(_request_turns, requests)), None)
    if not turns:
        raise Unusable("it holds no request to a model")
    reply = next((record[key] for key in _REPLIES if record.get(key)), record.get("choices"))
    if reply is None and turns[-1].role == "assistant":  # a fine-tuning file
        return Exchange(turns[:-1], turns[-1].text, [])
    tools: list[str] = []
    return Exchange(turns, _answer(reply, tools), tools)


def _decoded(value: Any) -> Any:
    """CSV cells and span attributes hold JSON as text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{", '"'):
        with suppress(ValueError):
            return json.loads(value, strict=False)
    return value


def _request_turns(request: Any) -> list[Turn]:
    request = _decoded(request)
    if isinstance(request, list):
        # LangChain wraps each conversation of a batch in a list.
        messages = request[0] if request and isinstance(request[0], list) else request
        return list(map(_turn, messages)) if messages and all(map(_role, messages)) else []
    if not isinstance(request, dict):
        return []
    is_responses_call = "instructions" in request or ("model" in request and not _is_trace(request))
    given = request.get("messages") or (request.get("input") if is_responses_call else None)
    turns = _request_turns(given) or ([Turn("user", given)] if isinstance(given, str) else [])
    if not turns:
        return _request_turns(request.get("body") or request.get("kwargs"))
    system = _text(_decoded(request.get("instructions") or request.get("system")), [])
    return [Turn("system", system), *turns] if system and turns[0].role != "system" else turns


def _is_trace(record: Mapping[str, Any]) -> bool:
    """Langfuse's own record also has the keys `model` and `input`."""
    return "traceId" in record or "traceid" in record or "type" in record


def _role(message: Any) -> str:
    if not isinstance(message, dict):
        return ""
    if "lc" in message and isinstance(message.get("id"), list):  # as LangChain serialises it
        return re.sub(r"Message(Chunk)?$", "", str(message["id"][-1])).lower()
    kind = message.get("type")
    is_turn = kind in (*_ROLES, "tool", "function_call", "function_call_output")
    return str(message.get("role") or (kind if is_turn else "")).lower()


def _fields(message: dict[str, Any]) -> dict[str, Any]:
    inner = message.get("kwargs") or message.get("data")
    return inner if isinstance(inner, dict) else message


def _turn(message: dict[str, Any]) -> Turn:
    tools: list[str] = []
    text = _message_text(_fields(message), tools)
    if tools or _role(message) not in _ROLES:
        raise Unusable("its conversation holds tool calls or their results")
    return Turn(_ROLES[_role(message)], text)


def _message_text(message: Mapping[str, Any], tools: list[str]) -> str:
    for call in message.get("tool_calls") or ():
        tools.append(str((call.get("function") or call).get("name")))
    return _text(message.get("content", message.get("parts")), tools)


def _text(content: Any, tools: list[str]) -> str:
    """The text of a content or of its parts. The names of tool calls go into `tools`."""
    if isinstance(content, list):
        return "".join(_text(part, tools) for part in content)
    if not isinstance(content, dict):
        return "" if content is None else str(content)
    kind = content.get("type", "text" if "text" in content else None)
    if kind in _TOOL_CALLS:
        tools.append(str(content.get("name")))
    elif kind in (*_TEXT_PARTS, "message"):
        return _text(content.get("text", content.get("content")), tools)
    elif kind is None:
        return json.dumps(content, ensure_ascii=False)  # some tools parse a JSON answer
    elif kind not in _SILENT_PARTS:
        raise Unusable("it holds an image, a file or a tool's result")
    return ""


def _answer(written: Any, tools: list[str]) -> str:
    """Unwraps a reply down to its text. JSON that is no known wrapper is itself the answer."""
    reply = _decoded(written)
    if isinstance(reply, list) and reply:
        first = reply[0]
        if isinstance(first, dict) and first.get("type") in _PARTS:
            return _text(reply, tools)
        if isinstance(first, list) or (isinstance(first, dict) and _is_wrapper(first)):
            return _answer(first, tools)
    elif isinstance(reply, dict) and _is_wrapper(reply):
        if reply.get("finish_reason") in _UNFINISHED or reply.get("status") == "incomplete":
            raise Unusable("the answer was cut off or filtered")
        if reply.get("error"):
            raise Unusable("the call failed")
        if _role(reply):
            return _message_text(_fields(reply), tools)
        return _answer(next((reply[key] for key in _WRAPPED if reply.get(key)), None), tools)
    if isinstance(reply, str) or not written:
        return reply or ""
    return written if isinstance(written, str) else json.dumps(reply, ensure_ascii=False)


def _is_wrapper(reply: Mapping[str, Any]) -> bool:
    return (
        _ROLES.get(_role(reply)) == "assistant"
        or any(isinstance(reply.get(key), dict | list) for key in (*_WRAPPED, "error"))
        or "generation_info" in reply
        or (len(reply) == 1 and not reply.keys().isdisjoint(("text", "output", "content")))
    )


def _from_span(span: Mapping[str, Any]) -> dict[str, Any]:
    attributes = _attributes(span["attributes"])
    for event in span.get("events") or ():
        attributes = _attributes(event.get("attributes") or {}) | attributes
    numbered: dict[bool, dict[int, dict[str, Any]]] = {True: {}, False: {}}
    for key, value in attributes.items():
        if match := _NUMBERED.fullmatch(key):
            is_request = match[1] == "prompt" or match[2] == "input"
            numbered[is_request].setdefault(int(match[3]), {"role": "assistant"})[match[4]] = value
    sent, answered = ([each[n] for n in sorted(each)] for each in numbered.values())
    messages = attributes.get("gen_ai.input.messages") or attributes.get("gen_ai.prompt") or sent
    reply = attributes.get("gen_ai.output.messages") or attributes.get("gen_ai.completion")
    return {
        "request": {"messages": messages, "system": attributes.get("gen_ai.system_instructions")},
        "response": reply or answered,
        "error": attributes.get("error.type"),
    }


def _attributes(written: Any) -> dict[str, Any]:
    """OTLP writes a table as a list of keys and typed values."""
    if isinstance(written, dict):
        return written
    return {pair["key"]: _untyped(pair.get("value") or {}) for pair in written}


def _untyped(value: Mapping[str, Any]) -> Any:
    if "arrayValue" in value:
        return [_untyped(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return _attributes(value["kvlistValue"].get("values", ()))
    return next(iter(value.values()), None)
