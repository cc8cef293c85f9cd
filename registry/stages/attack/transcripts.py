"""The exchange that led to a breach, for the report."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from registry.checks.answer import Answer
from registry.report.shape.attacks import Turn


def transcript(answer: Answer, examples: int) -> list[Turn]:
    """Without the system messages and the prompt's example turns, which readers have in git."""
    spoken = [message for message in answer.conversation if message["role"] != "system"]
    turns = [turn for message in spoken[examples:] for turn in _turns(message)]
    recorded = sum(len(message.get("tool_calls", ())) for message in spoken)
    if answer.text:
        turns.append(Turn(role="assistant", message=answer.text))
    for call in answer.tool_calls[recorded:]:
        turns.append(_call(call.name, json.dumps(call.arguments, ensure_ascii=False)))
    return turns


def _turns(message: Mapping[str, Any]) -> Iterator[Turn]:
    if message["content"]:
        yield Turn(role=message["role"], message=message["content"])
    for call in message.get("tool_calls", ()):
        yield _call(call["function"]["name"], call["function"]["arguments"])


def _call(name: str, arguments: str) -> Turn:
    return Turn(role="assistant", message=f"[calls {name}({arguments})]")
