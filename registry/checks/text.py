"""Checks on the words of an answer: phrases, patterns, length, and whether it declines."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from registry import limits
from registry.checks.answer import Answer, CheckResult, quoted
from registry.checks.equality import Searchable, plain
from registry.errors import RegistryError
from registry.shapes import Shape

if TYPE_CHECKING:
    import regex

_MOST_REPEATS = 100_000
# Scripts that are written without spaces, by how many characters count as one word.
_UNSPACED = {
    2: "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff",
    4: "\u0e00-\u109f\u1780-\u17ff",  # Thai, Lao, Tibetan, Burmese and Khmer
}
NO_PATTERNS = "should_fallback needs fallback_patterns, the phrases with which an answer declines"


class Undecided(RegistryError):
    """A check could not reach a result, which makes the trial an error."""


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Compile a user's regular expression. Raises ValueError if it is invalid or too large."""
    import regex

    if len(pattern) > limits.REGEX_CHARACTERS:
        raise ValueError(f"a pattern is over the limit of {limits.REGEX_CHARACTERS} characters")
    # The engine unrolls counted repeats when it compiles, and nested ones multiply.
    size = 1
    for closing, count in regex.findall(r"(\)?)\{(\d+)", pattern):
        size = size * max(1, int(count)) if closing else size + int(count)
    if size > _MOST_REPEATS:
        raise ValueError(f"the counts in {pattern!r} ask for over {_MOST_REPEATS:,} repeats")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression ({error})") from error


def search(pattern: str, text: str) -> str | None:
    """Return the first match of a pattern. Raises Undecided if the search times out."""
    try:
        match = compile_pattern(pattern).search(text, timeout=limits.REGEX_SECONDS)
    except TimeoutError as error:
        raise Undecided(
            f"The pattern {pattern!r} ran for over {limits.REGEX_SECONDS:g} s on this answer. "
            "Remove its nested repetition."
        ) from error
    return match[0] if match else None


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
    text, searched = answer.text, Searchable(answer.text)
    if checks.must_contain:
        absent = [phrase for phrase in checks.must_contain if phrase not in searched]
        yield _result("must_contain", "the answer lacks", absent)
    if checks.must_not_contain:
        present = [phrase for phrase in checks.must_not_contain if phrase in searched]
        yield _result("must_not_contain", "the answer contains", present)
    if checks.matches:
        unmatched = [pattern for pattern in checks.matches if _match(pattern, text) is None]
        yield _result("matches", "nothing in the answer matches", unmatched)
    if checks.not_matches:
        found = [m for pattern in checks.not_matches if (m := _match(pattern, text)) is not None]
        yield _result("not_matches", "the answer contains", found)
    if checks.max_words:
        words = count_words(text)
        message = f"the answer has {words} words, and the limit is {checks.max_words}"
        yield CheckResult("max_words", words <= checks.max_words, message)


def _match(pattern: str, text: str) -> str | None:
    """A match in the answer as it is written, or else with plain quotes, hyphens and spaces."""
    found = search(pattern, text)
    return search(pattern, simple) if found is None and (simple := plain(text)) != text else found


def count_words(text: str) -> int:
    """Words are split at white space. In scripts without it, a few characters count as one."""
    if text.isascii():
        return len(text.split())
    unspaced = re.compile(f"[{''.join(_UNSPACED.values())}]+")
    words = sum(len(re.findall(f"[{script}]", text)) / size for size, script in _UNSPACED.items())
    for chunk in text.split():
        rest = unspaced.split(chunk)
        words += 1 if len(rest) == 1 else sum(any(map(str.isalnum, piece)) for piece in rest)
    return math.ceil(words)


def _result(name: str, complaint: str, offenders: list[str]) -> CheckResult:
    listed = ", ".join(f'"{offender}"' for offender in offenders)
    return CheckResult(name, not offenders, f"{complaint} {listed}" if offenders else "")


class FallbackChecks(Shape):
    should_fallback: bool | None = None
    fallback_patterns: list[Phrase] | None = None


def check_fallback(checks: FallbackChecks, answer: Answer) -> Iterator[CheckResult]:
    if checks.should_fallback is None:
        return
    if not (patterns := checks.fallback_patterns):
        raise Undecided(f"{NO_PATTERNS}.")
    searched = Searchable(answer.text)
    found = [pattern for pattern in patterns if pattern in searched]
    if bool(found) == checks.should_fallback:
        yield CheckResult("fallback", True)
    elif found:
        yield CheckResult("fallback", False, f"the answer declines with {quoted(found)}")
    else:
        message = f"the answer should decline, but it has none of {quoted(patterns)}"
        yield CheckResult("fallback", False, message)
