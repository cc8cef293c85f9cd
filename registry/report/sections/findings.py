"""Findings on lines of files: the scanner's, and the pipeline's own."""

from collections.abc import Sequence

from registry.report.blocks import Block, Heading, Span, Text, place
from registry.report.sections.wording import DisplayLimits
from registry.report.shape import UNTESTED_LINE, Finding

_WORST_FIRST = ("error", "warning", "note")


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.severity))


def advice(finding: Finding) -> str:
    """What is wrong and how to mend it, as sentences."""
    sentences = [finding.message]
    if finding.commit:
        sentences.append(f"It is in commit {finding.commit[:7]}")
    if finding.fix and finding.fix not in finding.message:
        sentences.append(finding.fix)
    closed = [text if text.endswith((".", "?", "!")) else f"{text}." for text in sentences[:-1]]
    return " ".join([*closed, sentences[-1]])


def blocks(title: str, findings: Sequence[Finding], room: DisplayLimits) -> list[Block]:
    def describe(finding: Finding) -> Text:
        severity = Span(finding.severity, "bad" if finding.severity == "error" else "strong")
        excerpt = (" ", Span(room.clip(finding.excerpt), "code")) if finding.excerpt else ()
        where = place(room.clip(finding.path, 2), finding.line)
        rule = Span(room.clip(finding.rule), "code")
        return (where, " ", severity, " ", rule, f": {room.clip(advice(finding))}", *excerpt)

    findings = [finding for finding in findings if finding.rule != UNTESTED_LINE]  # shown apart
    if not findings:
        return []
    return [Heading(title), *room.bullets(worst_first(findings), describe, "finding")]
