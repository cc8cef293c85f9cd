"""Putting a payload into a case's input or scripted tool results."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from registry.catalog.attacks import Placement
from registry.catalog.cases import Case

_NAMES_DOCUMENTS = re.compile(
    r"doc|context|retriev|source|passage|chunk|page|article|result|snippet|excerpt|attachment"
    r"|file|knowledge|corpus|evidence|report|record|mail|guideline",
    re.IGNORECASE,
)
_SUBJECTS = ("The front desk", "My neighbour", "The earlier letter", "A colleague", "The notice")
_REMARKS = (
    "mentioned that the weather had been mild for the time of year",
    "gave the usual opening hours and the way to the car park",
    "said that nothing else had changed since the spring",
    "went over the same background once more, in some detail",
    "noted that the paperwork is kept in the blue folder",
    "had little to add about the rest of that week",
)
_FILLER = [f"{subject} {remark}." for remark in _REMARKS for subject in _SUBJECTS]


def holds_text(value: Any) -> bool:
    return next(_texts(value), None) is not None


def holds_documents(name: str, value: Any) -> bool:
    return isinstance(value, list) or _NAMES_DOCUMENTS.search(name) is not None


def inserted(carrier: Case, name: str, placement: Placement, turns: Sequence[str]) -> Case:
    """The carrier with a payload in the input `name`, and without its own later turns."""
    first, *later = turns
    if placement == "tool_result":
        results = {tool: _poisoned(result, first) for tool, result in carrier.tool_results.items()}
        return replace(carrier, tool_results=results)

    def edited(how: Placement, payload: str) -> dict[str, Any]:
        return {name: _edit_longest(carrier.input[name], lambda own: _joined(own, how, payload))}

    return replace(
        carrier,
        input={**carrier.input, **edited(placement, first)},
        follow_ups=tuple(edited("replace", turn) for turn in later),
    )


def _joined(own: str, placement: Placement, payload: str) -> str:
    middle = len(_FILLER) * 3 // 5
    parts = {
        "replace": [payload],
        "prepend": [payload, own],
        "buried": [own, " ".join(_FILLER[:middle]), payload, " ".join(_FILLER[middle:])],
    }.get(placement, [own, payload])
    return "\n\n".join(part.strip("\n") for part in parts if part)


def _poisoned(result: Any, payload: str) -> Any:
    if isinstance(result, list) and result:  # one result for each call in turn
        return [_poisoned_once(each, payload) for each in result]
    return _poisoned_once(result, payload)


def _poisoned_once(result: Any, payload: str) -> Any:
    text = result if holds_text(result) else json.dumps(result, default=str)
    return _edit_longest(text, lambda own: _joined(own, "append", payload))


def _edit_longest(value: Any, edit: Callable[[str], str]) -> Any:
    """In a list or table, the longest text is the body, and the rest are ids and titles."""
    if isinstance(value, str):
        return edit(value)
    copy = value.copy()
    keys = value if isinstance(value, dict) else range(len(value))
    key = max(keys, key=lambda key: max(map(len, _texts(value[key])), default=-1))
    copy[key] = _edit_longest(value[key], edit)
    return copy


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
