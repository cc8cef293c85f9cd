"""Many cases in one CSV file, as spreadsheets save it."""

import ast
import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple, get_args

from registry import limits, notices
from registry.catalog.files import CaseFile
from registry.checks.expectation import Checks
from registry.checks.extraction import NoJson, parse_json
from registry.checks.fields import (
    Cell,
    Column,
    DateOrder,
    dates_in,
    loose_name,
    number_in,
)
from registry.errors import InvalidFiles, Problem, collecting, invalid, suggest
from registry.formats.cells import InputCell
from registry.shapes import validate

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 20
_HEADER_WITHIN_CHARACTERS = 200_000
_HEADER = re.compile(r"(input|expected|attack[ _-]target|checks|meta)\s*\.\s*(\S.*)", re.I | re.S)
_ASSERTIONS = ("expected", "attack_target")
_TABLES = ("input", *_ASSERTIONS, "checks", "meta")
# Not every bracket: [A-Z]+ is a pattern, and [redacted] a phrase.
_LIST = re.compile(
    r"""\[\s*(["'“„‘].*|[\[{].*|(-?\d+(\.\d+)?|true|false|null)(\s*,.*)?\s*)?\]$""", re.S
)
_TOTAL = re.compile(
    r"(?:grand |sub-? ?)?(?:totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*|razem"
    r"|итого|合計|合计|average|mean|count)\s*:?",
    re.I,
)
_BOOLEANS = re.compile("(?i:true|false)|WAHR|FALSCH|VRAI|FAUX|VERDADERO|VERO|FALSO|WAAR|ONWAAR")
_IGNORED = "ignored"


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


class _Column(NamedTuple):
    table: str  # "id" for the id, _IGNORED, or "" for a column without a header
    key: str


def read_spreadsheet(
    text: str, path: str, stem: str, inputs: Collection[str]
) -> Iterator[tuple[str, int, CaseFile]]:
    """Each case's id, line and tables. A row without an id is named by its position."""
    delimiter, header, rows = read_rows(text, path)
    columns = _columns(header, path, inputs)
    rows = _without_totals(rows, columns, path)
    problems: list[Problem] = []
    styles: dict[_Column, tuple[DateOrder | None, str]] = {}
    for position, column in enumerate(columns):
        cells = [(r.line, r.cells[position].strip()) for r in rows if position < len(r.cells)]
        if column.table == "input":
            styles[column] = None, _decimal_mark(cells, delimiter)
        elif column.table in _ASSERTIONS:
            with collecting(problems):
                styles[column] = _date_order(cells, path), _decimal_mark(cells, delimiter)
    for position, row in enumerate(rows, 1):
        with collecting(problems):
            tables = _tables(row, columns, styles, path)
            if tables.pop(_IGNORED, None) and not _holds_anything(tables):
                continue  # a note under the table
            case_id = tables.pop("id", {}).get("id", f"{stem}-{position}")
            file = validate(CaseFile, tables, path, lambda _, line=row.line: line)  # type: ignore[misc]
            # Validation copies keys to plain text, and these must keep their looseness.
            loose = {name: table for name, table in tables.items() if name in _ASSERTIONS}
            yield case_id, row.line, file.model_copy(update=loose)
    if problems:
        raise InvalidFiles(problems)


def _holds_anything(tables: dict[str, dict[str, Any]]) -> bool:
    return any(value != "" for table in tables.values() for value in table.values())


def _without_totals(rows: list[Row], columns: Sequence[_Column], path: str) -> list[Row]:
    """Leave out rows that sum up the others: a label such as Total, and then only figures."""
    kept: list[Row] = []
    for row in rows:
        if kept and _is_total(row, kept, columns):
            label = next(cell.strip() for cell in row.cells if cell.strip())
            cause = f"the row '{label}' sums up other rows, so it is not a case"
            notices.warn(path, row.line, cause, "Remove it, or rename it if it is one.")
        else:
            kept.append(row)
    return kept


