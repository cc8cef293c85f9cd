"""What a report says of the judges of a prompt's text."""

from registry.report.shape.common import Part


class JudgeFinding(Part):
    criterion: str
    severity: str
    evidence: str = ""
    line: int | None = None
    path: str | None = None


class Score(Part):
    score: int | None  # 1 (worst) to 5, or None with an error
    error: str | None = None
    findings: list[JudgeFinding] = []


class JudgeReport(Part):
    id: str
    base: Score | None = None
    head: Score
