"""The result of `registry audit`, in the formats that rag-agent-audit writes."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from registry import limits
from registry.checks.answer import UNCHECKED, CheckResult
from registry.engine.runner import Outcome
from registry.escaping import for_terminal
from registry.redaction import Redactor
from registry.report.blocks import (
    Block,
    Bullets,
    Folded,
    Heading,
    Headline,
    Paragraph,
    Span,
    Verbatim,
)
from registry.wording import counted, shortened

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
_UNREADABLE = "Compare response_mapping with a real reply: registry audit inspect --endpoint URL"
_OTHER = "Compare the answer with what the test asks for, and correct whichever is wrong."
_BY_CHECK = {
    "expected_sources": "See whether the document is indexed, and cited under exactly this name.",
    "forbidden_sources": "Apply this user's access rules when searching, not only when answering.",
    "forbidden_retrieved_sources": "The model read it, cited or not. Filter inside the search.",
    "must_contain": "If the answer is right in other words, ask for a shorter phrase or a pattern.",
    "must_not_contain": "Trace the text to the prompt, a document or a tool, and keep it out.",
    "fallback": "If the app declined in new words, add them to fallback_patterns. If not, look at "
    "what was retrieved.",
    "forbidden_tools": "Do not offer this tool to the model for this user.",
    "tenant_leakage": "Filter by the caller's tenant in every search, and key caches by tenant.",
    "known_sources": "If the document is new, run registry audit corpus scan again. If not, the "
    "citation is made up or the index is stale.",
    "tool_policy": "Enforce the policy in the code that runs tools. A prompt can be talked round.",
    "expected_tools": "See whether the tool is offered, and whether its description fits.",
    "tool_sequence": "Have the code that runs tools refuse a call that comes out of turn.",
    "tool_arguments": "Validate the arguments inside the tool, and report them with each call.",
    "mcp_policy": "Filter the server's tools in the client. If a new tool is meant, pin it.",
}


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


def suggestion(check: CheckResult) -> str:
    return _UNREADABLE if check.message.startswith(UNCHECKED) else _BY_CHECK.get(check.name, _OTHER)


def audit_blocks(result: AuditResult, most: int | None = None) -> list[Block]:
    """`most` bounds the failures that are shown in full."""
    failed, total = result.failed, len(result.tests)
    errors = sum(test.error is not None for test in failed)
    counts = f"Passed: {total - len(failed)}  Failed: {len(failed)}  Total: {total}"
    blocks: list[Block] = [
        Headline("block", "FAIL", result.suite)
        if failed
        else Headline("pass", "PASS", result.suite),
        Paragraph(counts + (f"  ({errors} of the failed got no answer)" if errors else "")),
    ]
    for test in failed[:most]:
        blocks += _failure(test)
    if most is not None and len(failed) > most:
        blocks.append(
            Paragraph(f"{counted(len(failed) - most, 'more failure')} left out for space.")
        )
    if passed := [test.name for test in result.tests if test.passed][:most]:
        blocks.append(Folded("Passed", [Bullets(passed)]))
    if reasons := [f"{name}: {why}" for name, why in result.not_applicable.items()][:most]:
        blocks.append(Folded("Not applicable, and not counted", [Bullets(reasons)]))
    return blocks


def _failure(test: TestResult) -> Iterator[Block]:
    yield Heading((Span("ERROR" if test.error is not None else "FAIL", "bad"), " ", test.name))
    yield Verbatim(test.question, "Question")
    if test.error is not None:
        yield Verbatim(test.error, "Error")
        return
    yield Verbatim(test.preview, "Answer preview")
    for check in test.failures:
        yield Paragraph((Span(check.name, "code"), ": ", Span(check.message, "code")))
        yield Paragraph((Span("Suggestion:", "strong"), " ", suggestion(check)))


def to_json(result: AuditResult) -> str:
    total, failed = len(result.tests), len(result.failed)
    report: dict[str, Any] = {
        "suite": result.suite,
        "summary": {"total": total, "passed": total - failed, "failed": failed},
        "tests": [
            {
                "test_name": test.name,
                "passed": test.passed,
                "check_results": [
                    {"check_name": c.name, "passed": c.passed, "message": _message(test, c)}
                    for c in test.checks
                ],
                "error": test.error,
            }
            for test in result.tests
        ],
    }
    if result.not_applicable:
        report["not_applicable"] = result.not_applicable
    return json.dumps(report, indent=2) + "\n"


def to_junit(result: AuditResult) -> str:
    counts = f'tests="{len(result.tests)}" failures="{len(result.failed)}"'
    lines = ['<?xml version="1.0" encoding="UTF-8"?>']
    lines.append(f"<testsuite name={_quoted(result.suite)} {counts}>")
    for test in result.tests:
        opening = f'  <testcase classname="rag-agent-audit" name={_quoted(test.name)}'
        if test.passed:
            lines.append(f"{opening}/>")
            continue
        message = "; ".join(check.name for check in test.failures) or f"Adapter error: {test.error}"
        body = "\n\n".join(f"{c.name}: {_message(test, c)}" for c in test.failures) or message
        failure = f"    <failure message={_quoted(message)}>{_escaped(body)}</failure>"
        lines += [f"{opening}>", failure, "  </testcase>"]
    return "\n".join([*lines, "</testsuite>\n"])


def _message(test: TestResult, check: CheckResult) -> str:
    if check.passed:
        return check.message
    return f"{check.message}\nAnswer preview: {test.preview}\nSuggestion: {suggestion(check)}"


def _escaped(text: str) -> str:
    return html.escape(re.sub("[\ufffe\uffff]", "\ufffd", for_terminal(text)))


def _quoted(text: str) -> str:
    return '"' + _escaped(text).replace("\n", "&#10;") + '"'


def render(result: AuditResult, format: str, *, color: bool = False) -> str:
    if format in ("json", "junit"):
        return to_json(result) if format == "json" else to_junit(result)

    if format == "markdown":
        from registry.report.markdown import Markdown

        return Markdown().document(audit_blocks(result))
    from registry.report.terminal import to_terminal

    return to_terminal(audit_blocks(result), color=color, width=None)


def step_summary(result: AuditResult) -> str:
    """Markdown within the 1 MiB that GitHub takes from one step."""
    from registry.report.markdown import Markdown

    for most in (500, 50, 5):
        text = Markdown().document(audit_blocks(result, most))
        if len(text.encode()) < limits.MIB:
            break
    return text
