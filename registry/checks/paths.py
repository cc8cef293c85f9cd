"""Picking values out of JSON by field name or JSONPath."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=1024)
def compile_path(path: str) -> Any:
    """Raises ValueError. Parsing is slow, so each path is parsed once."""
    from jsonpath_ng.ext import parse

    try:
        return parse(path)
    except Exception as error:  # the lexer, the parser and extensions share no base class
        raise ValueError(f"'{path}' is not a valid JSONPath ({error})") from error


def select(data: Any, path: str) -> list[Any]:
    """Every value that a JSONPath finds. A path that does not fit the data finds none."""
    expression = compile_path(path)
    try:
        return [match.value for match in expression.find(data)]
    except (TypeError, KeyError, IndexError, AttributeError, ValueError):
        return []
