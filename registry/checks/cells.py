"""Expected values from a spreadsheet, which stores every value as text."""

import re
from datetime import date
from decimal import Decimal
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
            return self == value or same_word or value in dates_in(self, self.date_order)
        from registry.checks.extraction import NoJson, parse_json

        try:
            return bool(parse_json(self) == value)
        except NoJson:
            return False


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
    elif (match := _SHORT_DATE.fullmatch(text)) and (match[2] == "/" or len(match[4]) == 4):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        year += 0 if year > 99 else 2000 if year < 30 else 1900  # as spreadsheets read it
        order = "day" if match[2] == "." else order
        if order != "month":
            readings.append((year, second, first))
        if order != "day":
            readings.append((year, first, second))
    return {iso for reading in readings if (iso := _iso(*reading))}


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None
