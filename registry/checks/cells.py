"""Expected values from a spreadsheet, which stores every value as text."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import product
from typing import Literal

DateOrder = Literal["day", "month"]

_TRUE = {"true", "yes", "1", "wahr", "vrai", "verdadero", "vero", "waar"}
_FALSE = {"false", "no", "0", "falsch", "faux", "falso", "onwaar"}
_SHORT_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})(?: 0?0:00(?::00)?)?")
_LONG_DATE = re.compile(r"(\d{4})([./-])(\d{1,2})\2(\d{1,2})(?:[ T]0?0:00(?::00)?)?")
_DECIMAL = (
    r"[-+]?(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)(?:[{mark}]\d+)?(?:[eE][-+]?\d{{1,3}})?"
)


class Cell(str):
    """Text that equals a typed value when it is how a spreadsheet writes that value."""

    __slots__ = ("date_order", "decimal_mark")

    date_order: DateOrder | None
    decimal_mark: str

    def __new__(cls, text: str, date_order: DateOrder | None = None, mark: str = ".") -> "Cell":
        cell = super().__new__(cls, text)
        cell.date_order, cell.decimal_mark = date_order, mark
        return cell

    def stands_for(self, value: object) -> bool:
        folded = self.casefold()
        if isinstance(value, bool):
            return folded in (_TRUE if value else _FALSE)
        if value is None:
            return folded in ("null", "none")
        if isinstance(value, int | float):
            return number_in(self, self.decimal_mark) == Decimal(str(value))
        if isinstance(value, str):
            # Spreadsheets rewrite true as TRUE, and 2026-04-15 in the local style.
            same_word = folded in ("true", "false") and folded == value.casefold()
            dates = dates_in(self, self.date_order) or _serial_date(self)
            return self == value or same_word or value in dates
        from registry.checks.extraction import NoJson, parse_json

        try:
            return bool(parse_json(self) == value)
        except NoJson:
            return False


class InputCell(str):
    """Text as it stands, except that FALSE is false in a template's conditions."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return self.strip().casefold() not in ("", "false")


def number_in(text: str, mark: str) -> Decimal | None:
    """The number that text gives when `mark` is the decimal mark."""
    digits = text.strip("$€£¥% \xa0")
    groups = " \xa0\u202f'" + ("," if mark == "." else ".")
    if not re.fullmatch(_DECIMAL.format(groups=groups, mark=mark), digits):
        return None
    number = Decimal(re.sub(f"[{groups}]", "", digits).replace(",", "."))
    return number / 100 if text.endswith("%") else number


def dates_in(text: str, order: DateOrder | None) -> set[str]:
    """The ISO dates that text can mean. Without an order, 4/5/2026 has two."""
    readings: list[tuple[int, int, int]] = []
    if match := _LONG_DATE.fullmatch(text):
        readings.append((int(match[1]), int(match[3]), int(match[4])))
    elif named := _with_month_name(text):
        return {named}
    elif (match := _SHORT_DATE.fullmatch(text)) and (match[2] == "/" or len(match[4]) == 4):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        year += 0 if year > 99 else 2000 if year < 30 else 1900  # as spreadsheets read it
        order = "day" if match[2] == "." else order
        if order != "month":
            readings.append((year, second, first))
        if order != "day":
            readings.append((year, first, second))
    return {iso for reading in readings if (iso := _iso(*reading))}


def _with_month_name(text: str) -> str | None:
    words = re.sub(r"^[A-Za-z]+day,? ", "", text).replace(",", " ").replace("-", " ").split()
    if len(words) == 3 and len(text) < 40 and any(word.isalpha() for word in words):
        for layout in product(("%d %b", "%d %B", "%b %d", "%B %d"), ("%Y", "%y")):
            with suppress(ValueError):
                return datetime.strptime(" ".join(words), " ".join(layout)).date().isoformat()
    return None


def _serial_date(text: str) -> set[str]:
    """A date that lost its format is saved as the spreadsheet's count of days."""
    is_count = re.fullmatch(r"[1-6]\d{4}", text)
    return {(date(1899, 12, 30) + timedelta(int(text))).isoformat()} if is_count else set()


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None
