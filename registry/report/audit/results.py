"""What an audit found. Every text is masked first and shortened afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from registry.checks.answer import CheckResult
from registry.redaction import Redactor
from registry.trials.runner import Outcome
from registry.wording import shortened

# Reported for every test, in this order. Any other check follows where it is set.
USUAL_CHECKS = (
    "expected_sources",
    "forbidden_sources",
    "forbidden_retrieved_sources",
    "must_contain",
    "must_not_contain",
    "fallback",
    "forbidden_tools",
    "tenant_leakage",
    "known_sources",
    "tool_policy",
)
_UNSET = {name: CheckResult(name, True, "Not set.") for name in USUAL_CHECKS}
_LONGEST = 2000
_PREVIEW = 300
_MOST_NAMES = 200


@dataclass(frozen=True, slots=True)
class TestResult:
    name: str
    question: str
    checks: Sequence[CheckResult] = ()
    error: str | None = None
    answer: str = ""
    evidence: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by a trace's field names
    ended: float = 0.0  # seconds since the epoch
    seconds: float = 0.0

    @classmethod
    def of(
        cls, name: str, question: str, outcome: Outcome, redactor: Redactor, ended: float = 0.0
    ) -> "TestResult":
        def safe(text: str) -> str:
            # A lone surrogate cannot be written as UTF-8.
            return shortened(redactor.text(text), _LONGEST).encode(errors="replace").decode()

        answer = outcome.answer
        if answer is None or outcome.error is not None:
            return cls(name, safe(question), error=safe(outcome.error or ""), ended=ended)
        checks = dict(_UNSET)
        for check, passed, message in outcome.results:
            earlier = checks.get(check)  # the test's own table, then the suite's
            if earlier is None or earlier.passed:
                checks[check] = CheckResult(check, passed, "Passed." if passed else safe(message))
            elif not passed and (said := safe(message)) != earlier.message:
                checks[check] = CheckResult(check, False, f"{earlier.message}; {said}")
        lists = {
            "citations": answer.citations,
            "retrieved_sources": answer.retrieved,
            "tool_calls": [call.name for call in answer.tool_calls],
            "approved_tools": answer.approved_tools,
        }
        evidence = {key: list(map(safe, names[:_MOST_NAMES])) for key, names in lists.items()}
        shown = list(checks.values())
        return cls(
            name, safe(question), shown, None, safe(answer.text), evidence, ended, answer.seconds
        )

    @property
    def checked(self) -> list[CheckResult]:
        return [check for check in self.checks if check is not _UNSET.get(check.name)]

    @property
    def failures(self) -> list[CheckResult]:
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return self.error is None and not self.failures

    @property
    def preview(self) -> str:
        return shortened(" ".join(self.answer.split()), _PREVIEW) or "(empty)"


@dataclass(frozen=True)
class AuditResult:
    suite: str
    tests: Sequence[TestResult]
    not_applicable: Mapping[str, str] = field(default_factory=dict)  # the reason, by name

    @property
    def failed(self) -> list[TestResult]:
        """With those that got no answer."""
        return [test for test in self.tests if not test.passed]
