"""Validates data against a JSON Schema, with patterns under a time limit and nothing fetched."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from jsonschema import (
    Draft7Validator,
    Draft202012Validator,
    FormatChecker,
    SchemaError,
    ValidationError,
    validators,
)
from referencing import Registry
from referencing.exceptions import Unresolvable

from registry.checks.text import search

# RFC 3339, appendix A. The library that jsonschema uses for it would add 3 MB of time zones.
_DURATION = re.compile(
    r"P(?:\d+W|(?=.)(?:\d+Y)?(?:\d+M)?(?:\d+D)?(?:T(?=.)(?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?)?)",
    re.ASCII,
)
_FORMATS = FormatChecker(())
_FORMATS.checkers.update(Draft202012Validator.FORMAT_CHECKER.checkers)


@_FORMATS.checks("duration")
def _is_duration(value: object) -> bool:
    return not isinstance(value, str) or _DURATION.fullmatch(value) is not None


def schema_validator(schema: dict[str, Any], usual: Any = Draft202012Validator) -> Any:
    """`usual` is the dialect of a schema that names none."""
    dialect = validators.validator_for(schema, usual)
    keywords = {"pattern": _timed_pattern, "multipleOf": _multiple_of}
    bounded = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    # An empty registry: a $ref is never fetched. The newest draft knows every format.
    return bounded(schema, registry=Registry(), format_checker=_FORMATS)


def _timed_pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and search(pattern, value) is None:
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[ValidationError]:
    """As the numbers are written: in binary, 19.99 is no multiple of 0.01."""
    if type(value) not in (int, float):
        return
    if value in (math.inf, -math.inf) or Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def first_fault(schema: dict[str, Any], data: Any) -> str:
    """Under draft 7, or "" if the data fits. Raises ValueError for a schema that cannot be used."""
    try:
        Draft7Validator.check_schema(schema)
        fault = next(schema_validator(schema, Draft7Validator).iter_errors(data), None)
    except (SchemaError, Unresolvable, RecursionError) as error:
        raise ValueError(getattr(error, "message", error)) from error
    return f"{fault.json_path}: {fault.message}" if fault else ""
