"""Many cases in one file, one JSON object on each line."""

from collections.abc import Iterator
from typing import Any

from registry.catalog import jsonfile
from registry.catalog.files import CaseFile
from registry.errors import InvalidFiles, Problem, collecting, invalid
from registry.schemas import validate


def read_jsonl(text: str, path: str, stem: str) -> Iterator[tuple[str, int, CaseFile]]:
    """Each case's id, line and tables. A line without an id is named by its position."""
    problems: list[Problem] = []
    lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    for position, (number, line) in enumerate(lines, 1):
        with collecting(problems):
            row = _parse(line, path, number)
            case_id = row.pop("id", f"{stem}-{position}")
            if type(case_id) not in (str, int) or not str(case_id).strip():
                raise invalid(path, number, f"'id' cannot be {case_id!r}", "Write a short name.")
            yield str(case_id), number, validate(CaseFile, row, path, lambda _, n=number: n)  # type: ignore[misc]
    if problems:
        raise InvalidFiles(problems)


def _parse(line: str, path: str, number: int) -> dict[str, Any]:
    fix = "Write each case as one JSON object on one line."
    # Joining files leaves a byte-order mark at the start of a line.
    text = line.lstrip("\ufeff")
    row = jsonfile.parse(text, path, fix, number, object_pairs_hook=_without_repeats)
    if not isinstance(row, dict):
        raise invalid(path, number, "the line is not a JSON object", fix)
    return row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key '{key}' appears twice")
        table[key] = value
    return table
