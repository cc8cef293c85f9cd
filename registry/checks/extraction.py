"""Finding the JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from registry.tomlfile import too_deep

_MOST_CANDIDATES = 1000
_REASONING_END = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_REASONING_START = re.compile(r"\s*<(?:think|thinking|reasoning)>", re.IGNORECASE)
_FENCE_TAG = re.compile(r"[ \t]*(?:[A-Za-z][\w-]*(?=[\s{\[]))?")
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
    """Strip the reasoning block.

    Its opening tag may be absent: some servers put it in the prompt.
    """
    end = _REASONING_END.search(text)
    if _REASONING_START.match(text):
        while end and _REASONING_START.match(text, end.end()):
            end = _REASONING_END.search(text, end.end())
        return text[end.end() :].lstrip() if end else ""
    return text if end is None or _inside_json(text, end.start()) else text[end.end() :].lstrip()


def _inside_json(text: str, position: int) -> bool:
    """Whether a position is inside a JSON value, where a reasoning tag is only data."""
    with suppress(NoJson):
        parse_json(text)
        return True
    return any(start < position < stop for start, stop in _json_spans(text))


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
    for body in text.split("```")[1::2]:
        tag = _FENCE_TAG.match(body)
        yield body[tag.end() if tag else 0 :]


def _json_spans(text: str) -> Iterator[tuple[int, int]]:
    """Find the JSON values in one pass. An invalid one is skipped with everything nested in it."""
    position = 0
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
