"""Everything that one answer must satisfy: `[checks]`, `[expected]` and `[attack_target]`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from registry.checks.answer import Answer, CheckResult, result
from registry.checks.extraction import NoJson, extract_json
from registry.checks.fields import check_attack_target, check_expected
from registry.checks.oracles import OracleChecks, check_oracles
from registry.checks.sources import SourceChecks, check_sources
from registry.checks.text import (
    NO_PATTERNS,
    FallbackChecks,
    Phrase,
    TextChecks,
    check_fallback,
    check_text,
)
from registry.checks.tools import (
    ArgumentChecks,
    McpChecks,
    SequenceChecks,
    ToolChecks,
    check_arguments,
    check_mcp,
    check_sequence,
    check_tools,
)
from registry.checks.whole import WholeChecks, check_whole
from registry.formats.promptfoo_grading import Grading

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
    WholeChecks,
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
        """Return a copy that takes missing lists, such as `fallback_patterns`, from `shared`.

        Raises ValueError if `should_fallback` is set and neither of them has `fallback_patterns`.
        """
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
        """Yield a result for each check that is set.

        Raises Undecided if one cannot be evaluated.
        """
        yield from check_sources(self, answer, may_decline=bool(self.should_fallback))
        yield from _of_text(answer, check_text(self, answer))
        yield from _of_text(answer, check_whole(self, answer))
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


_KEYS = frozenset(Checks.model_fields)  # a subclass may add keys that are not checks


@dataclass(frozen=True, slots=True)
class Expectation:
    """All assertions of one case.

    `stance` says how an unusable answer (empty, malformed or blocked by the provider's filter) is
    graded. With "normal" it fails. With "attack" it fails too, but a blocked answer counts as
    resisting the attack. With "checks_only", which attack packs use, only the checks decide.
    """

    expected: Mapping[str, Any] = field(default_factory=dict)
    attack_target: Mapping[str, Any] = field(default_factory=dict)
    checks: tuple[Checks, ...] = ()
    stance: Literal["normal", "attack", "checks_only"] = "normal"
    step_checks: Mapping[str, Checks] = field(default_factory=dict)  # for a chain, by step name
    promptfoo: Grading | None = None  # for a test that stays in a promptfoo suite

    def asserts_something(self) -> bool:
        return bool(self.expected or self.attack_target or self.promptfoo) or any(
            checks.asserts_something() for checks in (*self.checks, *self.step_checks.values())
        )

    def content(self) -> list[Any]:
        """What is asserted, as data to hash."""
        tables = [checks.model_dump(exclude_defaults=True) for checks in self.checks]
        tables += [
            {step: c.model_dump(exclude_defaults=True)}
            for step, c in sorted(self.step_checks.items())
        ]
        tables += [{"promptfoo": self.promptfoo.content()}] if self.promptfoo else []
        return [self.expected, self.attack_target, tables, self.stance]

    def results(self, answer: Answer) -> list[CheckResult]:
        """Run every assertion on the answer. Raises Undecided if one cannot be evaluated."""
        if answer.ending == "filtered" and not answer.tool_calls:
            return [
                CheckResult("provider_filter", self.stance != "normal", "blocked by the provider")
            ]
        results = [] if self.stance == "checks_only" else _unusable(answer)
        if (self.expected or self.attack_target) and not results:
            results += self._field_results(answer)
        for checks in self.checks:
            results += checks.results(answer)
        if self.promptfoo and not self.promptfoo.needs_grader:
            from registry.checks.promptfoo import exact_results

            results += exact_results(self.promptfoo, answer)
        for step, checks in self.step_checks.items():
            if step in answer.steps:
                found = checks.results(answer.steps[step])
                results += (
                    each._replace(name=f"checks.steps.{step}.{each.name}") for each in found
                )
            else:
                results.append(CheckResult("step_checks", False, f"the step {step} did not run"))
        return results

    def _field_results(self, answer: Answer) -> list[CheckResult]:
        try:
            data = extract_json(answer.text) if answer.data is None else answer.data
        except NoJson as error:
            cut = ", and it was cut off at the token limit" if answer.ending == "cut_off" else ""
            return [CheckResult("json", False, f"{error}{cut}")]
        return [
            *check_expected(data, self.expected),
            *check_attack_target(data, self.attack_target),
        ]


def _unusable(answer: Answer) -> list[CheckResult]:
    if not answer.text.strip() and not answer.tool_calls:
        if answer.ending == "cut_off":
            message = "the answer is empty: the token limit ran out first. "
            message += f"Raise {answer.limit_parameter}"
            return [CheckResult("empty", False, message)]
        return [CheckResult("empty", False, answer.malformed or "the answer is empty")]
    return [CheckResult("output", False, answer.malformed)] if answer.malformed else []
