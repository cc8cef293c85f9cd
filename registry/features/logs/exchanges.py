"""Finds the model calls in a row of a log, whichever tool wrote it, as messages and an answer.

OpenAI (chat, Responses, batch and fine-tuning files), Langfuse, LangSmith and OpenTelemetry differ
in their keys more than in their shapes, so one reader tries each tool's keys in turn.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from registry.otlp import read_attributes

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
}
_CONTAINERS = (
    *("data", "runs", "child_runs", "observations"),
    *("resourceSpans", "scopeSpans", "spans", "resourceLogs", "scopeLogs", "logRecords"),
)
_REQUESTS = ("request", "request_body", "body", "input", "inputs")
_REPLIES = ("response", "response_body", "reply", "completion", "output", "outputs", "choices")
_TEXT_PARTS = ("text", "input_text", "output_text")
_TOOL_CALLS = ("tool_call", "tool_use", "function_call")
_SILENT_PARTS = ("reasoning", "thinking", "redacted_thinking")
_PARTS = ("message", *_TEXT_PARTS, *_TOOL_CALLS, *_SILENT_PARTS)
_WRAPPED = ("body", "choices", "generations", "messages", "message", "output", "text", "content")
# What may stand beside a wrapped answer. With any other key, the object is the model's own JSON.
_BOOKKEEPING = frozenset(
    (
        *("id", "index", "type", "model", "created", "error", "logprobs", "status_code"),
        *("request_id", "headers", "usage", "usage_metadata", "llm_output", "run"),
    )
)
_ONLY_IN_A_WRAPPER = ("finish_reason", "generation_info", "generationInfo", "generations")
_ENDINGS = ("finish_reason", "stop_reason", "finishReason")
_UNFINISHED = ("length", "content_filter", "max_tokens")
_CUT_OFF = "the answer was cut off or filtered"
_NOT_TEXT = "it holds an image, a file or a tool's result"
# OpenLLMetry and OpenInference flatten messages into numbered attributes.
_NUMBERED = re.compile(
    r"(?:gen_ai\.(prompt|completion)|llm\.(input|output)_messages)\.(\d+)\.(?:message\.)?(.+)"
)
_NUMBERED_TEXT = re.compile(r"content|contents\.\d+\.message_content\.text")
_NUMBERED_TOOL = re.compile(r"tool_calls\.\d+\.(?:tool_call\.function\.)?name")
# Up to version 1.36 of OpenTelemetry's conventions, each message is an event.
_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+)\.message")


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
    reply = next((record[key] for key in _REPLIES if record.get(key)), None)
    messages = _decoded(record.get("messages"))
    if reply is None and isinstance(messages, list) and messages and _is_reply(messages[-1]):
        record, reply = {**record, "messages": messages[:-1]}, messages[-1]  # a fine-tuning file
    requests = (record, *(record.get(key) for key in _REQUESTS))
    turns = next(filter(None, map(_request_turns, requests)), None)
    if not turns:
        raise Unusable("it holds no request to a model")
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
        messages = list(map(_from_pair, request))
        if messages and isinstance(messages[0], list):  # LangChain's batch, or a function's args
            return _request_turns(messages[0])
        messages = [message for message in messages if not _declares_a_tool(message)]
        return list(map(_turn, messages)) if all(map(_role, messages)) else []
    if not isinstance(request, dict):
        return []
    is_responses_call = "instructions" in request or ("model" in request and not _is_trace(request))
    given = request.get("messages") or (request.get("input") if is_responses_call else None)
    turns = _request_turns(given) or ([Turn("user", given)] if isinstance(given, str) else [])
    if not turns:
        inner = (request.get(key) for key in ("body", "kwargs", "args", "input"))
        return next(filter(None, map(_request_turns, inner)), [])
    system = _text(_decoded(request.get("instructions") or request.get("system")), [])
    return [Turn("system", system), *turns] if system and turns[0].role != "system" else turns


def _from_pair(message: Any) -> Any:
    """LangSmith also takes a message as its role and its text."""
    match message:
        case [str(role), str(content)] if role in _ROLES:
            return {"role": role, "content": content}
    return message


def _declares_a_tool(message: Any) -> bool:
    """Langfuse's LangChain handler lists the tools on offer as messages."""
    content = message.get("content") if _role(message) == "tool" else None
    return isinstance(content, dict) and ("function" in content or "input_schema" in content)


def _is_reply(message: Any) -> bool:
    return _ROLES.get(_role(message)) == "assistant"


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
    content = message.get("content", message.get("parts"))
    if _is_reply(message) and _is_parsed_json(content):
        return json.dumps(content, ensure_ascii=False)
    return _text(content, tools)


