"""One version of a prompt: its templates and example turns, and the messages that they make."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from registry.errors import invalid, suggest
from registry.formats.templates import EVERY_INPUT, Template, Templates
from registry.hashing import digest

Message = dict[str, Any]


@dataclass(frozen=True)
class Version:
    name: str | None  # None for a prompt without versions/
    folder: str
    system: Template | None
    user: Template | None
    user_input: str | None
    turns: Sequence[Message]
    examples: Template | None  # the file that holds the turns, as plain text
    templates: Templates

    @cached_property
    def files(self) -> dict[str, tuple[str, str]]:
        """The path and text of each file, by role. An included file's role is its path."""
        parts = {"system": self.system, "examples": self.examples, "user": self.user}
        files = {role: (part.path, part.text) for role, part in parts.items() if part}
        for part in filter(None, parts.values()):
            files |= {path: (path, text) for path, text in part.includes.items()}
        return files

    @cached_property
    def variables(self) -> frozenset[str]:
        named = {self.user_input} if self.user_input else set()
        return frozenset(named.union(*(t.variables for t in (self.system, self.user) if t)))

    @cached_property
    def fingerprint(self) -> str:
        """Of the text alone: moving or renaming the prompt does not change it."""
        texts = [
            part and [part.text, part.syntax, sorted(_by_name(part.includes))]
            for part in (self.system, self.user)
        ]
        return digest(texts, self.turns, self.user_input)

    def reads(self, name: str) -> bool:
        return name in self.variables or EVERY_INPUT in self.variables

    def render(
        self, inputs: Mapping[str, Any], history: Sequence[Mapping[str, Any]] = ()
    ) -> list[Message]:
        """The system message, examples, history and user message. Raises InvalidFiles."""
        system = self.templates.render(self.system, inputs) if self.system else ""
        messages = [{"role": "system", "content": system}] if system.strip() else []
        messages += map(dict, (*self.turns, *history))
        if (user := self.user_message(inputs)) is not None:
            messages.append({"role": "user", "content": user})
        return messages

    def user_message(self, inputs: Mapping[str, Any]) -> str | None:
        if self.user_input is None:
            return self.templates.render(self.user, inputs) if self.user else None
        if self.user_input not in inputs:
            cause = f"'{self.user_input}', the user_input, is undefined"
            fix = f"Supply it as an input. {suggest(self.user_input, inputs) if inputs else ''}"
            raise invalid(self.folder, None, cause, fix)
        return as_content(inputs[self.user_input])


def as_content(value: Any) -> str:
    """A value as a message's content: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _by_name(includes: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(path.rpartition("/")[2], text) for path, text in includes.items()]
