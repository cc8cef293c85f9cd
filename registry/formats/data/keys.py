"""A prompt under a key of a data file, and the two formats whose strings are plain tokens."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from registry import jsonfile, tomlfile
from registry.errors import InvalidFiles, invalid, suggest
from registry.formats.excerpts import Excerpt, Span
from registry.formats.strings import (
    Literal,
    PlacedText,
    as_written,
    rewritten,
    source_text,
    unescaped,
    with_unicode_escapes,
)
from registry.formats.values import Reading
from registry.tree.base import Tree

Steps = tuple[Any, ...]  # the keys and positions that lead to a value


class KeyExcerpt(Excerpt):
    def __init__(
        self, format: "KeyFormat", source: str, span: Span, value: PlacedText, steps: Steps
    ) -> None:
        super().__init__(format, source, span, value.text, value.starts, dotted(steps))
        self.value, self.steps = value, steps


class KeyFormat(ABC):
    @abstractmethod
    def parse(self, source: str, path: str) -> Any:
        """Raises InvalidFiles."""

    @abstractmethod
    def _located(self, source: str, path: str, steps: Steps, text: str) -> KeyExcerpt: ...

    @abstractmethod
    def _attempts(self, source: str, excerpt: KeyExcerpt, text: str) -> Iterator[str]:
        """Edited sources, the least changed first. The last one holds any text."""

    def read(self, tree: Tree, path: str, key: str) -> list[Excerpt]:
        return self.reading(tree, path, key).excerpts

    def reading(self, tree: Tree, path: str, key: str) -> Reading:
        source = source_text(tree, path)
        data = self.parse(source, path)
        excerpt = self.excerpt(source, path, data, steps_to(data, key, path))
        return Reading([excerpt], excerpt.text)

    def excerpt(self, source: str, path: str, data: Any, steps: Steps) -> Excerpt:
        text = value_at(data, steps)
        if not isinstance(text, str):
            inner = [dotted(steps + more) for more, _ in strings_in(text)]
            fix = f"Name the key that holds the text. {suggest('', inner) if inner else ''}"
            raise invalid(path, None, f"{dotted(steps)} is not a string", fix)
        if re.search("[\ud800-\udfff]", text):
            cause = f"an escape in {dotted(steps)} gives half a character"
            raise invalid(path, None, cause, "Complete or remove it.")
        return self._located(source, path, steps, text)

    def replace(self, source: str, excerpt: Excerpt, text: str) -> str:
        assert isinstance(excerpt, KeyExcerpt)
        for edited in self._attempts(source, excerpt, text):
            with suppress(InvalidFiles, LookupError, TypeError):
                if value_at(self.parse(edited, excerpt.path), excerpt.steps) == text:
                    break
        return edited


def dotted(steps: Steps) -> str:
    return ".".join(map(str, steps))


def value_at(data: Any, steps: Steps) -> Any:
    for step in steps:
        data = data[step]
    return data


def _entries(value: Any) -> Mapping[Any, Any]:
    return (
        value if isinstance(value, dict) else dict(enumerate(value if type(value) is list else ()))
    )


def strings_in(data: Any, steps: Steps = ()) -> Iterator[tuple[Steps, str]]:
    if isinstance(data, str):
        yield steps, data
    for key, value in _entries(data).items():
        yield from strings_in(value, (*steps, key))


def steps_to(data: Any, key: str, path: str) -> Steps:
    """A name may itself hold dots, so the longest one that fits is taken. Raises InvalidFiles."""
    steps: Steps = ()
    rest = re.sub(r"\[(\d+)\]", r".\1", key).lstrip(".") + "."
    while rest:
        entries = _entries(data)
        spellings = {form: name for name in entries for form in (f"{name}.", f'"{name}".')}
        if not (fitting := [form for form in spellings if rest.startswith(form)]):
            offer = suggest(key, (dotted((*steps, name)) for name in entries)) if entries else ""
            raise invalid(path, None, f"there is no key {key}", offer)
        form = max(fitting, key=len)
        steps, data, rest = (*steps, spellings[form]), entries[spellings[form]], rest[len(form) :]
    return steps


def in_double_quotes(text: str, kept: str = "") -> str:
    """As JSON, TOML and YAML all read it back."""
    return with_unicode_escapes(text.replace("\\", "\\\\").replace('"', '\\"'), kept)


def instead(source: str, excerpt: Excerpt, code: str) -> str:
    return source[: excerpt.span.start] + code + source[excerpt.span.end :]


class _TokenFormat(KeyFormat):
    """The library reads the file. To learn which string a key has, each candidate gets a number."""

    _tokens: re.Pattern[str]  # strings, and whatever else may hold a quote

    @abstractmethod
    def _placed(self, source: str, token: re.Match[str]) -> PlacedText: ...

    @abstractmethod
    def _write(self, text: str, literal: Literal) -> str: ...

    def _located(self, source: str, path: str, steps: Steps, text: str) -> KeyExcerpt:
        is_key = re.compile(r"\s*[:=.]").match
        tokens = (t for t in self._tokens.finditer(source) if not is_key(source, t.end()))
        placed = (self._placed(source, t) for t in tokens if t["quote"] and len(t[0]) > len(text))
        equal = [value for value in placed if value.text == text]
        number = 0
        if len(equal) > 1:
            numbered = _numbered(source, [value.literals[0] for value in equal], steps)
            number = int(value_at(self.parse(numbered, path), steps))
        literal = equal[number].literals[0]
        return KeyExcerpt(
            self, source, Span(path, literal.start, literal.end), equal[number], steps
        )

    def _attempts(self, source: str, excerpt: KeyExcerpt, text: str) -> Iterator[str]:
        yield rewritten(source, excerpt.value, excerpt.units(), text, self._write)
        if len(excerpt.value.literals[0].quote) == 3:
            body = self._write(text, Literal(0, 0, "", '"""'))
            yield instead(source, excerpt, f'"""\n{body}"""')
        yield instead(source, excerpt, f'"{in_double_quotes(text)}"')


