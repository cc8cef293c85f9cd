"""Finding the delimiter, the header and the rows of a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from registry import limits
from registry.checks.fields import loose_name
from registry.errors import InvalidFiles, invalid

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 20
_HEADER_WITHIN_CHARACTERS = 200_000
_HEADER = re.compile(r"(input|expected|attack[ _-]target|checks|meta)\s*\.\s*(\S.*)", re.I | re.S)


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_header(title: str) -> tuple[str, str]:
    """The table and key that a header names: " Input.Claim ID" gives ("input", "Claim ID")."""
    match = _HEADER.fullmatch(title.strip())
    return (loose_name(match[1]), match[2]) if match else (loose_name(title), "")


def read_rows(text: str, path: str) -> tuple[str, Row, list[Row]]:
    """Titles above the header, empty rows and repeats of the header are left out."""
    csv.field_size_limit(limits.FILE_BYTES)
    start = text[:_HEADER_WITHIN_CHARACTERS]
    _, delimiter, header = max(
        (_best_header(start, delimiter, path) for delimiter in _DELIMITERS),
        key=lambda best: best[0],
    )
    if header is None:
        fix = "Start the table with headers such as id, input.question, expected.answer."
        raise invalid(path, 1, "no row names an input.x, expected.x or checks.x column", fix)
    rows = (row for row in _rows(text, delimiter, path) if row.line > header.line)
    return delimiter, header, [row for row in rows if not _is_decoration(row, header)]


def _is_decoration(row: Row, header: Row) -> bool:
    """A repeated header, or the code fence of a table that was pasted from a chat."""
    return row.cells == header.cells or "".join(row.cells).strip() == "```"


def _best_header(text: str, delimiter: str, path: str) -> tuple[int, str, Row | None]:
    """The first row with the most cells that read as headers under this delimiter."""
    best: tuple[int, str, Row | None] = (0, delimiter, None)
    try:
        for row in islice(_rows(text, delimiter, path), _HEADER_WITHIN_ROWS):
            named = [split_header(cell) for cell in row.cells]
            keyed = sum(bool(key) for _, key in named)
            if keyed and (score := keyed + (("id", "") in named)) > best[0]:
                best = (score, delimiter, row)
    except InvalidFiles:
        pass  # the wrong delimiter makes sound quoting look broken
    return best


def _rows(text: str, delimiter: str, path: str) -> Iterator[Row]:
    # Strict, because an unclosed quote would otherwise swallow every case after it.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        fix = 'Close the quotes around the cell, and write a quote inside one twice ("").'
        raise invalid(path, line, f"broken quoting in this row: {error}", fix) from error
