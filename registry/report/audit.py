"""The report of `registry audit`, in the formats that rag-agent-audit writes."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from registry import limits
from registry.checks.answer import UNCHECKED, CheckResult
from registry.escaping import for_terminal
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
from registry.report.rendering import render_blocks
from registry.report.shape import AuditedCase, Report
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
LONGEST = 2000
_PREVIEW = 300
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


class AuditView(NamedTuple):
    """The one suite in the report of `registry audit`."""

    name: str
    tests: list[AuditedCase]
    failed: list[AuditedCase]  # includes the tests that got no answer
    not_applicable: dict[str, str | None]  # the reason, by name

    @classmethod
    def of(cls, report: Report) -> Self:
        (suite,) = report.prompts[0].suites
        tests = [case for case in suite.cases if isinstance(case, AuditedCase)]
        failed = [test for test in tests if test.status != "passing"]
        left_out = {case.id: case.note for case in suite.cases if case.status == "not_applicable"}
        return cls(suite.name, tests, failed, left_out)


def check_results(test: AuditedCase, *, unset: bool = False) -> list[CheckResult]:
    """One result for each name, as a test and its suite may both set a check.

    With `unset`, the usual checks that neither sets are listed too, as passed.
    """
    merged = dict(_UNSET) if test.status != "error" else {}
    for check in test.checks:
        name, earlier = check.id, merged.get(check.id)
        if earlier is None or earlier.passed:
            merged[name] = CheckResult(
                name, check.passed, "Passed." if check.passed else check.message
            )
        elif not check.passed and check.message != earlier.message:
            merged[name] = CheckResult(name, False, f"{earlier.message}; {check.message}")
    return [check for check in merged.values() if unset or check is not _UNSET.get(check.name)]


def failures(test: AuditedCase) -> list[CheckResult]:
    return [check for check in check_results(test) if not check.passed]


def _preview(test: AuditedCase) -> str:
    words = shortened(test.samples[0].answer, LONGEST).split()
    return shortened(" ".join(words), _PREVIEW) or "(empty)"


def _suggestion(check: CheckResult) -> str:
    return _UNREADABLE if check.message.startswith(UNCHECKED) else _BY_CHECK.get(check.name, _OTHER)


def _blocks(suite: AuditView, most: int | None = None) -> list[Block]:
    """`most` limits how many tests of each kind are shown."""
    failed, total = suite.failed, len(suite.tests)
    errors = sum(test.status == "error" for test in failed)
    counts = f"Passed: {total - len(failed)}  Failed: {len(failed)}  Total: {total}"
    blocks: list[Block] = [
        Headline("block", "FAIL", suite.name) if failed else Headline("pass", "PASS", suite.name),
        Paragraph(counts + (f"  ({errors} of the failed got no answer)" if errors else "")),
    ]
    for test in failed[:most]:
        blocks += _failure(test)
    if most is not None and len(failed) > most:
        blocks.append(
            Paragraph(f"{counted(len(failed) - most, 'more failure')} left out for space.")
        )
    if passed := [test.id for test in suite.tests if test.status == "passing"][:most]:
        blocks.append(Folded("Passed", [Bullets(passed)]))
    if reasons := [f"{name}: {why}" for name, why in suite.not_applicable.items()][:most]:
        blocks.append(Folded("Not applicable, and not counted", [Bullets(reasons)]))
    return blocks


def _failure(test: AuditedCase) -> Iterator[Block]:
    error = test.samples[0].error
    yield Heading((Span("FAIL" if error is None else "ERROR", "bad"), " ", test.id))
    yield Verbatim(test.input or "", "Question")
    yield Verbatim(_preview(test), "Answer preview") if error is None else Verbatim(error, "Error")
    for check in failures(test):
        yield Paragraph((Span(check.name, "code"), ": ", Span(check.message, "code")))
        yield Paragraph((Span("Suggestion:", "strong"), " ", _suggestion(check)))


def _json(suite: AuditView) -> str:
    total, failed = len(suite.tests), len(suite.failed)
    written: dict[str, Any] = {
        "suite": suite.name,
        "summary": {"total": total, "passed": total - failed, "failed": failed},
        "tests": [
            {
                "test_name": test.id,
                "passed": test.status == "passing",
                "check_results": [
                    {"check_name": c.name, "passed": c.passed, "message": _message(test, c)}
                    for c in check_results(test, unset=True)
                ],
                "error": test.samples[0].error,
            }
            for test in suite.tests
        ],
    }
    if suite.not_applicable:
        written["not_applicable"] = suite.not_applicable
    return json.dumps(written, indent=2) + "\n"


def _junit(suite: AuditView) -> str:
    from registry.report.junit import DECLARATION, Style, TestCase, suite_lines

    tests = []
    for test in suite.tests:
        failed = failures(test)
        message = "; ".join(c.name for c in failed) or f"Adapter error: {test.samples[0].error}"
        body = "\n\n".join(f"{c.name}: {_message(test, c)}" for c in failed) or message
        tests.append(
            TestCase(test.id, None if test.status == "passing" else "failure", message, body)
        )
    counts = f'tests="{len(tests)}" failures="{len(suite.failed)}"'
    lines = suite_lines(suite.name, counts, "rag-agent-audit", tests, Style("", _quoted, _escaped))
    return "\n".join([DECLARATION, *lines, ""])


def _message(test: AuditedCase, check: CheckResult) -> str:
    if check.passed:
        return check.message
    return f"{check.message}\nAnswer preview: {_preview(test)}\nSuggestion: {_suggestion(check)}"


def _escaped(text: str) -> str:
    return html.escape(re.sub("[\ufffe\uffff]", "\ufffd", for_terminal(text)))


def _quoted(text: str) -> str:
    return '"' + _escaped(text).replace("\n", "&#10;") + '"'


def render(report: Report, format: str, *, color: bool = False) -> str:
    suite = AuditView.of(report)
    if format in ("json", "junit"):
        return _json(suite) if format == "json" else _junit(suite)
    return render_blocks(_blocks(suite), format, color=color)


def step_summary(report: Report) -> str:
    """Markdown that fits the 1 MiB that GitHub accepts from one step."""
    for most in (500, 50, 5):
        text = render_blocks(_blocks(AuditView.of(report), most), "markdown")
        if len(text.encode()) < limits.MIB:
            break
    return text
