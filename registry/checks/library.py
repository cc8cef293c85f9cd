"""Every check that a `[checks]` table can name."""

from collections.abc import Iterator
from typing import Self

from registry.checks.answer import Answer, CheckResult
from registry.checks.arguments import ArgumentChecks, check_arguments
from registry.checks.evidence import result
from registry.checks.fallback import NO_PATTERNS, FallbackChecks, check_fallback
from registry.checks.mcp import McpChecks, check_mcp
from registry.checks.oracles import OracleChecks, check_oracles
from registry.checks.sequences import SequenceChecks, check_sequence
from registry.checks.sources import SourceChecks, check_sources
from registry.checks.text import Phrase, TextChecks, check_text
from registry.checks.tools import ToolChecks, check_tools

# For these, an empty value still asserts something: "no tool", "no fallback".
_EMPTY_ASSERTS = frozenset(
    ("allowed_tools", "allowed_mcp_tools", "mcp_tools", "max_tool_calls", "known_sources")
) | {"should_fallback"}


class Checks(
    OracleChecks,
    McpChecks,
    ArgumentChecks,
    SequenceChecks,
    ToolChecks,
    FallbackChecks,
    SourceChecks,
    TextChecks,
):
    rubric: Phrase | None = None  # needs a model, so a grader applies it

    def asserts_something(self) -> bool:
        values = ((name, getattr(self, name)) for name in self.model_fields_set & _KEYS)
        return any(
            value is not None if name in _EMPTY_ASSERTS else value and name != "fallback_patterns"
            for name, value in values
        )

    def completed(self, shared: "Checks | None") -> Self:
        """With the lists that it refers to and `shared` states. Raises ValueError if none does."""
        wanted = {
            "fallback_patterns": self.should_fallback is not None,
            "known_sources": self.require_known_sources,
            "mcp_tools": self.allowed_mcp_tools is not None
            or bool(self.forbidden_mcp_tools or self.required_approval_mcp_tools),
        }
        borrowed = {
            name: getattr(shared, name)
            for name, needed in wanted.items()
            if needed and shared and getattr(self, name) is None
        }
        whole = self.model_copy(update=borrowed) if borrowed else self
        if whole.should_fallback is not None and not whole.fallback_patterns:
            raise ValueError(NO_PATTERNS)
        return whole

    def results(self, answer: Answer) -> Iterator[CheckResult]:
        """One for each check that is set. Raises Undecided."""
        yield from check_sources(self, answer, may_decline=bool(self.should_fallback))
        yield from _of_text(answer, check_text(self, answer))
        yield from _of_text(answer, check_fallback(self, answer))
        yield from check_tools(self, answer)
        yield from check_sequence(self, answer)
        yield from check_arguments(self, answer)
        yield from check_mcp(self, answer)
        yield from check_oracles(self, answer)


def _of_text(answer: Answer, results: Iterator[CheckResult]) -> Iterator[CheckResult]:
    if "text" not in answer.unavailable:
        return results
    return (result(found.name, answer, ["text"], []) for found in results)


_KEYS = frozenset(Checks.model_fields)  # a subclass may add keys that are no checks
