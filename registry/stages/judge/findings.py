"""The summary across judges: new findings, merged where they share a line, worst first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from registry.catalog.judged import JudgedText
from registry.checks.reviews import SEVERITIES
from registry.report.shape.common import Finding, Severity
from registry.report.shape.judges import JudgeFinding, JudgeReport
from registry.wording import shortened

_LEVELS: tuple[Severity, ...] = ("error", "warning", "note")
_LONGEST_EXCERPT = 200


class _Flag(NamedTuple):
    judge: JudgeReport
    found: JudgeFinding
    level: Severity

    @property
    def rank(self) -> tuple[int, int, int]:
        severity = SEVERITIES.index(self.found.severity)
        return _LEVELS.index(self.level), -severity, self.judge.head.score or 0


def merged_findings(
    judges: Sequence[JudgeReport], before: JudgedText | None, blocking: Sequence[str], home: str
) -> list[Finding]:
    """`home` is the file for a missing safeguard, which has no line."""
    flags = [flag for judge in judges for flag in _flags(judge, before, judge.id in blocking)]
    places: dict[object, list[_Flag]] = {}
    for position, flag in enumerate(sorted(flags, key=lambda flag: flag.rank)):
        found = flag.found
        places.setdefault((found.path, found.line) if found.line else position, []).append(flag)
    return [_finding(together, home) for together in places.values()]


def _flags(judge: JudgeReport, before: JudgedText | None, blocks: bool) -> Iterator[_Flag]:
    if judge.drop == "unconfirmed":
        return
    known = judge.base.findings if judge.base else []
    earlier = {found.criterion.casefold(): SEVERITIES.index(found.severity) for found in known}
    for found in judge.head.findings:
        severity = SEVERITIES.index(found.severity)
        new_text = before is None or bool(found.evidence and not before.locate(found.evidence))
        worse = bool(known) and severity > earlier.get(found.criterion.casefold(), 0)
        if severity and (new_text or worse):
            # A changed opinion of unchanged words, with no drop behind it, may well be noise.
            shown = judge.drop == "confirmed" or (new_text and found.severity == "major")
            yield _Flag(judge, found, ("error" if blocks else "warning") if shown else "note")


def _finding(flags: Sequence[_Flag], home: str) -> Finding:
    worst = flags[0]
    sentences = []
    for judge, found, _ in flags:
        source = "" if judge is worst.judge else f", {judge.id}"
        reason = f": {found.explanation.rstrip('.')}" if found.explanation else ""
        sentences.append(f"{found.criterion} ({found.severity}{source}){reason}.")
    advice = next(filter(None, (flag.found.recommendation for flag in flags)), None)
    return Finding(
        rule=f"judge/{worst.judge.id}",
        severity=worst.level,
        path=worst.found.path or home,
        line=worst.found.line,
        message=" ".join(sentences),
        excerpt=shortened(" ".join(worst.found.evidence.split()), _LONGEST_EXCERPT) or None,
        fix=advice and f"Suggested: {advice}",
    )