def _is_total(row: Row, above: list[Row], columns: Sequence[_Column]) -> bool:
    label, *figures = (cell.strip() for cell in row.cells if cell.strip())
    if not _TOTAL.fullmatch(label):
        return False
    if any(number_in(f, ".") is number_in(f, ",") is None and f[0] != "=" for f in figures):
        return False
    # A case that is only called "total" or "sum" has inputs of its own, like those above it.
    for at, column in enumerate(columns):
        if column.table == "input":
            *others, own = ("".join(each.cells[at : at + 1]).strip() for each in [*above, row])
            total = sum(number_in(cell, ".") or 0 for cell in others)
            if (others[-1] and own in ("", label)) or (others[1:] and number_in(own, ".") == total):
                return True
    return False


def _columns(header: Row, path: str, inputs: Collection[str]) -> list[_Column]:
    columns: list[_Column] = []
    problems: list[Problem] = []
    for title in header.cells:
        with collecting(problems):
            column = _column(title, header.line, path, inputs)
            twins = (c for c in columns if c.table == column.table)
            if column.table not in ("", _IGNORED) and any(
                _same_column(column, twin, inputs) for twin in twins
            ):
                cause = f"the column '{title.strip()}' appears twice"
                raise invalid(path, header.line, cause, "Remove or rename one.")
            columns.append(column)
    if problems:
        raise InvalidFiles(problems)
    return columns


def _same_column(one: _Column, other: _Column, inputs: Collection[str]) -> bool:
    both_are_inputs = one.table == "input" and one.key in inputs and other.key in inputs
    return one.key == other.key or (
        loose_name(one.key) == loose_name(other.key) and not both_are_inputs
    )


def _column(title: str, line: int, path: str, inputs: Collection[str]) -> _Column:
    table, key = split_header(title)
    if not title.strip() or (table, key) == ("id", ""):
        return _Column(table, table)
    if table not in _TABLES or not key:
        fix = "Headers are id, input.x, expected.x, attack_target.x, checks.x or meta.x."
        if meant := _near_miss(table, inputs):
            fix += f" Did you mean '{meant}'?"
            raise invalid(path, line, f"unknown column '{title.strip()}'", fix)
        notices.warn(path, line, f"the column '{title.strip()}' is ignored", fix)
        return _Column(_IGNORED, title)
    if table == "input" and key not in inputs:
        alike = sorted(name for name in inputs if loose_name(name) == loose_name(key))
        if len(alike) > 1:
            cause = f"the column '{title.strip()}' could be the input {' or '.join(alike)}"
            raise invalid(path, line, cause, "Spell it as the template does.")
        return _Column(table, alike[0] if alike else key)
    if table == "checks" and loose_name(key) not in Checks.model_fields:
        raise invalid(path, line, f"unknown check '{key}'", suggest(key, Checks.model_fields))
    return _Column(table, loose_name(key) if table in ("checks", "meta") else key)


def _near_miss(name: str, inputs: Collection[str]) -> str | None:
    """The header that an unknown one may stand for. To ignore that one would lose an assertion."""
    offers = {loose_name(each): f"input.{each}" for each in inputs if each not in ("data", "*")}
    offers |= {check: f"checks.{check}" for check in Checks.model_fields}
    offers |= {"id": "id", "known_failure": "meta.known_failure"}
    for near in get_close_matches(name, offers, n=1, cutoff=0.8):
        return offers[near]
    first, *rest = re.split(r"[\W_]+", name.replace("attack_target", "attacktarget"), maxsplit=1)
    tables = {table.replace("_", ""): table for table in _TABLES}
    for near in get_close_matches(first, tables, n=1, cutoff=0.75):
        return f"{tables[near]}.{''.join(rest) or 'x'}"
    return None


