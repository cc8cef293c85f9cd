"""A message's text from a constant or a key, which may be built from several definitions."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from registry.errors import InvalidFiles, Problem
from registry.formats.excerpts import Excerpt
from registry.formats.templates import Syntax, Template, Templates
from registry.formats.values import (
    Computed,
    Reading,
    filled,
    form_of,
    inputs_in,
    optional_in,
    outline,
)
from registry.formats.version import TextPart

PLACEHOLDERS: dict[Syntax, re.Pattern[str]] = {
    "jinja": re.compile(r"\{[{%#]"),
    "format": re.compile(r"(?<!\{)\{[^\W\d]\w*(?:\[\w+\])*(?:![rsa])?(?::[^{}\s]*)?\}"),
}


def part_of(reading: Reading, stated: Syntax | None, templates: Templates) -> "ComposedPart":
    """`stated` is `source.syntax`, where it is set. Raises InvalidFiles."""
    own, value = reading.excerpts[0], reading.value
    name = f"{own.path}#{own.span.start}"
    if isinstance(value, Computed):
        template = Template(name, outline(value), "plain", inputs_in(value))
    else:
        with _errors_placed_in(reading, name):
            template = templates.load(name, _syntax(reading, value, stated), value)
    return ComposedPart(template, own, templates, reading)


def _syntax(reading: Reading, text: str, stated: Syntax | None) -> Syntax:
    """Jinja drops a last line break, so it is the default only for text that has its tags."""
    if syntax := reading.syntax or (None if reading.is_filled else stated):
        return syntax
    syntax = stated or ("plain" if reading.is_filled else "jinja")
    return syntax if syntax in PLACEHOLDERS and PLACEHOLDERS[syntax].search(text) else "plain"


@dataclass(frozen=True)
class ComposedPart(TextPart):
    reading: Reading

    @property
    def uses(self) -> dict[str, Excerpt]:
        """By name alone where that is enough, so that a constant can move to another file."""
        uses = super().uses
        for excerpt in self.reading.excerpts[1:]:
            name = f"#{excerpt.key}"
            uses[excerpt.path + name if name in uses else name] = excerpt
        return uses

    @property
    def paths(self) -> tuple[str, ...]:
        return self.reading.paths

    @property
    def optional(self) -> frozenset[str]:
        value = self.reading.value
        return optional_in(value) if isinstance(value, Computed) else frozenset()

    @property
    def form(self) -> list[object]:
        value = self.reading.value
        return [form_of(value)] if isinstance(value, Computed) else super().form

    def render(self, inputs: Mapping[str, Any]) -> str:
        if isinstance(self.reading.value, Computed):
            return str(filled(self.reading.value, inputs))
        with _errors_placed_in(self.reading, self.template.path):
            return self.templates.render(self.template, inputs)


@contextmanager
def _errors_placed_in(reading: Reading, name: str) -> Iterator[None]:
    try:
        yield
    except InvalidFiles as error:
        placed = (_placed(p, reading) if p.path == name else p for p in error.problems)
        raise InvalidFiles(placed) from error


def _placed(problem: Problem, reading: Reading) -> Problem:
    """A template counts lines of the whole text, and the user needs the definition's own."""
    own, lines = reading.excerpts[0], str(reading.value).split("\n")
    number = min(problem.line or 1, len(lines))
    if own.text == reading.value:
        return problem._replace(path=own.path, line=own.source_line(number))
    line = lines[number - 1].strip()
    for words in (line, *re.findall(r"\{[^{}]*\}", line)):
        for excerpt in reading.excerpts:
            if words and (offset := excerpt.text.find(words)) >= 0:
                return problem._replace(path=excerpt.path, line=excerpt.place(offset)[0])
    return problem._replace(path=own.path, line=own.source_line(1))
