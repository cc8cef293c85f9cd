"""Finds tool calls anywhere in a reply or a trace, in the shapes that APIs and frameworks write."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from registry.checks.answer import ToolCall
from registry.checks.extraction import NoJson, parse_json

# Keys that hold calls, compared without letter case or underscores.
_HOLDERS = {
    *("toolcalls", "toolcall", "functioncall", "functioncalls", "tooluse", "tooluses"),
    *("usedtools", "calledtools", "toolsused", "toolscalled", "toolinvocations", "toolexecutions"),
    *("intermediatesteps", "invalidtoolcalls"),
}
# The `type` of a part that is a call, such as tool_call, function_call or tool_use.
_CALL_TYPE = re.compile(
    r"(?:\w+[_-])?tool[_-]?(?:call|use)|\w+_call|tool-invocation", re.IGNORECASE
)
_WRAPPERS = ("function", "custom", "action")
_NAMES = ("name", "tool", "toolName", "tool_name")
ARGUMENTS = ("arguments", "args", "input", "toolInput", "tool_input", "parameters", "tool_args")


class Found(NamedTuple):
    call: ToolCall
    path: str  # a JSONPath that finds its name


def find_calls(data: Any) -> list[Found]:
    """Each call once, in order. Tools that are only offered, and tools' results, are no calls."""
    found: dict[object, Found] = {}
    for number, each in enumerate(_walk(data, "$", False)):
        # LangChain keeps the provider's own form of a call beside its own, under one id.
        found.setdefault((each.call.id, each.call.name) if each.call.id else number, each)
    return list(found.values())


def _walk(value: Any, path: str, is_call: bool) -> Iterator[Found]:
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, f"{path}[*]", is_call)
    elif isinstance(value, str) and is_call and re.fullmatch(r"[\w./:-]+", value):
        yield Found(ToolCall(value), path)
    elif isinstance(value, dict):
        if found := _call(value, path, is_call):
            yield found
        for key, item in value.items():
            if not (found and key in ARGUMENTS):
                holds_calls = str(key).lower().replace("_", "") in _HOLDERS
                yield from _walk(item, f"{path}.{key}", holds_calls and not isinstance(item, str))


def _call(value: dict[Any, Any], path: str, is_call: bool) -> Found | None:
    kind = str(value.get("type"))
    typed = _CALL_TYPE.fullmatch(kind)
    if not (is_call or typed):
        return None
    id = str(value.get("call_id") or value.get("toolCallId") or value.get("id") or "")
    wrapped = [(value[k], f"{path}.{k}") for k in _WRAPPERS if isinstance(value.get(k), dict)]
    for holder, place in [(value, path), *wrapped]:
        for key in _NAMES:
            if (name := holder.get(key)) and isinstance(name, str):
                arguments = next((holder[each] for each in ARGUMENTS if each in holder), None)
                if isinstance(arguments, str):
                    with suppress(NoJson):
                        arguments = parse_json(arguments)
                return Found(ToolCall(name, arguments, id), f"{place}.{key}")
    # The Responses API's built-in tools have no name but their type.
    if typed and kind.endswith("_call") and "status" in value and "tool" not in kind:
        return Found(ToolCall(kind.removesuffix("_call"), value.get("action"), id), f"{path}.type")
    return None
