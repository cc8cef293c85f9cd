"""Keeping keys out of what a provider sends back."""

from dataclasses import replace

from registry.checks.answer import ToolCall
from registry.models.types import Reply
from registry.redaction import Redactor
from registry.wording import shortened

_QUOTED_CHARACTERS = 300


def masked(reply: Reply, redactor: Redactor) -> Reply:
    text = redactor.text(reply.text)
    if text == reply.text and not reply.tool_calls:
        return reply
    calls = tuple(ToolCall(*redactor.data(call)) for call in reply.tool_calls)
    return replace(reply, text=text, tool_calls=calls)


def excerpt(said: str, redactor: Redactor) -> str:
    """One short line. It is masked before it is cut, or the first half of a key would get out."""
    return shortened(" ".join(redactor.text(said).split()).rstrip("."), _QUOTED_CHARACTERS)