def _date_order(cells: Sequence[tuple[int, str]], path: str) -> DateOrder | None:
    """One date such as 15/04/2026 settles how its whole column is read."""
    dated = [(line, cell) for line, cell in cells if dates_in(cell, None)]
    orders: list[DateOrder] = [
        order for order in get_args(DateOrder) if all(dates_in(cell, order) for _, cell in dated)
    ]
    if len(orders) == 1:
        return orders[0]
    for line, cell in dated:
        if len(readings := dates_in(cell, None)) > 1:
            cause = f"the date {cell} is ambiguous: it can be {' or '.join(sorted(readings))}"
            raise invalid(path, line, cause, "Format the column as YYYY-MM-DD.")
    return None


def _decimal_mark(cells: Sequence[tuple[int, str]], delimiter: str) -> str:
    """1,250 can be read two ways. Other cells decide, and failing them the delimiter."""
    for _, cell in cells:
        marks = [mark for mark in ".," if number_in(cell, mark) is not None]
        if len(marks) == 1:
            return marks[0]
    # Programs that write semicolons with decimal points do not group digits.
    return "," if delimiter == ";" and any("," in cell for _, cell in cells) else "."


def _tables(
    row: Row,
    columns: Sequence[_Column],
    styles: dict[_Column, tuple[DateOrder | None, str]],
    path: str,
) -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    cells = [*row.cells, *[""] * (len(columns) - len(row.cells))]
    for position, written in enumerate(cells):
        column = columns[position] if position < len(columns) else _Column("", "")
        cell = written.strip()
        if column.table == "input":
            value = _input_value(cell, styles[column][1])
            tables.setdefault("input", {})[column.key] = InputCell(written, value)
        elif not cell:
            continue
        elif not column.table:
            cause = f"column {position + 1} holds '{cell[:40]}' but has no header"
            fix = "Name the column, or quote the cell that holds the delimiter."
            raise invalid(path, row.line, cause, fix)
        elif column.table in _ASSERTIONS:
            listed = _listed(cell, path, row.line)
            value = Cell(cell, *styles.get(column, (None, "."))) if listed is None else listed
            tables.setdefault(column.table, {})[Column(column.key)] = value
        else:
            typed: Any = cell
            if column.table == "checks":
                listed = _listed(cell, path, row.line)
                typed = _check_value(column.key, cell) if listed is None else listed
            tables.setdefault(column.table, {})[column.key] = typed
    return tables


def _input_value(cell: str, decimal_mark: str) -> Any:
    """The boolean, number, list or table that a cell spells, or None."""
    if cell.startswith(("[", "{")):
        with suppress(InvalidFiles, NoJson):
            return parse_json(cell) if cell[0] == "{" else _listed(cell, "", 0)
    elif len(cell) < 40:
        if (number := number_in(cell, decimal_mark)) is not None:
            return int(number) if number == int(number) else float(number)
        if _BOOLEANS.fullmatch(cell):
            return Cell(cell).stands_for(True)
    return None


def _listed(cell: str, path: str, line: int) -> Any:
    """A cell that is written as a list, or None. It is never taken for one phrase."""
    if not _LIST.match(cell):
        return None
    straight = cell.translate(str.maketrans("“”„‘’", '"""\'\''))
    for parse, text in ((parse_json, cell), (ast.literal_eval, straight)):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.loads(json.dumps(parse(text)))
    fix = 'Write a list as ["a", "b"]. To mean this text itself, put it in such a list.'
    raise invalid(
        path, line, f"the cell {cell[:40]} looks like a list, but is not a valid one", fix
    )


def _check_value(name: str, cell: str) -> Any:
    """A cell as the type that its check takes. Text that does not fit is left for validation."""
    kinds = str(Checks.model_fields[name].annotation)
    if "dict[" in kinds and cell.startswith("{"):
        with suppress(NoJson):
            return parse_json(cell)
    if "list[" in kinds:
        return [line.strip() for line in cell.split("\n") if line.strip()]
    if "bool" in kinds:
        return next((truth for truth in (True, False) if Cell(cell).stands_for(truth)), cell)
    number = number_in(cell, ".") if "int" in kinds else None
    return int(number) if number is not None and number == int(number) else cell
