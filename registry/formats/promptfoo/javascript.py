"""Values as JavaScript prints, tests and compares them."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from registry.formats.values import (
    JAVASCRIPT_SPACE,
    javascript_data,
    javascript_json,
    javascript_text,
)
from registry.media import Media
from registry.tomlfile import too_deep

SPACE = JAVASCRIPT_SPACE
NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def string(value: Any) -> str:
    """`String(value)`."""
    return value.url if isinstance(value, Media) else javascript_text(value)


def stringify(value: Any, indent: int | None = None) -> str:
    """`JSON.stringify(value, null, indent)`."""
    return javascript_json(plain(value), indent or 0)


def plain(value: Any) -> Any:
    return javascript_data(value, string)


def truthy(value: Any) -> bool:
    return isinstance(value, list | tuple | Mapping) or bool(value)


def number(value: Any) -> float:
    """`Number(value)`."""
    if value is None or isinstance(value, int | float):
        return value or 0
    text = string(value).strip(SPACE) or "0"
    return float(text) if NUMBER.fullmatch(text) else math.nan


def units(text: str) -> str:
    """One character for each UTF-16 code unit, which is what JavaScript counts and matches."""
    return re.sub("[\U00010000-\U0010ffff]", _surrogates, text)


def _surrogates(match: re.Match[str]) -> str:
    high, low = divmod(ord(match[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def parse(text: str) -> Any:
    """`JSON.parse(text)`. Raises ValueError."""

    def refuse(name: str) -> None:
        raise ValueError(f"{name} is not a JSON value")

    try:
        if not too_deep(value := json.loads(text, parse_constant=refuse)):
            return value
    except RecursionError:
        pass
    raise ValueError("the JSON is nested too deeply")
