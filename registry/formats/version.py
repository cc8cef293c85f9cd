"""One version of a prompt: message templates whose parts know their span in a source file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from registry.errors import InvalidFiles, invalid, suggest
from registry.formats.excerpts import Excerpt, Span, whole_file
from registry.formats.stated import Stated
from registry.formats.templates import EVERY_INPUT, Syntax, Template, Templates
from registry.hashing import digest
from registry.media import BadMedia, Content, Media, MediaList, as_media, placed, with_media

Message = dict[str, Any]


@dataclass(frozen=True)
class TextPart:
    template: Template
    excerpt: Excerpt  # where its text is kept
    templates: Templates

    @classmethod
    def of(cls, excerpt: Excerpt, syntax: Syntax, templates: Templates) -> "TextPart":
        """Raises InvalidFiles."""
        with _errors_placed_in(excerpt):
            return cls(templates.load(_name(excerpt), syntax, excerpt.text), excerpt, templates)

    @property
    def span(self) -> Span:
        return self.excerpt.span

    @property
    def variables(self) -> frozenset[str]:
        return self.template.variables

    @property
    def optional(self) -> frozenset[str]:
        """The inputs for which its own code has a default."""
        return frozenset()

    @property
    def uses(self) -> dict[str, Excerpt]:
        """The other text that it brings in, by a name that pairs each with base's."""
        return {path: whole_file(path, text) for path, text in self.template.includes.items()}

    @property
    def paths(self) -> tuple[str, ...]:
        """Files that decide its text, whether or not they hold any."""
        return ()

    @property
    def form(self) -> list[object]:
        """Equal for parts that render alike. Stored content hashes rest on it."""
        includes = self.template.includes.items()
        by_name = sorted((path.rpartition("/")[2], text) for path, text in includes)
        return [self.template.text, self.template.syntax, by_name]

    def render(self, inputs: Mapping[str, Any]) -> str:
        with _errors_placed_in(self.excerpt):
            return self.templates.render(self.template, inputs)


def _name(excerpt: Excerpt) -> str:
    return f"{excerpt.path}#{excerpt.span.start}" if excerpt.key else excerpt.path


@contextmanager
def _errors_placed_in(excerpt: Excerpt) -> Iterator[None]:
    """A template counts lines from its own start, and the user needs the file's."""
    try:
        yield
    except InvalidFiles as error:
        raise InvalidFiles(
            problem._replace(path=excerpt.path, line=excerpt.source_line(problem.line or 1))
            if excerpt.key and problem.path == _name(excerpt)
            else problem
            for problem in error.problems
        ) from error


@dataclass(frozen=True)
class InputPart:
    """An input that is sent as it is: `user_input` in prompt.toml."""

    name: str
    folder: str  # of the version, for errors

    @property
    def variables(self) -> frozenset[str]:
        return frozenset({self.name})

    def render(self, inputs: Mapping[str, Any]) -> str:
        if self.name not in inputs:
            cause = f"'{self.name}', the user_input, is undefined"
            fix = f"Supply it as an input. {suggest(self.name, inputs) if inputs else ''}"
            raise invalid(self.folder, None, cause, fix)
        return as_content(inputs[self.name])


Part = TextPart | InputPart


@dataclass(frozen=True)
class MessageTemplate:
    role: str
    parts: tuple[Part, ...]
    # Pairs it with base's form: "system", "user", or "examples" for each turn between the two.
    name: str

    @property
    def text_parts(self) -> list[TextPart]:
        return [part for part in self.parts if isinstance(part, TextPart)]

    def render(self, inputs: Mapping[str, Any]) -> str:
        return "".join(part.render(inputs) for part in self.parts)


