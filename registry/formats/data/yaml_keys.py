"""A prompt under a key of a YAML file, in any of the five styles of a scalar."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from registry import yamlfile
from registry.formats.data.keys import KeyExcerpt, KeyFormat, Steps, in_double_quotes, instead
from registry.formats.excerpts import Span
from registry.formats.strings import (
    Character,
    Literal,
    PlacedText,
    as_written,
    rewritten,
    unescaped,
)

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*\s+(?:#.*\s+)*)*")
_ESCAPE = re.compile(r"(?s)\\(?:\n[ \t]*|x\w\w|u\w{4}|U\w{8}|.)")
_BLOCKS = ("|", ">")


class YamlFormat(KeyFormat):
    def parse(self, source: str, path: str) -> Any:
        return yamlfile.Document(source, path).data

    def _located(self, source: str, path: str, steps: Steps, text: str) -> KeyExcerpt:
        node = _node_at(source, steps)
        properties = _ANCHOR_AND_TAG.match(source, node.start_mark.index, node.end_mark.index)
        start, end = properties.end() if properties else 0, node.end_mark.index
        style = node.style or ""
        opened, closed, quote = start + len(style), end - len(style), style
        if style in _BLOCKS:
            opened, closed, quote = source.find("\n", start, end) + 1 or end, end, ""
        if style == '"':
            body = unescaped(source, opened, closed, _ESCAPE, _meaning)
        elif style == "'":
            body = unescaped(source, opened, closed, re.compile("''"), lambda _: "'")
        else:
            body = as_written(source, opened, closed)
        # A block has no quotes, so its lines alone are its literal.
        literal = Literal(opened if style in _BLOCKS else start, end, "", quote)
        indents = re.findall(r"\n( *)[^ \n]", source[start:end])
        value = PlacedText.of(_aligned(text, list(body), opened), [literal])
        value = value._replace(margin=min(indents, key=len, default=""))
        return KeyExcerpt(self, source, Span(path, start, end), value, steps)

    def _attempts(self, source: str, excerpt: KeyExcerpt, text: str) -> Iterator[str]:
        style = excerpt.source[excerpt.span.start : excerpt.span.start + 1]
        if style != "|":
            for write in (_folded, _on_one_line):
                yield rewritten(source, excerpt.value, excerpt.units(), text, write)
        if style in _BLOCKS:
            yield from _as_blocks(source, excerpt, text)
        yield instead(source, excerpt, f'"{in_double_quotes(text)}"' + "\n" * (style in _BLOCKS))


FORMAT = YamlFormat()


@lru_cache(maxsize=1)  # a file's messages are located one after another
def _root(source: str) -> Any:
    """The file is already known to be valid, and to nest within the limit."""
    documents = yaml.compose_all(source, _Loader)
    return next(node for node in documents if not isinstance(node, yaml.ScalarNode))


def _node_at(source: str, steps: Steps) -> Any:
    loader: Any = _Loader("")
    node = _root(source)
    for step in steps:
        if isinstance(node, yaml.SequenceNode):
            node = node.value[step]
        else:
            loader.flatten_mapping(node)
            node = {loader.construct_object(key): value for key, value in node.value}[step]
    return node


def _meaning(escape: str) -> str:
    return "" if "\n" in escape else str(yaml.safe_load(f'"{escape}"'))


def _aligned(text: str, written: list[Character], start: int) -> Iterator[Character]:
    """Reading drops and folds white space only, so the two are matched by all that is left."""
    position = 0
    for run in re.findall(r"\s+|\S+", text):
        gap_start = position
        while position < len(written) and written[position][0].isspace():
            position += 1
        if not run.isspace():
            found = written[position : position + len(run)]
            position += len(run)
        else:
            found = _spaces(run, written[gap_start:position])
        start = found[-1][2] if found else start
        places = [*found, *[("", start, start)] * len(run)]
        yield from ((character, *place[1:]) for character, place in zip(run, places, strict=False))


def _spaces(run: str, gap: list[Character]) -> list[Character]:
    """Line breaks go with line breaks. Spaces after the last one are the end of an indentation."""
    breaks = [n for n, character in enumerate(gap) if character[0] == "\n"]
    if not breaks or len(run) >= len(gap):
        return gap[: len(run)]
    head, newline, indentation = run.rpartition("\n")
    if not newline:  # a folded line break, or the first line's indentation
        return gap[breaks[0] : breaks[0] + 1] if len(run) == 1 else gap[-len(run) :]
    found, position = [], 0
    for character in head + newline:
        position = next((n for n in range(position, len(gap)) if gap[n][0] == character), position)
        found.append(gap[min(position, len(gap) - 1)])
        position += 1
    return found + gap[len(gap) - len(indentation) :]


def _on_one_line(text: str, literal: Literal) -> str:
    if literal.quote == '"':
        return in_double_quotes(text)
    return text.replace("'", "''") if literal.quote else text


def _folded(text: str, literal: Literal) -> str:
    """Where lines are folded, a line break reads as a space, and two read as one."""
    written = _on_one_line(text.removesuffix("\n"), literal)
    return f"{written}\n\n" if text.endswith("\n") else re.sub(r" \Z", "\n", written)


def _as_blocks(source: str, excerpt: KeyExcerpt, text: str) -> Iterator[str]:
    """A literal block with the same indentation, and the same first line if that can hold it."""
    header, _, body = excerpt.source[excerpt.span.start : excerpt.span.end].partition("\n")
    margin, rest = excerpt.value.margin, re.sub(r"^[|>][-+\d]*", "", header)
    lines = re.sub(r"(?m)^(?=.)", margin, text).removesuffix("\n") + "\n"
    blank_lines = "" if "+" in header.partition(" ")[0] else body[len(body.rstrip("\n")) + 1 :]
    chomping = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    yield instead(source, excerpt, f"|{header[1:]}\n{lines}{blank_lines}")
    yield instead(source, excerpt, f"|{chomping}{rest}\n{lines}{blank_lines * (chomping != '+')}")
