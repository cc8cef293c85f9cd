"""Turns an app's JSON reply into an answer, using the suite's `response_mapping`.

A field that cannot be read is marked unavailable, not empty, so that no check passes by mistake.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from registry.checks.answer import Answer, ToolCall
from registry.checks.extraction import NoJson, parse_json
from registry.checks.fields import compile_path, select
from registry.features.audit.calls import ARGUMENTS, find_calls
from registry.features.audit.suites import ResponseMapping
from registry.targets.base import Target

_SERVERS = ("server", "server_label", "server_name", "serverName")
_LAST_FIELD = re.compile(r"(.*[^.])\.([A-Za-z_][\w-]*)")
_LAST_INDEX = re.compile(r"\[\d+\]$")
_NO_APPROVALS = "response_mapping.approved_tools is not set, so no approval can be seen"


class MappedTarget(Target):
    """A target whose replies go through an audit's `response_mapping`."""

    async def close(self) -> None:
        """Close its connections. A later call opens new ones."""


class _Found(NamedTuple):
    values: tuple[str, ...]
    absent: bool = False  # not even an empty list
    unreadable: str | None = None


def mapped_answer(
    reply: Any,
    mapping: ResponseMapping,
    question: str,
    seconds: float = 0.0,
    text: str | None = None,
) -> Answer:
    """Pass `text` if the answer is not a field of the reply, as with a stream."""
    answer = mapped_fields(reply, mapping, question, seconds, text)
    return with_unmapped_calls(answer, [reply], mapping)


def with_unmapped_calls(answer: Answer, replies: list[Any], mapping: ResponseMapping) -> Answer:
    """No check on tools can pass if the app made a call that the mapping does not find."""
    mapped = {call.name for call in answer.tool_calls}
    missed = [f for reply in replies for f in find_calls(reply) if f.call.name not in mapped]
    if not missed:
        return answer
    why = (
        f'the reply holds a call of "{missed[0].call.name}" at {missed[0].path}, which '
        f"response_mapping.tool_calls ({mapping.tool_calls}) does not find"
    )
    calls = (*answer.tool_calls, *(found.call for found in missed))
    return replace(answer, tool_calls=calls, unavailable={"tool_calls": why, **answer.unavailable})


def mapped_fields(
    reply: Any,
    mapping: ResponseMapping,
    question: str,
    seconds: float = 0.0,
    text: str | None = None,
) -> Answer:
    """Only what the mapping finds."""
    unavailable: dict[str, str] = {}
    if text is None and (text := mapped_text(reply, mapping)) is None:
        unavailable["text"] = f"the reply has no answer at {mapping.answer}"
    cited = _names(reply, mapping.citations)
    retrieved = _names(reply, mapping.retrieved_sources)
    called = _names(reply, mapping.tool_calls)
    approved = _Found((), unreadable=_NO_APPROVALS)
    if mapping.approved_tools:
        approved = _names(reply, mapping.approved_tools)
    if retrieved.absent:
        unavailable["retrieved"] = f"the reply has no list at {mapping.retrieved_sources}"
    for name, found in (
        ("citations", cited),
        ("retrieved", retrieved),
        ("sources", retrieved),
        ("tool_calls", called),
        ("approved_tools", approved),
    ):
        if found.unreadable:
            unavailable[name] = found.unreadable
    return Answer(
        text or "",
        tool_calls=tuple(_calls(reply, mapping, called.values)),
        citations=cited.values,
        retrieved=retrieved.values,
        approved_tools=approved.values,
        unavailable=unavailable,
        given=(question,),
        seconds=seconds,
    )


def mapped_text(reply: Any, mapping: ResponseMapping) -> str | None:
    matches = select(reply, mapping.answer)
    parts = [str(part) for part in _flat(matches) if part is not None]
    return "\n".join(parts) if parts or [] in matches else None


def _flat(values: list[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from _flat(value)
        else:
            yield value


def _names(reply: Any, path: str) -> _Found:
    matches = select(reply, path)
    if matches and (matches != [None] or "[*]" in path):
        items = list(_flat(matches))
        objects = any(isinstance(item, dict) for item in items)
        fault = f"{path} finds objects, not names: add the field to it" if objects else None
        return _Found(tuple(map(str, items)), unreadable=fault)
    # Nothing matched. The innermost list on the path shows if it is empty or the path is wrong.
    for start in _list_starts(path):
        if lists := select(reply, start):
            through = "[*]" in path or isinstance(lists[0], list)
            if through and any(lists) and "?" not in path[len(start) :]:
                return _Found((), unreadable=f"{start} has items, but {path} finds none of them")
            return _Found((), absent=not any(isinstance(value, list) for value in lists))
    return _Found((), absent=True)


def _list_starts(path: str) -> list[str]:
    """The parts of a path that should each lead to a list, the longest first."""
    starts = [path[: match.start()] for match in re.finditer(r"(?<!\.)\[(?:\*\]|\?)", path)]
    if not starts and (split := _LAST_FIELD.fullmatch(path)):
        starts = [_LAST_INDEX.sub("", split[1])]
    return [start for start in reversed(starts) if _is_path(start)]


@lru_cache(maxsize=256)
def _is_path(part: str) -> bool:
    """False for a prefix that was cut off inside quotes or brackets."""
    try:
        compile_path(part)
    except ValueError:
        return False
    return True


def _calls(reply: Any, mapping: ResponseMapping, names: tuple[str, ...]) -> Iterator[ToolCall]:
    """Arguments and server are read from the object that holds each name."""
    holders: list[Any] = []
    if names and (split := _LAST_FIELD.fullmatch(mapping.tool_calls)) and _is_path(split[1]):
        holders = [h for h in select(reply, split[1]) if isinstance(h, dict) and split[2] in h]
    if len(holders) != len(names):
        holders = [{}] * len(names)
    for name, holder in zip(names, holders, strict=True):
        arguments = _part(holder, mapping.tool_arguments, ARGUMENTS)
        if isinstance(arguments, str):
            with suppress(NoJson):
                arguments = parse_json(arguments)
        server = _part(holder, mapping.tool_server, _SERVERS)
        yield ToolCall(name, arguments, server=str(server or ""))


def _part(holder: dict[str, Any], path: str | None, usual: tuple[str, ...]) -> Any:
    found = select(holder, path) if path else [holder[key] for key in usual if key in holder]
    return found[0] if found else None
