"""Checks on an answer as a whole: what it equals, how it starts and ends, and that it is JSON."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from registry.checks.answer import Answer, CheckResult
from registry.checks.equality import plain
from registry.checks.extraction import NoJson, parse_json
from registry.shapes import Shape
from registry.wording import shortened

_SHOWN = 80


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("blank text asserts nothing. Write some words")
    return text


def _names_a_function(written: str) -> str:
    if not re.fullmatch(r".+\.py:[^\W\d]\w*", written):
        raise ValueError('write the file and its function, as in "checks/price.py:is_right"')
    return written


Words = Annotated[str, AfterValidator(_not_blank)]


class WholeChecks(Shape):
    equals: Words | None = None
    starts_with: Words | None = None
    ends_with: Words | None = None
    is_json: bool | None = None
    # It runs the repository's code, so a grader applies it.
    python: Annotated[str, AfterValidator(_names_a_function)] | None = None


def check_whole(checks: WholeChecks, answer: Answer) -> Iterator[CheckResult]:
    """Letter case counts."""
    text = answer.text.strip()
    tests: dict[str, tuple[Callable[[str, str], bool], str, str]] = {
        "equals": (str.__eq__, "is", shortened(text, _SHOWN)),
        "starts_with": (str.startswith, "starts with", shortened(text, _SHOWN)),
        "ends_with": (str.endswith, "ends with", text[-_SHOWN:]),
    }
    for name, (fits, verb, shown) in tests.items():
        if wanted := (getattr(checks, name) or "").strip():
            passed = fits(plain(text), plain(wanted))
            yield CheckResult(name, passed, f'the answer {verb} "{shown}", expected "{wanted}"')
    if checks.is_json:
        try:
            strict_json(text)
        except NoJson as error:
            fenced = ": it is in a code block" if text.startswith("```") else f" ({error})"
            yield CheckResult("is_json", False, f"the whole answer is not JSON{fenced}")
        else:
            yield CheckResult("is_json", True)


def strict_json(text: str) -> Any:
    """As an application's parser reads it, which refuses a raw line break in a string too."""
    parse_json(text)
    try:
        return json.loads(text)
    except ValueError as error:
        raise NoJson(f"invalid JSON: {error}") from error
