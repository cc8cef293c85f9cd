"""Picking values out of JSON by field name or JSONPath."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

_Step = str | int | None  # a field, an index, or every item
_STEP = re.compile(r"\.([A-Za-z_][\w-]*)|\[(\d{1,9})\]|\[\*\]", re.ASCII)
_PLAIN = re.compile(rf"\$(?:{_STEP.pattern})*", re.ASCII)
# The library cannot evaluate the first, and bounds neither the time nor the memory of the others.
_REFUSED = {
    "Intersect": "an intersection",
    "Operation": "arithmetic",
    "=~": "a regular expression",
    "Sub": "a regular expression",
}


@lru_cache(maxsize=1024)
def compile_path(path: str) -> Callable[[Any], list[Any]]:
    """Raises ValueError. Building the parser takes longer than most runs, so few paths get it."""
    if _PLAIN.fullmatch(path):
        steps = [field or (int(index) if index else None) for field, index in _STEP.findall(path)]
        return partial(_walk, steps)
    from jsonpath_ng.ext.parser import parse

    try:
        expression = parse(path)
        refused = next(_refused_parts(expression), None)
    except Exception as error:  # the lexer, the parser and extensions share no base class
        raise ValueError(f"'{path}' is not a valid JSONPath ({error})") from error
    if refused:
        raise ValueError(f"'{path}' uses {refused}, which a path here may not")
    return partial(_find, expression)


def _refused_parts(part: Any) -> Iterator[str]:
    if isinstance(part, list | tuple):
        for item in part:
            yield from _refused_parts(item)
    elif type(part).__module__.startswith("jsonpath_ng"):
        kind = "=~" if getattr(part, "op", None) == "=~" else type(part).__name__.lstrip("_")
        if kind in _REFUSED:
            yield _REFUSED[kind]
        yield from _refused_parts(list(vars(part).values()))


def valid_path(path: str) -> str:
    """For use as a validator."""
    compile_path(path)
    return path


def select(data: Any, path: str) -> list[Any]:
    """Every value that a JSONPath finds. A path that does not fit the data finds none."""
    return compile_path(path)(data)


def _find(expression: Any, data: Any) -> list[Any]:
    try:
        return [match.value for match in expression.find(data)]
    except Exception:  # each operator fails in its own way on data of another shape
        return []


def _walk(steps: list[_Step], data: Any) -> list[Any]:
    found = [data]
    for step in steps:
        if isinstance(step, str):
            found = [value[step] for value in found if isinstance(value, dict) and step in value]
        elif step is None:
            found = [item for value in found for item in _items(value)]
        else:
            found = [v[step] for v in found if isinstance(v, list) and step < len(v)]
    return found


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
