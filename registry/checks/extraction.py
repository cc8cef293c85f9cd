"""Finding the JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from registry.checks import reasoning
from registry.tomlfile import too_deep

_MOST_CANDIDATES = 1000
_MOST_BLOCKS = 50
_MOST_MISSES = 8
_FENCE = re.compile(r"`{3,}+[ \t]*+(?:[A-Za-z][\w-]*+(?=[\s{\[]))?")
_JSON_BODY = re.compile(r'\s*+[{\[](?:"(?:[^"\\]++|\\.)*+"|[^"`]++)*+(?=```|\Z)', re.DOTALL)
_OPENING = re.compile(r'\{\s*["}]|\[\s*\{')
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]]', re.DOTALL)


class NoJson(ValueError):
    """The text holds no usable JSON. The message says why."""


def parse_json(text: str) -> Any:
    """Strict JSON: no NaN or Infinity, and no nesting past the limit."""
    try:
        value = json.loads(text, parse_constant=_refuse_constant, strict=False)
    except RecursionError as error:
        raise NoJson("the JSON is nested too deeply") from error
    except ValueError as error:
        raise NoJson(f"invalid JSON: {error}") from error
    if too_deep(value):
        raise NoJson("the JSON is nested too deeply")
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def without_reasoning(text: str) -> str:
    """Strip the blocks of reasoning.

    The first one's opening marker may be absent: some servers put it in the prompt.
    """
    if granite := reasoning.GRANITE.match(text):
        return text[granite.end() :].lstrip()
    if not (reasoning.START.search(text) or reasoning.END.search(text)):
        return text
    with suppress(NoJson):
        parse_json(text)
        return text
    kept, position = [], 0
    for _ in range(_MOST_BLOCKS):
        if (block := _reasoning_block(text, position)) is None:
            break
        kept.append(text[position : block[0]])
        position = block[1]
    if not position:
        return text
    return reasoning.AROUND_THE_ANSWER.sub("", "".join([*kept, text[position:]])).lstrip()


def _reasoning_block(text: str, position: int) -> tuple[int, int] | None:
    start = _outside_json(reasoning.START, text, position)
    end = None if position else _outside_json(reasoning.END, text, 0)
    if end and (start is None or end.start() < start.start()):
        return 0, end.end()
    if start is None:
        return None
    if end := reasoning.end_of(start):
        return start.start(), end.end()
    # It was cut off, unless the marker is only mentioned in a sentence.
    mentioned = text[position : start.start()].rpartition("\n")[2].strip()
    return None if mentioned else (start.start(), len(text))


def _outside_json(marker: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    """The next marker that is not inside a JSON value, where it would be only data."""
    spans, span = _json_spans(text, position), (0, 0)
    for match in marker.finditer(text, position):
        while span[1] <= match.start():
            span = next(spans, (len(text), len(text)))
        if match.start() <= span[0]:
            return match
    return None


def extract_json(text: str) -> Any:
    """Find the JSON in a reply.

    Try the whole text, then its first JSON code block, then the one JSON value in its prose.
    """
    text = without_reasoning(text).strip()
    try:
        return parse_json(text)
    except NoJson as error:
        first_fault = error
    for fenced in islice(_fenced(text), _MOST_CANDIDATES):
        try:
            return parse_json(fenced)
        except NoJson as error:
            first_fault = error
    values = [value for value, _ in islice(embedded_json(text), _MOST_CANDIDATES)]
    if not values:
        raise first_fault if "{" in text or "[" in text else NoJson("the answer holds no JSON")
    if len(values) == _MOST_CANDIDATES or any(value != values[0] for value in values):
        raise NoJson("the answer holds several different JSON values")
    return values[0]


def embedded_json(text: str) -> Iterator[tuple[Any, bool]]:
    """Each outermost JSON object or list of objects, and whether it stands on lines of its own.

    One inside a sentence may be a quotation, which matters when reading a verdict.
    """
    for start, stop in _json_spans(text):
        before = text[max(0, start - 80) : start].rpartition("\n")[2].strip()
        after = text[stop : stop + 80].partition("\n")[0].strip()
        alone = before.lower() in ("", "```", "```json") and after in ("", "```")
        yield parse_json(text[start:stop]), alone


def _fenced(text: str) -> Iterator[str]:
    """The body of each code block. A fence inside one of its JSON strings does not end it."""
    position, misses = 0, 0
    while (opening := _FENCE.search(text, position)) is not None:
        start = opening.end()
        # A miss may have read all the rest of the text, so only a few are allowed.
        body = _JSON_BODY.match(text, start) if misses < _MOST_MISSES else None
        misses += body is None and text[start : start + 80].lstrip().startswith(("{", "["))
        stop = body.end() if body else text.find("```", start)
        stop = len(text) if stop < 0 else stop
        yield text[start:stop]
        position = stop + 3
        while text.startswith("`", position):
            position += 1


def _json_spans(text: str, position: int = 0) -> Iterator[tuple[int, int]]:
    """Find the JSON values in one pass. An invalid one is skipped with everything nested in it."""
    while opening := _OPENING.search(text, position):
        depth, position = 0, len(text)
        for token in _STRUCTURE.finditer(text, opening.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if depth == 0:
                position = token.end()
                break
        try:
            parse_json(text[opening.start() : position])
        except NoJson:
            continue
        yield opening.start(), position
