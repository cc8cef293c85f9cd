"""Which lines cases test: the changed ones in `diff`, and the whole prompt in `cover`."""

import shlex
from collections.abc import Iterable, Sequence
from itertools import groupby

from registry.report.blocks import Block, Heading, Paragraph, Span, Table, Text, Verbatim, place
from registry.report.sections.wording import DisplayLimits, left_out
from registry.report.shape import (
    UNTESTED_LINE,
    Finding,
    LineReport,
    PromptReport,
    Report,
    Severity,
    SourceLine,
)
from registry.wording import listed, shortened

SUITE = "lines"  # what `registry accept --suite` calls them
NOT_USELESS = (
    "Untested does not mean useless. A model follows many rules unasked, and the next one may not."
)
_PREFER_TESTS_NO_LINE = "Only a check or a rubric can test a line. prefer judges the whole change."
_VERBS = {"added": "adds", "reworded": "rewords", "deleted": "deletes"}
_STATUSES = {
    "tested": Span("tested", "good"),
    "untested": Span("untested", "bad"),
    "unresolved": Span("unresolved", "strong"),
}
_MOST_IN_A_COMMENT, _LINE_LENGTH = 10, 100


def finding_of(line: LineReport, severity: Severity, fix: str | None = None) -> Finding:
    """An untested line for annotations, SARIF and JUnit. The other formats have this section."""
    return Finding(
        rule=UNTESTED_LINE,
        severity=severity,
        path=line.path,
        line=line.line,
        message=f"{_sentence(line)}.",
        excerpt=line.text,
        fix=fix,
    )


def _sentence(line: LineReport) -> str:
    lead = "No case tests" if line.status == "untested" else "It is not known whether a case tests"
    if line.change == "deleted":
        return f"{lead} the rule that this change deletes at line {line.line}"
    which = f", which this change {_VERBS[line.change]}" if line.change else ""
    return f"{lead} line {line.line}{which}"


def fraction(lines: Sequence[LineReport]) -> str:
    return f"{sum(line.status == 'tested' for line in lines):,}/{len(lines):,}" if lines else ""


def changed(report: Report, room: DisplayLimits) -> list[Block]:
    """In `diff`: the changed lines that are not known to be tested."""
    open_lines = [(p, line) for p in report.prompts for line in p.lines if line.status != "tested"]
    if report.command != "diff" or not open_lines:
        return []

    def describe(line: LineReport) -> Text:
        note = f" ({room.clip(line.note)})" if line.note else ""
        where = place(room.clip(line.path, 2), line.line)
        return (where, f" {_sentence(line)}{note}: ", Span(room.clip(line.text), "code"))

    # Prompts that share a file can each leave the same line untested.
    lines = list({(n.path, n.line, n.text, n.status): n for _, n in open_lines}.values())
    most = min(room.rows, _MOST_IN_A_COMMENT) if room.cases <= _MOST_IN_A_COMMENT else room.rows
    made = [*room.bullets(lines[:most], describe, "line"), *left_out(len(lines) - most, "line")]
    fixes = (f.fix for f in report.findings if f.rule == UNTESTED_LINE and f.severity == "error")
    advice = [Paragraph(room.clip(fix)) for fix in list(dict.fromkeys(fixes))[: room.cases] if fix]
    kept = [p for p, line in open_lines if line.change != "deleted"]
    if any(prompt.preference for prompt, _ in open_lines):
        advice.append(Paragraph(Span(_PREFER_TESTS_NO_LINE, "muted")))
    known = any(line.status == "untested" for line in lines)
    title = f"Changed lines that {'no case tests' if known else 'may be untested'}"
    return [Heading(title), *made, *advice, *_generate(report, kept)]


def _generate(report: Report, prompts: Iterable[PromptReport]) -> list[Block]:
    config = ["--config", report.config] if report.config != "registry.toml" else []
    names = (f"{p.id}@{p.head_version}" if p.head_version else p.id for p in prompts)
    commands = [shlex.join(["registry", "generate", n, *config]) for n in dict.fromkeys(names)]
    return [Verbatim("\n".join(commands[:3]), "To draft cases", "sh")] if commands else []


def covered(report: Report, prompt: PromptReport, room: DisplayLimits) -> list[Block]:
    """In `cover`: every line, file by file."""
    if report.command != "cover":
        return []
    made: list[Block] = []
    shown = prompt.lines[: 10 * room.rows]
    for path, lines in groupby(shown, key=lambda line: line.path):
        rows = [_row(line, room) for line in lines]
        made += [Paragraph(place(room.clip(path, 2))), Table(("Line", "Status", "Text"), rows)]
    return [*made, *left_out(len(prompt.lines) - len(shown), "line")]


def _row(line: LineReport, room: DisplayLimits) -> list[Text]:
    text = Span(shortened(" ".join(line.text.split()), _LINE_LENGTH), "code")
    more = (" ", Span(f"({room.clip(said)})", "muted")) if (said := remark(line)) else ()
    return [str(line.line), _STATUSES[line.status], (text, *more)]


def listings(report: Report, prompt: PromptReport) -> list[tuple[str, list[SourceLine]]]:
    """In `cover`: each file's text in order, the lines that have no status included."""
    files: dict[str, list[SourceLine]] = {}
    for line in (*prompt.lines, *prompt.other_lines) if report.command == "cover" else ():
        files.setdefault(line.path, []).append(line)
    return [(path, sorted(lines, key=lambda line: line.line)) for path, lines in files.items()]


def remark(line: LineReport) -> str:
    return "; ".join(filter(None, (f"by {listed(line.cases)}" if line.cases else "", line.note)))


def advice(report: Report) -> list[Block]:
    """In `cover`: what to do about untested lines."""
    gaps = [p for p in report.prompts if any(line.status == "untested" for line in p.lines)]
    if report.command != "cover" or not gaps:
        return []
    return [Paragraph(NOT_USELESS), *_generate(report, gaps)]
