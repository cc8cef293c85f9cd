"""Parses TOML, and finds the line of any key so that errors can name it."""

import re
from collections.abc import Sequence
from typing import Any

from registry import limits
from registry.errors import invalid

Key = Sequence[str | int]

_NAME = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_DOTTED = rf"{_NAME}(?:[ \t]*\.[ \t]*{_NAME})*"
# Multi-line strings are matched so that text inside them is not mistaken for a key.
_STATEMENT = (
    rf"^[ \t]*(?:(?P<open>\[\[?)[ \t]*(?P<table>{_DOTTED})[ \t]*\]\]?[ \t]*(?:#.*)?$"
    rf"|(?P<key>{_DOTTED})[ \t]*=)|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''"
)


def parse(text: str, path: str) -> dict[str, Any]:
    import tomli

    try:
        data = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        fix = _likely_fix(text.split("\n")[error.lineno - 1])
        raise invalid(path, error.lineno, f"invalid TOML: {error.msg}", fix) from error
    except ValueError as error:
        raise invalid(path, None, "a number has too many digits", "Quote it.") from error
    except RecursionError:
        data = None
    if data is None or too_deep(data):
        raise invalid(path, None, f"values nest over {limits.NESTING} levels deep", "Flatten them.")
    return data


def _likely_fix(line: str) -> str:
    """Suggest a fix, looking first for characters pasted from a chat or a word processor."""
    if line.startswith("```"):
        return "Remove the Markdown code fence."
    if re.search("[“”‘’]", line):
        return 'Replace the curly quotes around the value with straight ones (").'
    if "\xa0" in line:
        return "Replace the no-break space on this line with a plain one."
    return "Check the quotes and brackets, and that no key or table appears twice."


def too_deep(value: object, levels: int = limits.NESTING) -> bool:
    """Whether lists and tables nest past the limit."""
    level = [value]
    for _ in range(levels + 1):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return False
    return True


def key_lines(text: str) -> dict[tuple[str | int, ...], int]:
    """The line of each table and key. Arrays of tables are indexed: ("turns", 1, "role")."""
    lines: dict[tuple[str | int, ...], int] = {}
    lengths: dict[tuple[str | int, ...], int] = {}
    table: tuple[str | int, ...] = ()
    line, counted = 1, 0
    for match in re.finditer(_STATEMENT, text, re.MULTILINE):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        if match["table"]:
            *parents, last = _names(match["table"])
            table = ()
            for name in parents:
                table += (name,)
                table += (lengths[table] - 1,) if table in lengths else ()
            table += (last,)
            if match["open"] == "[[":
                lengths[table] = lengths.get(table, 0) + 1
                table += (lengths[table] - 1,)
        key = (*table, *_names(match["key"] or ""))
        for size in range(1, len(key) + 1):
            lines.setdefault(key[:size], line)
    return lines


def line_of(text: str, key: Key) -> int:
    """The line that sets a key, or else the nearest table that would hold it."""
    return nearest_line(key_lines(text), key)


def nearest_line(lines: dict[tuple[str | int, ...], int], key: Key) -> int:
    prefixes = (tuple(key[:size]) for size in range(len(key), 0, -1))
    return next((lines[prefix] for prefix in prefixes if prefix in lines), 1)


def _names(dotted: str) -> list[str]:
    return [name.strip("\"'") for name in re.findall(_NAME, dotted)]
