"""The report as JUnit XML. It holds a failure or an error whenever the command's status is not 0.

A case that neither passes nor holds the change back, such as a known failure, is "skipped".
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from registry.escaping import for_terminal
from registry.report.sections import cases, cause, drafted, findings, growth, preference
from registry.report.sections.cases import Entry
from registry.report.sections.wording import fractions, versions
from registry.report.shape import PromptReport, Report, SuiteReport

Outcome = Literal["failure", "error", "skipped"]
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_NOT_IN_XML = str.maketrans({"\ufffe": "\\ufffe", "\uffff": "\\uffff"})


class TestCase(NamedTuple):
    name: str
    outcome: Outcome | None = None
    message: str = ""
    body: str = ""
    path: str | None = None


class Style(NamedTuple):
    """How the XML is spelled. `registry audit` indents and escapes it differently."""

    indent: str
    quoted: Callable[[str], str]  # an attribute's value
    escaped: Callable[[str], str]  # an element's text


def to_junit(report: Report) -> str:
    uses = Counter(prompt.id for prompt in report.prompts)
    suites = [
        (f"{_prompt_name(prompt, uses[prompt.id])}/{suite.name}", list(_cases(prompt, suite)))
        for prompt in report.prompts
        for suite in prompt.suites
    ]
    suites += [
        (f"{_prompt_name(prompt, uses[prompt.id])}/whole", tests)
        for prompt in report.prompts
        if (tests := list(_whole_prompt(prompt)))
    ]
    run = list(_findings_and_skips(report))
    tests = [*run, *(test for _, suite in suites for test in suite)]
    unexplained = list(_unexplained(report, {test.outcome for test in tests}))
    if run or unexplained:
        suites.append(("registry", run + unexplained))
    title = _quoted(f"registry {report.command}")
    lines = [DECLARATION, f"<testsuites name={title} {_counts(tests + unexplained)}>"]
    style = Style("  ", _quoted, lambda text: escape(_legal(text)))
    for name, suite in suites:
        full = [test._replace(body=f"{test.message}\n{test.body}".strip()) for test in suite]
        lines += suite_lines(name, _counts(suite), name, full, style)
    return "\n".join([*lines, "</testsuites>\n"])


def suite_lines(
    name: str, counts: str, classname: str, tests: list[TestCase], style: Style
) -> Iterator[str]:
    """One <testsuite> element."""
    indent, quoted, escaped = style
    yield f"{indent}<testsuite name={quoted(name)} {counts}>"
    start = f"{indent}  <testcase classname={quoted(classname)}"
    for test in tests:
        file = f" file={quoted(test.path)}" if test.path else ""
        yield f"{start} name={quoted(test.name)}{file}{'>' if test.outcome else '/>'}"
        if tag := test.outcome:
            yield f"{indent}    <{tag} message={quoted(test.message)}>{escaped(test.body)}</{tag}>"
            yield f"{indent}  </testcase>"
    yield f"{indent}</testsuite>"


def _prompt_name(prompt: PromptReport, comparisons: int) -> str:
    """Without a version where it can be, so that a CI keeps a test's history across versions."""
    return f"{prompt.id}@{versions(prompt)}" if comparisons > 1 else prompt.id


def _cases(prompt: PromptReport, suite: SuiteReport) -> Iterator[TestCase]:
    for case in suite.cases:
        if suite.is_drafted:  # neither a pass nor a failure
            entry = Entry(prompt, suite, case)
            yield TestCase(case.id, "skipped", drafted.sentence(entry), _evidence(entry), case.path)
            continue
        if case.status in ("passing", "fixed", "improved") and not case.blocks:
            yield TestCase(case.id, path=case.path)
            continue
        entry = Entry(prompt, suite, case)
        excused: Outcome = "error" if case.status == "error" else "skipped"
        outcome = "failure" if case.blocks else excused
        yield TestCase(case.id, outcome, cases.sentence(entry), _evidence(entry), case.path)
    if suite.dropped:
        message = f"The suite passes less often: {fractions(suite.base, suite.head)}."
        yield TestCase(
            "(whole suite)", "failure" if suite.verdict == "block" else "skipped", message
        )


def _whole_prompt(prompt: PromptReport) -> Iterator[TestCase]:
    if found := prompt.preference:
        outcome: Outcome | None = None if found.not_worse and not found.errors else "skipped"
        outcome = "failure" if found.blocks else outcome
        edit = found.cause
        body = f"Cause: {edit.path}:{edit.line}\n{cause.edit_lines(edit)}" if edit else ""
        yield TestCase("prefer", outcome, preference.sentence(prompt, found), body)
    for grown in prompt.growth:
        message = growth.sentence(prompt.id, grown)
        yield TestCase(
            f"growth in {grown.measure}", "failure" if grown.blocks else "skipped", message
        )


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


def _findings_and_skips(report: Report) -> Iterator[TestCase]:
    for found in report.findings:
        serious: Outcome = "error" if report.verdict == "error" else "failure"
        name = f"{found.rule} {found.path}" + (f":{found.line}" if found.line else "")
        outcome = serious if found.severity == "error" else "skipped"
        yield TestCase(name, outcome, findings.advice(found), found.excerpt or "", found.path)
    for skipped in report.skipped:
        yield TestCase(f"stage {skipped.stage}", "skipped", f"Did not run: {skipped.reason}")


def _unexplained(report: Report, outcomes: set[Outcome | None]) -> Iterator[TestCase]:
    """The verdict itself, when its ground is no single case: a judge, a budget, a missing key."""
    wanted: Outcome = "error" if report.verdict == "error" else "failure"
    if (report.exit_status or report.verdict in ("block", "error")) and wanted not in outcomes:
        reasons = "\n".join(reason.text for reason in report.reasons)
        yield TestCase("verdict", wanted, f"{report.verdict}: {report.headline}", reasons)


def _counts(tests: list[TestCase]) -> str:
    outcomes = [test.outcome for test in tests]
    return (
        f'tests="{len(tests)}" failures="{outcomes.count("failure")}" '
        f'errors="{outcomes.count("error")}" skipped="{outcomes.count("skipped")}"'
    )


def _quoted(text: str) -> str:
    return quoteattr(_legal(text))


def _legal(text: str) -> str:
    return for_terminal(text).translate(_NOT_IN_XML)
