"""Users' regular expressions, run under a time limit."""

from functools import lru_cache
from typing import TYPE_CHECKING

from registry import limits
from registry.errors import RegistryError

if TYPE_CHECKING:
    import regex

_MOST_REPEATS = 100_000


class Undecided(RegistryError):
    """A check could not reach a result, which makes the trial an error."""


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raises ValueError."""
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
    """The first text that a pattern matches."""
    try:
        match = compile_pattern(pattern).search(text, timeout=limits.REGEX_SECONDS)
    except TimeoutError as error:
        raise Undecided(
            f"The pattern {pattern!r} ran for over {limits.REGEX_SECONDS:g} s on this answer. "
            "Remove its nested repetition."
        ) from error
    return match[0] if match else None
