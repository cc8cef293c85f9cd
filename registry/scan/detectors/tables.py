"""Secrets in the column of a table, Markdown or CSV, whose heading names them."""

import re
from collections.abc import Iterator

from registry.scan.detectors import values
from registry.scan.detectors.nouns import NAMES, Kind, kind_of
from registry.scan.document import Document
from registry.scan.findings import Hit

_NOUNS = frozenset(("password", "passphrase", "passcode", "pin", "code"))


def detect(document: Document) -> Iterator[Hit]:
    if "|" not in document.text or not document.occurrences(*_NOUNS):
        return
    columns: dict[int, Kind] = {}
    width = offset = 0
    for line in document.text.split("\n"):
        cells = line.split("|")
        if len(cells) == 1:
            width = 0
        elif not width:
            width, columns = len(cells), _secret_columns(cells)
        elif columns and len(cells) == width:
            yield from _hits(cells, columns, offset)
        offset += len(line) + 1


def _secret_columns(headings: list[str]) -> dict[int, Kind]:
    columns: dict[int, Kind] = {}
    for index, heading in enumerate(headings):
        *before, noun = "", *values.split_name(heading[:60])
        kind = kind_of(noun, before) if noun in _NOUNS and len(before) <= 4 else None
        if kind and kind != "vague":
            columns[index] = kind
    return columns


def _hits(cells: list[str], columns: dict[int, Kind], offset: int) -> Iterator[Hit]:
    for index, cell in enumerate(cells):
        value = values.read(cell, len(cell) - len(cell.lstrip())) if index in columns else None
        if value and len(value.text) > 3 and not re.search(r"\w", cell[value.end :]):
            looks = ("number",) if columns[index] == "PIN" else ("number", "chosen", "random")
            if value.look in looks:
                rule = "possible-secret" if values.is_stock(value.text) else "prose-secret"
                message = f"{NAMES[columns[index]]} in a table"
                yield Hit(rule, offset + value.start, offset + value.end, message)
        offset += len(cell) + 1