@dataclass(frozen=True)
class Version:
    name: str | None  # None for a prompt without versions/
    folder: str
    messages: tuple[MessageTemplate, ...]
    defaults: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # under the inputs
    media: frozenset[str] = field(default=frozenset(), kw_only=True)  # inputs: images and PDFs
    stated: Stated = field(default_factory=Stated, kw_only=True)

    @cached_property
    def system(self) -> MessageTemplate | None:
        return next((message for message in self.messages if message.name == "system"), None)

    @cached_property
    def user(self) -> MessageTemplate | None:
        """The last message, which follow-up turns repeat with other inputs."""
        return next((message for message in self.messages if message.name == "user"), None)

    @property
    def user_input(self) -> str | None:
        parts = self.user.parts if self.user else ()
        return next((part.name for part in parts if isinstance(part, InputPart)), None)

    @cached_property
    def turns(self) -> list[Message]:
        """The messages between the system message and the user's, as they are written."""
        return [
            {"role": m.role, "content": "".join(part.template.text for part in m.text_parts)}
            for m in self.messages
            if m.name not in ("system", "user")
        ]

    @cached_property
    def excerpts(self) -> dict[str, Excerpt]:
        """All the text that can be edited, by a name that pairs it with base's.

        That is its message's name, with a number after a first part, an included file's path,
        or `#` and the name of a constant.
        """
        own: dict[str, Excerpt] = {}
        included: dict[str, Excerpt] = {}
        for message in self.messages:
            for number, part in enumerate(message.text_parts):
                own[f"{message.name}:{number}" if number else message.name] = part.excerpt
                for name, used in part.uses.items():
                    is_taken = included.get(name, used).span != used.span
                    included[used.path + name if is_taken else name] = used
        spans = {excerpt.span for excerpt in own.values() if excerpt.key}
        return own | {name: used for name, used in included.items() if used.span not in spans}

    @property
    def texts(self) -> list[str]:
        return [excerpt.text for excerpt in self.excerpts.values()]

    @property
    def depends_on(self) -> list[str]:
        """The files that hold its text, and those that its format read for settings."""
        paths = [excerpt.path for excerpt in self.excerpts.values()]
        paths += (path for m in self.messages for part in m.text_parts for path in part.paths)
        return list(dict.fromkeys([*paths, *self.stated.paths]))

    @cached_property
    def variables(self) -> frozenset[str]:
        return self._in_templates | self.media

    @cached_property
    def _in_templates(self) -> frozenset[str]:
        return frozenset().union(*(p.variables for message in self.messages for p in message.parts))

    @cached_property
    def fingerprint(self) -> str:
        """Of the text alone, so a move or a rename keeps it. Stored content hashes rest on it."""
        inputs = [[dict(self.defaults), sorted(self.media)]] if self.defaults or self.media else []
        return digest([_form(self.system), _form(self.user)], self.turns, self.user_input, *inputs)

    @property
    def can_render(self) -> bool:
        """False where that would run the repository's code, and nobody has allowed it."""
        return True

    def request_settings(self, inputs: Mapping[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        """The parameters and tools that depend on the inputs. prompt.toml's apply over them."""
        return {}, []

    def reads(self, name: str) -> bool:
        return name in self.variables or EVERY_INPUT in self.variables

    def render(
        self, inputs: Mapping[str, Any], history: Sequence[Mapping[str, Any]] = ()
    ) -> list[Message]:
        """The system message, examples, history and user message. Raises InvalidFiles."""
        values = self.values(inputs)
        messages = self._as_text(values, history)
        if attached := self._attached(values):
            if not self.user:
                messages.append({"role": "user", "content": ""})
            messages[-1]["content"] += attached
        return with_media(messages, values)

    def _as_text(
        self, inputs: Mapping[str, Any], history: Sequence[Mapping[str, Any]]
    ) -> list[Message]:
        messages = []
        for template in self.messages:
            if template is not self.user:
                content = template.render(inputs)
                if content.strip() or template is not self.system:
                    messages.append({"role": template.role, "content": content})
        messages += map(dict, history)
        if self.user:
            messages.append({"role": "user", "content": self.user.render(inputs)})
        return messages

    def user_message(self, inputs: Mapping[str, Any]) -> Content | None:
        values = self.values(inputs)
        text = (self.user.render(values) if self.user else "") + self._attached(values)
        return placed(text, values) if self.user or text else None

    def values(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """What the templates see: the inputs over the defaults. Raises InvalidFiles."""
        values = {**self.defaults, **inputs}
        for name in sorted(self.media & values.keys()):
            try:
                values[name] = as_media(values[name])
            except BadMedia as error:
                fix = "Give the file's bytes, its pathlib.Path, or a URL."
                raise invalid(self.folder, None, f"'{name}': {error}", fix) from error
        return values

    def _attached(self, values: Mapping[str, Any]) -> str:
        """Media that no template places follow the user's text."""
        names = sorted(self.media - self._in_templates)
        for name in (name for name in names if name not in values):
            fix = f"Supply it as an input. {suggest(name, values) if values else ''}"
            raise invalid(self.folder, None, f"'{name}', an image or a PDF, is undefined", fix)
        return "".join(str(values[name] or "") for name in names)


def as_content(value: Any) -> str:
    """A value as a message's content: text as it is, and anything else as JSON."""
    if isinstance(value, Media | MediaList):
        return str(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _form(message: MessageTemplate | None) -> list[object] | None:
    return [each for part in (message.text_parts if message else ()) for each in part.form] or None
