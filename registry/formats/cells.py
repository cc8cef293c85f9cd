"""A spreadsheet's cell as a template's input: its text when printed, and its value when used."""

import operator
from collections.abc import Callable
from typing import Any


class WrongCell(TypeError):
    """The template uses a cell as a list or a number, and the cell holds neither."""


class InputCell(str):
    """It prints, and is hashed, exactly as it is written, so `007` and `1.50` are sent as they are.

    `value` is the number, boolean, list or table that the text spells, or None for plain text.
    """

    __slots__ = ("_value",)

    _value: Any

    def __new__(cls, text: str, value: Any = None) -> "InputCell":
        cell = super().__new__(cls, text)
        cell._value = value
        return cell

    def __bool__(self) -> bool:
        return bool(self.strip() if self._value is None else self._value)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return str.__eq__(self, other)
        return self._value is not None and bool(self._value == other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __lt__(self, other: Any) -> bool:
        return _ordered(operator.lt, self, other)

    def __le__(self, other: Any) -> bool:
        return _ordered(operator.le, self, other)

    def __gt__(self, other: Any) -> bool:
        return _ordered(operator.gt, self, other)

    def __ge__(self, other: Any) -> bool:
        return _ordered(operator.ge, self, other)

    def __index__(self) -> int:
        return int(as_number(self))

    def __float__(self) -> float:
        return float(self._value if is_number(self) else str(self))

    def __contains__(self, item: Any) -> bool:
        listed = isinstance(self._value, list)
        return item in self._value if listed else str.__contains__(self, item)

    def __getitem__(self, key: Any) -> str:
        text = str.__getitem__(self, key)
        is_part = isinstance(key, slice) and isinstance(self._value, list)
        return InputCell(text, self._value[key]) if is_part else text

    def __format__(self, spec: str) -> str:
        is_numeric = spec.endswith((*"bdeEfFgGnoxX%", ",", "_"))
        return format(as_number(self) if is_numeric else str(self), spec)


def typed(value: Any) -> Any:
    """What a cell spells. Plain text, and anything that is no cell, stays as it is."""
    return value._value if isinstance(value, InputCell) and value._value is not None else value


def is_number(value: Any) -> bool:
    return type(typed(value)) in (int, float)


def as_number(value: Any) -> Any:
    if isinstance(value, InputCell) and not is_number(value):
        raise WrongCell(f"the cell '{value[:40]}' is used as a number, but is not one")
    return typed(value)


def as_collection(value: Any) -> Any:
    """The list or table that a cell spells, or else the value as it is."""
    return typed(value) if isinstance(typed(value), list | dict) else value


def as_items(value: Any) -> Any:
    """What a loop runs over. A cell never gives one item for each character."""
    items = as_collection(value)
    if isinstance(items, InputCell) and items.strip():
        raise WrongCell(f"the cell '{items[:40]}' is used as a list, but is not one")
    return [] if isinstance(items, InputCell) else items


def operands(sign: str, left: Any, right: Any) -> tuple[Any, Any]:
    """The two sides of arithmetic. Text can also be joined by +, repeated by * and filled by %."""
    if sign == "+" and isinstance(typed(left), list) and isinstance(typed(right), list):
        return typed(left), typed(right)
    if sign in "+*%" and not (is_number(left) and is_number(right)):
        if sign == "*":
            return tuple(typed(side) if is_number(side) else side for side in (left, right))
        if isinstance(left, str) and (sign == "%" or isinstance(right, str)):
            return left, right
    return as_number(left), as_number(right)


def _ordered(compare: Callable[[Any, Any], bool], cell: InputCell, other: Any) -> bool:
    if isinstance(other, str) and not (is_number(cell) and is_number(other)):
        return compare(str(cell), str(other))
    return compare(as_number(cell), typed(other))
