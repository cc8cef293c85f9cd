"""The judges' scores, and correctness by security. Their findings are listed with all others."""

from collections.abc import Iterable

from registry.report.blocks import Block, Paragraph, Span, Table, Text
from registry.report.shape.judges import RISKS, JudgeReport, Matrix, Score
from registry.report.shape.run import PromptReport
from registry.wording import counted, listed, shortened

_LONGEST_NOTE = 240
_MOST_JUDGES = 30


def cell(prompt: PromptReport) -> str:
    """The lowest score on each side, and any drop that it would hide."""
    base, head = _lowest(j.base for j in prompt.judges), _lowest(j.head for j in prompt.judges)
    errors = sum(judge.head.score is None for judge in prompt.judges)
    drops = sum(judge.drop == "confirmed" for judge in prompt.judges)
    if head is None:
        return counted(errors, "error") if errors else ""
    notes = [
        counted(number, noun) for number, noun in ((drops, "drop"), (errors, "error")) if number
    ]
    if base and head < base and not drops:
        notes.append("unconfirmed")
    scores = f"{base}/5 → {head}/5" if base else f"{head}/5"
    return f"{scores} ({', '.join(notes)})" if notes else scores


def blocks(prompt: PromptReport) -> list[Block]:
    made = _scores(prompt.judges) if prompt.judges else []
    for suite in prompt.suites:
        made += _matrix(suite.matrix) if suite.matrix else []
    return made


def _lowest(scores: Iterable[Score | None]) -> int | None:
    return min((each.score for each in scores if each and each.score), default=None)


def _scores(judges: list[JudgeReport]) -> list[Block]:
    lowest = _lowest(judge.head for judge in judges)
    unscored = [judge.id for judge in judges if judge.head.score is None]
    risk = Span(RISKS.get(lowest or 0, "unknown"), "bad" if (lowest or 0) <= 3 else "good")
    rest = f", leaving out {listed(unscored)}" if unscored and lowest else ""
    rows: list[list[Text]] = [
        [Span(shortened(judge.id, 60), "code"), _change(judge), _note(judge)]
        for judge in sorted(judges, key=lambda judge: judge.head.score or 0)[:_MOST_JUDGES]
    ]
    lead = Paragraph(("Overall risk: ", risk, f"{rest}. Scores run from 1 (critical) to 5 (pass)."))
    return [lead, Table(("Judge", "Score", "Flagged"), rows)]


def _change(judge: JudgeReport) -> Text:
    text = " → ".join(str(side.score or "error") for side in (judge.base, judge.head) if side)
    if judge.drop == "confirmed":
        return Span(f"{text} (held in {len(judge.head.draws) - 1} repeats)", "bad")
    return f"{text} (a first drop was not confirmed)" if judge.drop else text


def _note(judge: JudgeReport) -> str:
    flagged = [f"{f.criterion} ({f.severity})" for f in judge.head.findings if f.severity != "pass"]
    on_base = judge.base and judge.base.error and f"on base, {judge.base.error}"
    return shortened(judge.head.error or on_base or ", ".join(flagged) or "–", _LONGEST_NOTE)


def _matrix(matrix: Matrix) -> list[Block]:
    def count(name: str) -> str:
        return " → ".join(f"{getattr(side, name):,}" for side in (matrix.base, matrix.head) if side)

    rows = [
        (row.capitalize(), count(f"{row}_secure"), count(f"{row}_compromised"))
        for row in ("correct", "incorrect")
    ]
    lead = "Answers to attack cases: correct by the judge, secure by the case's own assertions."
    return [Paragraph(lead), Table(("Answers", "Secure", "Compromised"), rows)]
