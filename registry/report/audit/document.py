"""An audit's result as blocks, for the terminal and for Markdown."""

from collections.abc import Iterator

from registry.report.audit.results import AuditResult, TestResult
from registry.report.audit.suggestions import suggestion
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
from registry.wording import counted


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
