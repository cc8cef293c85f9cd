"""A JSON Schema validator that asserts formats, compares decimals exactly and bounds patterns."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from registry.checks.text import search


def schema_validator(schema: dict[str, Any]) -> Any:
    dialect = validators.validator_for(schema, Draft202012Validator)
    ours = validators.extend(dialect, {"pattern": _pattern, "multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    # An empty registry: a $ref is never fetched. The newest draft knows every format's name.
    return ours(schema, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER)


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and search(pattern, value) is None:
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[ValidationError]:
    """As the numbers are written: in binary, 19.99 is no multiple of 0.01."""
    if type(value) not in (int, float):
        return
    if value in (math.inf, -math.inf) or Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")
