"""JSON that users write or tools export, with errors that name a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from registry.decoding import decode
from registry.errors import InvalidFiles, Problem, invalid
from registry.tomlfile import too_deep
from registry.tree.base import refuse_oversize

_TOO_DEEP = ("the JSON is nested too deeply", "Flatten it.")
_MOST_PROBLEMS = 20
_VALUE_START = re.compile(r"[^\s\ufeff]")  # joining files leaves byte-order marks inside


def parse(text: str, path: str, fix: str, line: int | None = None, **options: Any) -> Any:
    """Parse JSON. Pass `line` when the text is a single line of a file."""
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


def line_holding(text: str, *words: object) -> int:
    """The line of the last of some keys or values that follow one another."""
    position = 0
    for word in words:
        if isinstance(word, str):
            position = max(position, text.find(json.dumps(word, ensure_ascii=False), position))
    return text.count("\n", 0, position) + 1


def read_text(path: Path | str) -> str:
    """A file named on the command line, which need not be in any repository."""
    try:
        with open(path, "rb") as file:
            data = b""
            while chunk := file.read(16 * 1024 * 1024):  # a pipe has no size to ask for
                data += chunk
                refuse_oversize(str(path), len(data))
    except FileNotFoundError as error:
        raise invalid(str(path), None, "the file was not found", "Check the path.") from error
    except OSError as error:
        raise invalid(str(path), None, f"cannot read it: {error.strerror}") from error
    return decode(data, str(path))


def objects(text: str, path: str, problems: list[Problem]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield (line, object) for each JSON object in the text, including those in a top-level list.

    At the end, raises InvalidFiles if `problems` has any, whether found here or added by the
    caller.
    """
    decoder = json.JSONDecoder(strict=False)
    position, line = 0, 1
    while (start := _VALUE_START.search(text, position)) and len(problems) < _MOST_PROBLEMS:
        line += text.count("\n", position, start.start())
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            cause = f"line {line} is not valid JSON: {getattr(error, 'msg', 'it is too large')}"
            problems.append(Problem(path, line, cause, "Write one JSON object on each line."))
            if (position := text.find("\n{", start.start())) < 0:
                break
        else:
            items = value if isinstance(value, list) else [value]
            if all(isinstance(item, dict) for item in items) and not too_deep(value):
                yield from ((line, item) for item in items)
            else:
                cause = f"line {line} is not a JSON object, or nests too deeply"
                problems.append(Problem(path, line, cause, "Correct or remove it."))
        line += text.count("\n", start.start(), position)
    if problems:
        raise InvalidFiles(problems)
