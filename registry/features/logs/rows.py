"""Streams the rows of a log file: JSON Lines, a JSON array or document, or CSV."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from registry import limits
from registry.errors import invalid

_CHUNK = limits.MIB
_BETWEEN_VALUES = re.compile(r"[\s,\[\]\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)
NOT_JSON = object()


def read_rows(path: Path) -> Iterator[tuple[int, Any]]:
    """Each row with its line. A line that does not parse gives NOT_JSON. Raises InvalidFiles."""
    name = path.name.lower().removesuffix(".gz")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else open(path, "rb") as file:
            data = io.BufferedReader(file)
            encoding = json.detect_encoding(data.peek(4)[:4])
            text = io.TextIOWrapper(data, encoding, errors="replace")
            yield from (
                _csv_rows(text) if name.endswith((".csv", ".tsv")) else _json_rows(text, path)
            )
    except (OSError, EOFError, csv.Error) as error:
        cause = f"cannot read it: {getattr(error, 'strerror', None) or error}"
        raise invalid(str(path), None, cause, "Check the path and the file.") from error


def _csv_rows(text: TextIO) -> Iterator[tuple[int, Any]]:
    csv.field_size_limit(limits.FILE_BYTES)
    header = text.readline()
    rows = csv.DictReader(chain([header.lower()], text), delimiter=max(",;\t", key=header.count))
    return ((rows.line_num, row) for row in rows)


def _json_rows(text: TextIO, path: Path) -> Iterator[tuple[int, Any]]:
    start = text.read(_CHUNK)
    if re.match(r"\s*(\[\s*[{\]]|\{\s*\n)", start):  # an array, or an indented object
        yield from _values(start, text, path)
        return
    lines = chain(
        io.StringIO(start + text.readline(limits.FILE_BYTES)),
        iter(lambda: text.readline(limits.FILE_BYTES), ""),
    )
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, _parsed(line)


def _parsed(line: str) -> Any:
    try:
        return _DECODER.decode(line.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return NOT_JSON


def _values(buffer: str, text: TextIO, path: Path) -> Iterator[tuple[int, Any]]:
    """The items of a top-level array, or values in a row, holding only one at a time."""
    position, line = 0, 1
    while True:
        gap = _BETWEEN_VALUES.match(buffer, position)
        assert gap
        line, position = line + gap[0].count("\n"), gap.end()
        try:
            value, end = _DECODER.raw_decode(buffer, position)
        except (ValueError, RecursionError) as error:
            rest = buffer[position:]
            more = text.read(max(_CHUNK, len(rest))) if len(rest) < limits.FILE_BYTES else ""
            if not (more or rest):
                return
            if not more:
                cause = f"invalid JSON, or a value over {limits.FILE_BYTES // limits.MIB} MiB"
                raise invalid(str(path), line, cause, "Export it as JSON Lines.") from error
            buffer, position = rest + more, 0
        else:
            yield line, value
            line, position = line + buffer.count("\n", position, end), end
