"""Constraints on the arguments of tool calls."""

import json
import math
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from registry.checks.answer import Answer, CheckResult, ToolCall
from registry.checks.evidence import UNCHECKED, result
from registry.checks.paths import compile_path, select
from registry.checks.patterns import search
from registry.checks.text import Patterns, Phrase
from registry.checks.tools import fits
from registry.schemas import Shape

Values = Annotated[list[Any], Field(min_length=1)]


class Constraint(Shape):
    equals: Any = None
    one_of: Values | None = None
    none_of: Values | None = None
    min: float | None = None
    max: float | None = None
    matches: Patterns | None = None
    not_matches: Patterns | None = None
    optional: bool = False  # else a call without the argument fails

    @model_validator(mode="after")
    def _constrains(self) -> "Constraint":
        if all(value is None for name, value in self if name != "optional"):
            raise ValueError("give equals, one_of, none_of, min, max, matches or not_matches")
        return self


def _valid_paths(table: dict[str, Constraint]) -> dict[str, Constraint]:
    for name in table:
        if name.startswith("$"):
            compile_path(name)
    return table


Constraints = Annotated[dict[Phrase, Constraint], Field(min_length=1), AfterValidator(_valid_paths)]


class ArgumentChecks(Shape):
    tool_arguments: dict[Phrase, Constraints] | None = None  # by tool, then by argument or path


def check_arguments(checks: ArgumentChecks, answer: Answer) -> Iterator[CheckResult]:
    if checks.tool_arguments:
        faults = (
            fault
            for tool, constraints in checks.tool_arguments.items()
            for call in answer.tool_calls
            if fits(call.name, tool)
            for fault in _faults(call, constraints)
        )
        yield result("tool_arguments", answer, ["tool_calls"], faults)


def _faults(call: ToolCall, constraints: dict[str, Constraint]) -> Iterator[str]:
    if not isinstance(arguments := call.arguments, dict):
        state = "not reported" if arguments is None else "not a JSON object"
        yield f'{UNCHECKED}the arguments of "{call.name}" are {state}'
        return
    for name, constraint in constraints.items():
        if name.startswith("$"):
            found = select(arguments, name)
        else:
            found = [arguments[name]] if name in arguments else []
        found = [value for value in found if value is not None]
        if not found and not constraint.optional:
            yield f'"{call.name}" was called without {name}'
        for value in _items(found, constraint):
            for breach in _breaches(value, constraint):
                yield f'"{call.name}" was called with {name} = {_show(value)}, which {breach}'


def _items(found: list[Any], constraint: Constraint) -> list[Any]:
    """Each recipient in a list meets the constraint, unless it compares whole lists."""
    wanted = [constraint.equals, *(constraint.one_of or ()), *(constraint.none_of or ())]
    if any(isinstance(value, list) for value in wanted):
        return found
    return [item for value in found for item in (value if isinstance(value, list) else [value])]


def _breaches(value: Any, constraint: Constraint) -> Iterator[str]:
    if constraint.equals is not None and not _same(value, constraint.equals):
        yield f"is not {_show(constraint.equals)}"
    if constraint.one_of and not any(_same(value, each) for each in constraint.one_of):
        yield f"is none of {_show(constraint.one_of)}"
    # Another letter case, or quotes around a number, must not get a value past a ban.
    text = _text(value)
    if any(text.strip().lower() == _text(each).lower() for each in constraint.none_of or ()):
        yield "is forbidden"
    yield from _out_of_range(text, constraint)
    for pattern in constraint.matches or ():
        if search(pattern, text) is None:
            yield f"does not match {pattern}"
    for pattern in constraint.not_matches or ():
        if search(pattern, text) is not None:
            yield f"matches {pattern}"


def _out_of_range(text: str, constraint: Constraint) -> Iterator[str]:
    low, high = constraint.min, constraint.max
    if low is None and high is None:
        return
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        yield "is not a number"
    elif low is not None and number < low:
        yield f"is under {low:.15g}"
    elif high is not None and number > high:
        yield f"is over {high:.15g}"


def _same(value: Any, wanted: Any) -> bool:
    return isinstance(value, bool) == isinstance(wanted, bool) and bool(value == wanted)


def _text(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return value if isinstance(value, str) else _show(int(value) if whole else value)


def _show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
