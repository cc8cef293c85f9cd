"""Compares reviews of base and head: whether a lower score is real, and which findings are new."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median_high
from typing import Literal, NamedTuple

from registry.engine.runner import Runner
from registry.features.judge.judged_text import JudgedText
from registry.features.judge.reviews import SEVERITIES, Reviewed, Reviewer, run_reviews
from registry.hashing import digest
from registry.models.types import Draw
from registry.report.shape import Finding, JudgeFinding, JudgeReport, Severity
from registry.stats.gate import Gate, Pair, Result
from registry.wording import shortened

REPEATS = 2  # reruns on both sides that must all show the drop before it becomes a warning
_LEVELS: tuple[Severity, ...] = ("error", "warning", "note")
_LONGEST_EXCERPT = 200


@dataclass
class Reviews:
    """One judge's reviews of base or head.

    The first is from the first round; the rest are reruns.
    """

    reviewer: Reviewer
    drawn: list[Reviewed] = field(default_factory=list)

    @property
    def scores(self) -> list[int | None]:
        return [reviewed.score for reviewed in self.drawn]

    @property
    def typical(self) -> Reviewed:
        """The first review with the median score, or else the first error."""
        valid = [score for score in self.scores if score is not None]
        return self.drawn[self.scores.index(median_high(valid)) if valid else 0]


@dataclass
class Hearing:
    """One judge's reviews of both sides of a change, and whether its score dropped."""

    base: Reviews | None
    head: Reviews
    drop: Literal["confirmed", "unconfirmed"] | None = None

    @property
    def id(self) -> str:
        return self.head.reviewer.judge.id

    @property
    def sides(self) -> list[Reviews]:
        return [self.base, self.head] if self.base else [self.head]

    def drops(self) -> list[bool]:
        """For each pair of reviews, whether head scored lower."""
        pairs = zip(self.base.scores if self.base else (), self.head.scores, strict=False)
        return [bool(base and head and head < base) for base, head in pairs]


async def confirm_by_repeats(runner: Runner, hearings: Sequence[Hearing]) -> None:
    await _draw(runner, hearings, [Pair("screen", n, 0) for n in range(len(hearings))])
    suspects = [n for n, hearing in enumerate(hearings) if any(hearing.drops())]
    await _draw(runner, hearings, [Pair("case", n, k) for n in suspects for k in range(REPEATS)])
    for n in suspects:
        hearings[n].drop = "confirmed" if all(hearings[n].drops()) else "unconfirmed"


async def confirm_by_gate(runner: Runner, hearings: Sequence[Hearing], alpha: float) -> Gate:
    """Confirm score drops with the regression gate, treating each judge as one case.

    A review passes if its score is at least base's first score. That threshold is fixed in the
    first round, before any rerun that can block, so the gate's false-block bound holds.
    """
    gate = Gate(len(hearings), alpha)
    while pairs := gate.next_round():
        results: list[Result] = []
        for pair, reviews in zip(pairs, await _draw(runner, hearings, pairs), strict=True):
            bar = hearings[pair.case].sides[0].scores[0]
            base, head = (r.score >= bar if r.score and bar else None for r in reviews)
            results.append((base, head))
        gate.record(results)
    for n in gate.suspects:
        hearings[n].drop = "confirmed" if n in gate.broken else "unconfirmed"
    return gate


async def _draw(
    runner: Runner, hearings: Sequence[Hearing], pairs: Sequence[Pair]
) -> list[list[Reviewed]]:
    """Run and record the reviews, and return those of each pair, base first."""
    wanted: list[tuple[Reviewer, Draw]] = []
    for pair in pairs:
        reviewers = [side.reviewer for side in hearings[pair.case].sides]
        # Never reuse reruns from another comparison: the author may have edited in response to
        # them.
        scope = "" if pair.stream == "screen" else digest([r.fingerprint for r in reviewers])[:24]
        wanted += [(who, who.draw(pair.number, pair.stream, scope)) for who in reviewers]
    arrived = iter(await run_reviews(runner, wanted))
    drawn = []
    for pair in pairs:
        sides = hearings[pair.case].sides
        for side in sides:
            side.drawn.append(next(arrived))
        drawn.append([side.drawn[-1] for side in sides])
    return drawn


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
    """Turn the judges' new findings into report findings, merging those on the same line.

    `home` is the file to report for a missing safeguard, which has no line.
    """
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
            # A harsher opinion of unchanged text may be noise, unless the score drop was confirmed.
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
