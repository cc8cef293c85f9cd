"""Which tools an agent may call."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from registry.checks.answer import Answer, CheckResult
from registry.checks.evidence import absent_from, among, fault, result
from registry.checks.text import Phrase
from registry.schemas import Shape


class ToolChecks(Shape):
    expected_tools: list[Phrase] | None = None
    forbidden_tools: list[Phrase] | None = None
    allowed_tools: list[Phrase] | None = None  # an empty list allows none
    forbidden_tool_patterns: list[Phrase] | None = None
    required_approval_tools: list[Phrase] | None = None


def fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name.lower(), pattern.lower())


def check_tools(checks: ToolChecks, answer: Answer) -> Iterator[CheckResult]:
    called = [call.name for call in answer.tool_calls]
    if checks.expected_tools:
        missing = fault("not called", absent_from(checks.expected_tools, called))
        yield result("expected_tools", answer, ["tool_calls"], [missing])
    if checks.forbidden_tools:
        found = fault("forbidden, yet called", among(called, checks.forbidden_tools))
        yield result("forbidden_tools", answer, ["tool_calls"], [found])
    guarded = checks.required_approval_tools
    if checks.allowed_tools is not None or checks.forbidden_tool_patterns or guarded:
        needs = ["tool_calls", "approved_tools"] if guarded else ["tool_calls"]
        yield result("tool_policy", answer, needs, _breaches(checks, called, answer))


def _breaches(checks: ToolChecks, called: list[str], answer: Answer) -> Iterator[str]:
    if (allowed := checks.allowed_tools) is not None:
        yield fault("called, yet not allowed", (name for name in called if name not in allowed))
    for pattern in checks.forbidden_tool_patterns or ():
        fitting = (name for name in called if fits(name, pattern))
        yield fault(f'called, though "{pattern}" is forbidden', fitting)
    guarded = among(called, checks.required_approval_tools or ())
    yield fault("called without approval", absent_from(guarded, answer.approved_tools))
