"""The reasoning that comes with a model's turn, which a tool loop must send back with it.

Each provider has its own fields for it: `reasoning_content`, `reasoning_details`, signed
`thinking_blocks`, a signature on a tool call. So every field that we do not read is kept.
"""

from collections.abc import Mapping
from typing import Any

from registry.models.types import Message, Request

_READ_FROM_MESSAGE = {"role", "content", "tool_calls", "refusal", "annotations", "function_call"}
_READ_FROM_CALL = {"id", "type", "function", "index"}


def reasoning_in(message: Mapping[str, Any]) -> dict[str, Any]:
    """Empty if the turn is only text and tool calls."""
    kept = _without(_READ_FROM_MESSAGE, message)
    content = message.get("content")
    if isinstance(content, list) and any(part.get("type") != "text" for part in content):
        kept["content"] = content
    calls = [_without(_READ_FROM_CALL, call) for call in message.get("tool_calls") or ()]
    return {**kept, "tool_calls": calls} if any(calls) else kept


def with_reasoning(request: Request) -> list[Message]:
    """The request's messages, with each of the model's turns as it came."""
    messages = list(request.messages)
    for position, kept in request.reasoning.items():
        turn = messages[position]
        messages[position] = {**turn, **kept}
        if "tool_calls" in kept:
            pairs = zip(turn["tool_calls"], kept["tool_calls"], strict=True)
            messages[position]["tool_calls"] = [{**call, **more} for call, more in pairs]
    return messages


def _without(read: set[str], fields: Mapping[str, Any]) -> dict[str, Any]:
    # An empty string stays: DeepSeek wants `reasoning_content` back even then.
    return {k: v for k, v in fields.items() if k not in read and v not in (None, [], {})}
