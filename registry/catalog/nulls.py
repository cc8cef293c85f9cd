"""Finds a null input that a template prints, which would reach the model as the word None."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from registry.errors import InvalidFiles
from registry.formats.version import Version

_MARK = "⟦0⟧"
_MOST_NULLS = 50


class _Marker:
    """False in a condition, as null is, but recognisable once printed."""

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        return _MARK

    def __repr__(self) -> str:
        return "None"


def printed_null(version: Version, inputs: Mapping[str, Any]) -> str | None:
    """The name of the first such input. A null that is only tested, or has a default, is fine."""
    if version.user_input and inputs.get(version.user_input, "") is None:
        return version.user_input
    sent = None
    for name, marked in islice(_marked(inputs, ""), _MOST_NULLS):
        sent = sent or str(version.render(inputs)).lower()
        with suppress(InvalidFiles):
            probed = str(version.render(marked)).lower()
            if _MARK in probed and probed.replace(_MARK, "none") == sent:
                return name.removeprefix(".")
    return None


def _marked(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """For each null inside a value: its name, and the value with a marker in its place."""
    if value is None:
        yield name, _Marker()
    elif isinstance(value, Mapping):
        for key, item in value.items():
            for found, marked in _marked(item, f"{name}.{key}"):
                yield found, {**value, key: marked}
    elif type(value) is list:
        for position, item in enumerate(value):
            for found, marked in _marked(item, f"{name}[{position}]"):
                yield found, [*value[:position], marked, *value[position + 1 :]]


def null_fault(name: str) -> tuple[str, str]:
    cause = f"the input '{name}' is null, which the model would get as the word None or null"
    return cause, 'Write "" for no text, or test for it in the template with {% if %}.'
