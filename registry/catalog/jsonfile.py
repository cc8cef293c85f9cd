"""JSON that users write, with errors that name a line."""

import json
from typing import Any

from registry.errors import invalid
from registry.tomlfile import too_deep

_TOO_DEEP = ("the JSON is nested too deeply", "Flatten it.")


def parse(text: str, path: str, fix: str, line: int | None = None, **options: Any) -> Any:
    """`line` is where the text stands, when it is one line of a file."""
    try:
        data = json.loads(text, **options)
    except RecursionError as error:
        raise invalid(path, line, *_TOO_DEEP) from error
    except ValueError as error:
        cause = f"invalid JSON: {getattr(error, 'msg', error)}"
        raise invalid(path, line or getattr(error, "lineno", None), cause, fix) from error
    if too_deep(data):
        raise invalid(path, line, *_TOO_DEEP)
    return data
