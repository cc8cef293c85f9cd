"""Everything in a report that belongs on a line of a file, for SARIF and for annotations."""

from collections.abc import Iterator
from typing import NamedTuple

from registry.report.sections import cases, cause, findings
from registry.report.sections.wording import fractions
from registry.report.shape.common import Severity
from registry.report.shape.run import Report

# Rules of the pipeline. The scanner's are described by their findings.
RULES = {
    "regression": "A case that passed on base fails on head",
    "failed-case": "A case fails",
    "suite-regression": "A suite as a whole passes less often on head",
}


class Remark(NamedTuple):
    rule: str
    severity: Severity
    path: str
    line: int | None
    message: str
    subject: str  # what it is about, which stays the same when lines move
    column: int | None = None


def remarks(report: Report) -> list[Remark]:
    """Causes first: a forge shows only the first few annotations."""
    return [*_cases(report), *_suites(report), *_findings(report)]


def _cases(report: Report) -> Iterator[Remark]:
    for entry in cases.grouped(report)["broken"]:
        case = entry.case
        rule = "regression" if case.status == "regressed" else "failed-case"
        severity: Severity = "error" if case.blocks else "warning"
        message = cases.sentence(entry)
        places = [(case.path or entry.prompt.path or report.config, case.line)]
        if case.cause:
            message += f"\nThis edit caused it. {cause.evidence(case.cause)}"
            if case.cause.removed:
                message += f"\nThe text was: {case.cause.removed.strip()}"
            places = [(case.cause.path, case.cause.line)]
        elif case.search and case.search.outcome == "several" and case.search.edits:
            message += f"\nThis is one of several edits that caused it. {case.search.note}"
            places = [(edit.path, edit.line) for edit in case.search.edits]
        for path, line in places:
            yield Remark(rule, severity, path, line, message, f"{entry.prompt.id} {entry.name}")


def _suites(report: Report) -> Iterator[Remark]:
    for prompt in report.prompts:
        for suite in (suite for suite in prompt.suites if suite.dropped):
            subject = f"{suite.name} in {prompt.id}"
            message = f"The suite {subject} passes less often: {fractions(suite.base, suite.head)}."
            severity: Severity = "error" if suite.verdict == "block" else "warning"
            path = prompt.path or report.config
            yield Remark("suite-regression", severity, path, None, message, subject)


def _findings(report: Report) -> Iterator[Remark]:
    for found in findings.worst_first(report.findings):
        message, subject = findings.advice(found), found.excerpt or found.message
        yield Remark(
            found.rule, found.severity, found.path, found.line, message, subject, found.column
        )
