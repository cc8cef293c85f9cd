"""A version whose own format renders it. Most render one template, then split it into messages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from registry.formats.excerpts import Excerpt
from registry.formats.version import Message, MessageTemplate, Version
from registry.hashing import digest
from registry.media import Content, with_media

History = Sequence[Mapping[str, Any]]
# From the inputs, with their defaults, and the case's earlier turns. Raises InvalidFiles.
Renderer = Callable[[Mapping[str, Any], History], list[Message]]


@dataclass(frozen=True, kw_only=True)
class RenderedVersion(Version):
    name: None = None
    messages: tuple[MessageTemplate, ...] = ()
    renderer: Renderer
    editable: Mapping[str, Excerpt]  # by a name that pairs each with base's
    inputs: frozenset[str]  # the names that its templates read
    # All else that shapes the messages, such as the format's name and options. No path belongs
    # here: a moved file keeps its content hash.
    form: object
    outline: tuple[tuple[str, str], ...] = ()  # each message's role and template, for judges

    @cached_property
    def excerpts(self) -> dict[str, Excerpt]:
        return dict(self.editable)

    @cached_property
    def _in_templates(self) -> frozenset[str]:
        return self.inputs

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.form, self.texts, dict(self.defaults), sorted(self.media))

    def render(self, inputs: Mapping[str, Any], history: History = ()) -> list[Message]:
        values = self.values(inputs)
        messages = self.renderer(values, history)
        if attached := self._attached(values):
            last = messages[-1] if messages else {}
            if last.get("role") == "user" and isinstance(last["content"], str):
                messages[-1] = {**last, "content": last["content"] + attached}
            else:
                messages.append({"role": "user", "content": attached})
        return with_media(messages, values)

    def user_message(self, inputs: Mapping[str, Any]) -> Content | None:
        sent = (m["content"] for m in reversed(self.render(inputs)) if m["role"] == "user")
        return next(sent, None)


def with_history(messages: list[Message], history: History) -> list[Message]:
    """A case's earlier turns go before a final user message, and otherwise last."""
    cut = len(messages) - bool(messages and messages[-1]["role"] == "user")
    return [*messages[:cut], *map(dict, history), *messages[cut:]]