def _is_parsed_json(content: Any) -> bool:
    """Some tools parse an answer that is JSON, whose keys may be those of a content part."""
    if isinstance(content, list):
        return bool(content) and not any(map(_is_part, content))
    return isinstance(content, dict) and not _is_part(content)


def _is_part(part: Any) -> bool:
    return isinstance(part, dict) and (part.get("type") in _PARTS or part.keys() == {"text"})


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
    elif kind not in _SILENT_PARTS and not str(kind).endswith("_search_call"):
        raise Unusable(_NOT_TEXT)
    return ""


def _answer(written: Any, tools: list[str]) -> str:
    """Unwraps a reply down to its text. JSON that is no known wrapper is itself the answer."""
    reply = _from_pair(_decoded(written))
    if isinstance(reply, list) and reply:
        first = reply[0]
        if any(isinstance(part, dict) and part.get("type") in _PARTS for part in reply):
            return _text(reply, tools)
        if isinstance(first, dict) and first.get("object") == "chat.completion.chunk":
            raise Unusable("its answer is logged as the chunks of a stream")
        if all(map(_role, reply)) and not _is_reply(first):  # the whole conversation again
            return _answer(reply[-1], tools) if _is_reply(reply[-1]) else ""
        if isinstance(first, list) or (isinstance(first, dict) and _is_wrapper(first)):
            return _answer(first, tools)
    elif isinstance(reply, dict) and _is_wrapper(reply):
        if _is_unfinished(reply):
            raise Unusable(_CUT_OFF)
        if reply.get("error"):
            raise Unusable("the call failed")
        if _role(reply):
            return _message_text(_fields(reply), tools)
        return _answer(next((reply[key] for key in _WRAPPED if reply.get(key)), None), tools)
    if isinstance(reply, str) or not written:
        return reply or ""
    return written if isinstance(written, str) else json.dumps(reply, ensure_ascii=False)


def _is_wrapper(reply: Mapping[str, Any]) -> bool:
    if _is_reply(reply) or not reply.keys().isdisjoint(_ONLY_IN_A_WRAPPER):
        return True
    if reply.get("object") == "response":
        return True
    own = reply.keys() - _BOOKKEEPING
    if not own:
        return isinstance(reply.get("error"), dict)
    if len(own) == 1 and own <= {"text", "output", "content"}:
        return reply.keys().isdisjoint(("id", "type", "error")) or _is_part(reply)
    return any(_holds_a_reply(reply.get(key)) for key in _WRAPPED)


def _holds_a_reply(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_a_reply, value))
    return isinstance(value, dict) and (_is_part(value) or _is_wrapper(value))


def _is_unfinished(reply: dict[str, Any]) -> bool:
    notes = (reply, reply.get("generation_info"), _fields(reply).get("response_metadata"))
    endings = (note.get(key) for note in notes if isinstance(note, dict) for key in _ENDINGS)
    return reply.get("status") == "incomplete" or any(e in _UNFINISHED for e in endings)


def _from_span(span: Mapping[str, Any]) -> dict[str, Any]:
    attributes = read_attributes(span["attributes"])
    sent, answered = _numbered_messages(attributes)
    for event in span.get("events") or ():
        stated = read_attributes(event.get("attributes") or {})
        attributes = stated | attributes
        if role := _MESSAGE_EVENT.fullmatch(str(event.get("name"))):
            sent.append({"role": role[1], **stated})
        elif event.get("name") == "gen_ai.choice":
            answered.append({"finish_reason": None, **stated})
    if any(
        ending in str(attributes.get("gen_ai.response.finish_reasons")) for ending in _UNFINISHED
    ):
        raise Unusable(_CUT_OFF)
    messages = attributes.get("gen_ai.input.messages") or attributes.get("gen_ai.prompt") or sent
    reply = attributes.get("gen_ai.output.messages") or attributes.get("gen_ai.completion")
    return {
        "request": {"messages": messages, "system": attributes.get("gen_ai.system_instructions")},
        "response": reply or answered,
        "error": attributes.get("error.type"),
    }


def _numbered_messages(attributes: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    """Those of the request, and those of the reply."""
    numbered: dict[bool, dict[int, dict[str, Any]]] = {True: {}, False: {}}
    for key, value in attributes.items():
        if not (match := _NUMBERED.fullmatch(key)):
            continue
        side, field = numbered[match[1] == "prompt" or match[2] == "input"], match[4]
        message = side.setdefault(int(match[3]), {"role": "assistant", "content": ""})
        if _NUMBERED_TEXT.fullmatch(field):
            message["content"] += _text(value, [])
        elif _NUMBERED_TOOL.fullmatch(field):
            message.setdefault("tool_calls", []).append({"name": value})
        elif field in ("role", "finish_reason"):
            message[field] = value
        elif ".image." in field:
            raise Unusable(_NOT_TEXT)
    return [[side[n] for n in sorted(side)] for side in numbered.values()]