def _numbered(source: str, literals: Sequence[Literal], steps: Steps) -> str:
    pieces, position = [], 0
    for number, literal in enumerate(literals):
        line = source[source.rfind("\n", 0, literal.start) + 1 : literal.end]
        if not (
            re.match(r"[ \t]*\[", line) and line[literal.start - literal.end + 1 : -1] in steps
        ):
            pieces += [source[position : literal.start], f'"{number}"']  # unless it names a table
            position = literal.end
    return "".join(pieces) + source[position:]


class JsonFormat(_TokenFormat):
    _tokens = re.compile(r'(?P<quote>")(?:[^"\\]++|\\.)*+"')
    _escapes = re.compile(r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u\w{4}|.)")

    def parse(self, source: str, path: str) -> Any:
        return jsonfile.parse(source, path, "Check the commas, quotes and brackets.")

    def _placed(self, source: str, token: re.Match[str]) -> PlacedText:
        start, end = token.span()
        body = unescaped(source, start + 1, end - 1, self._escapes, lambda e: json.loads(f'"{e}"'))
        return PlacedText.of(body, [Literal(start, end, "", '"')])

    def _write(self, text: str, literal: Literal) -> str:
        return in_double_quotes(text)


class TomlFormat(_TokenFormat):
    _tokens = re.compile(
        r"""(?s)#[^\n]*|(?=(?P<quote>"{3}|'{3}|"|'))"""
        r"""(?:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\]++|\\.)*+"|'[^']*')"""
    )
    _escapes = re.compile(r"\\(?:[ \t]*\n[ \t\n]*|u\w{4}|U\w{8}|x\w\w|.)")

    def parse(self, source: str, path: str) -> Any:
        return tomlfile.parse(source, path)

    def _placed(self, source: str, token: re.Match[str]) -> PlacedText:
        quote = token["quote"]
        start, end = token.start() + len(quote), token.end() - len(quote)
        start += len(quote) == 3 and source[start] == "\n"
        if quote[0] == "'":
            body = as_written(source, start, end)
        else:
            body = unescaped(source, start, end, self._escapes, self._meaning)
        return PlacedText.of(body, [Literal(*token.span(), "", quote)])

    def _meaning(self, escape: str) -> str:
        return "" if "\n" in escape else str(tomlfile.parse(f'x = "{escape}"', "")["x"])

    def _write(self, text: str, literal: Literal) -> str:
        if literal.quote != '"""':
            return in_double_quotes(text) if literal.quote == '"' else text
        # Only a mark that could join others to close the string needs an escape.
        return with_unicode_escapes(re.sub(r'\\|"(?="|\Z)', r"\\\g<0>", text), "\n\t")


JSON, TOML = JsonFormat(), TomlFormat()
