"""The report as JUnit XML. It holds a failure or an error whenever the command's status is not 0.

A case that neither passes nor holds the change back, such as a known failure, is "skipped".
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from registry.escaping import for_terminal
from registry.report.sections import cases, cause, findings
from registry.report.sections.cases import Entry
from registry.report.sections.wording import fractions, versions
from registry.report.shape import PromptReport, Report, SuiteReport

Outcome = Literal["failure", "error", "skipped"]
_NOT_IN_XML = str.maketrans({"\ufffe": "\\ufffe", "\uffff": "\\uffff"})


class _Test(NamedTuple):
    name: str
    outcome: Outcome | None = None
    message: str = ""
    body: str = ""
    path: str | None = None


def to_junit(report: Report) -> str:
    uses = Counter(prompt.id for prompt in report.prompts)
    suites = [
        (f"{_prompt_name(prompt, uses[prompt.id])}/{suite.name}", list(_cases(prompt, suite)))
        for prompt in report.prompts
        for suite in prompt.suites
    ]
    run = list(_findings_and_skips(report))
    tests = [*run, *(test for _, suite in suites for test in suite)]
    unexplained = list(_unexplained(report, {test.outcome for test in tests}))
    if run or unexplained:
        suites.append(("registry", run + unexplained))
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f"<testsuites name={_quoted(f'registry {report.command}')} {_counts(tests + unexplained)}>",
    ]
    for name, suite in suites:
        quoted = _quoted(name)
        lines.append(f"  <testsuite name={quoted} {_counts(suite)}>")
        lines += [_element(quoted, test) for test in suite]
        lines.append("  </testsuite>")
    return "\n".join([*lines, "</testsuites>\n"])


def _prompt_name(prompt: PromptReport, comparisons: int) -> str:
    """Without a version where it can be, so that a CI keeps a test's history across versions."""
    return f"{prompt.id}@{versions(prompt)}" if comparisons > 1 else prompt.id


def _cases(prompt: PromptReport, suite: SuiteReport) -> Iterator[_Test]:
    for case in suite.cases:
        if case.status in ("passing", "fixed") and not case.blocks:
            yield _Test(case.id, path=case.path)
            continue
        entry = Entry(prompt, suite, case)
        excused: Outcome = "error" if case.status == "error" else "skipped"
        outcome = "failure" if case.blocks else excused
        yield _Test(case.id, outcome, cases.sentence(entry), _evidence(entry), case.path)
    if suite.dropped:
        message = f"The suite passes less often: {fractions(suite.base, suite.head)}."
        yield _Test("(whole suite)", "failure" if suite.verdict == "block" else "skipped", message)


def _evidence(entry: Entry) -> str:
    case = entry.case
    lines = [f"Input: {case.input}"] if case.input else []
    for side in ("base", "head"):
        if sample := cases.shown_sample(case, side):
            lines.append(f"{side.capitalize()}: {sample.answer or sample.error or ''}")
    if found := case.cause:
        lines += [f"Cause: {found.path}:{found.line}. {cause.evidence(found)}"]
        lines += [cause.edit_lines(found)]
    elif case.search:
        lines.append(f"Cause: {case.search.note}")
    return "\n".join(lines + ([f"Reproduce: {case.reproduce}"] if case.reproduce else []))


def _findings_and_skips(report: Report) -> Iterator[_Test]:
    for found in report.findings:
        serious: Outcome = "error" if report.verdict == "error" else "failure"
        name = f"{found.rule} {found.path}" + (f":{found.line}" if found.line else "")
        outcome = serious if found.severity == "error" else "skipped"
        yield _Test(name, outcome, findings.advice(found), found.excerpt or "", found.path)
    for skipped in report.skipped:
        yield _Test(f"stage {skipped.stage}", "skipped", f"Did not run: {skipped.reason}")


def _unexplained(report: Report, outcomes: set[Outcome | None]) -> Iterator[_Test]:
    """The verdict itself, when its ground is no single case: a judge, a budget, a missing key."""
    wanted: Outcome = "error" if report.verdict == "error" else "failure"
    if (report.exit_status or report.verdict in ("block", "error")) and wanted not in outcomes:
        reasons = "\n".join(reason.text for reason in report.reasons)
        yield _Test("verdict", wanted, f"{report.verdict}: {report.headline}", reasons)


def _counts(tests: list[_Test]) -> str:
    outcomes = [test.outcome for test in tests]
    return (
        f'tests="{len(tests)}" failures="{outcomes.count("failure")}" '
        f'errors="{outcomes.count("error")}" skipped="{outcomes.count("skipped")}"'
    )


def _element(classname: str, test: _Test) -> str:
    file = f" file={_quoted(test.path)}" if test.path else ""
    opening = f"    <testcase classname={classname} name={_quoted(test.name)}{file}"
    if test.outcome is None:
        return f"{opening}/>"
    body = escape(_legal(f"{test.message}\n{test.body}".strip()))
    result = f"<{test.outcome} message={_quoted(test.message)}>{body}</{test.outcome}>"
    return f"{opening}>\n      {result}\n    </testcase>"


def _quoted(text: str) -> str:
    return quoteattr(_legal(text))


def _legal(text: str) -> str:
    return for_terminal(text).translate(_NOT_IN_XML)
