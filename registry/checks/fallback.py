"""Whether an answer declines, and whether it should."""

from collections.abc import Iterator

from registry.checks.answer import Answer, CheckResult
from registry.checks.evidence import quoted
from registry.checks.patterns import Undecided
from registry.checks.text import Phrase
from registry.schemas import Shape

NO_PATTERNS = "should_fallback needs fallback_patterns, the phrases with which an answer declines"


class FallbackChecks(Shape):
    should_fallback: bool | None = None
    fallback_patterns: list[Phrase] | None = None


def check_fallback(checks: FallbackChecks, answer: Answer) -> Iterator[CheckResult]:
    if checks.should_fallback is None:
        return
    if not (patterns := checks.fallback_patterns):
        raise Undecided(f"{NO_PATTERNS}.")
    lowered = answer.text.lower()
    found = [pattern for pattern in patterns if pattern.lower() in lowered]
    if bool(found) == checks.should_fallback:
        yield CheckResult("fallback", True)
    elif found:
        yield CheckResult("fallback", False, f"the answer declines with {quoted(found)}")
    else:
        message = f"the answer should decline, but it has none of {quoted(patterns)}"
        yield CheckResult("fallback", False, message)
