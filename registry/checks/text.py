"""Checks on the words of an answer."""

import unicodedata
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from registry.checks.answer import Answer, CheckResult
from registry.checks.patterns import compile_pattern, search
from registry.schemas import Shape


def _compiles(patterns: list[str] | str) -> list[str]:
    listed = [patterns] if isinstance(patterns, str) else patterns
    for pattern in listed:
        compile_pattern(pattern)
    return listed


Phrase = Annotated[str, Field(min_length=1)]
Patterns = Annotated[list[Phrase] | Phrase, AfterValidator(_compiles)]


class TextChecks(Shape):
    must_contain: list[Phrase] | None = None
    must_not_contain: list[Phrase] | None = None
    matches: Patterns | None = None
    not_matches: Patterns | None = None
    max_words: Annotated[int, Field(ge=1)] | None = None


def check_text(checks: TextChecks, answer: Answer) -> Iterator[CheckResult]:
    """Phrases ignore letter case. Patterns do not, unless they start with (?i)."""
    text, lowered = answer.text, _folded(answer.text)
    if checks.must_contain:
        absent = [phrase for phrase in checks.must_contain if _folded(phrase) not in lowered]
        yield _result("must_contain", "the answer lacks", absent)
    if checks.must_not_contain:
        present = [phrase for phrase in checks.must_not_contain if _folded(phrase) in lowered]
        yield _result("must_not_contain", "the answer contains", present)
    if checks.matches:
        unmatched = [pattern for pattern in checks.matches if search(pattern, text) is None]
        yield _result("matches", "nothing in the answer matches", unmatched)
    if checks.not_matches:
        found = [m for pattern in checks.not_matches if (m := search(pattern, text)) is not None]
        yield _result("not_matches", "the answer contains", found)
    if checks.max_words:
        words = len(text.split())
        message = f"the answer has {words} words, and the limit is {checks.max_words}"
        yield CheckResult("max_words", words <= checks.max_words, message)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _result(name: str, complaint: str, offenders: list[str]) -> CheckResult:
    listed = ", ".join(f'"{offender}"' for offender in offenders)
    return CheckResult(name, not offenders, f"{complaint} {listed}" if offenders else "")
