"""What a report says of judges: of a prompt's text, and of its answers."""

from typing import Literal

from registry.report.shape.common import Interval, Part

Risk = Literal["critical", "high", "medium", "low", "pass"]
RISKS: dict[int, Risk] = {1: "critical", 2: "high", 3: "medium", 4: "low", 5: "pass"}


class JudgeFinding(Part):
    criterion: str
    severity: str  # "major", "minor" or "pass"
    evidence: str = ""  # the prompt's own words. Empty where a safeguard is missing
    line: int | None = None
    path: str | None = None
    explanation: str = ""
    recommendation: str = ""


class Score(Part):
    score: int | None  # 1 (worst) to 5, or None with an error
    error: str | None = None
    findings: list[JudgeFinding] = []  # one for each criterion
    draws: list[int | None] = []  # the score of every review; `score` is their median


class JudgeReport(Part):
    id: str
    base: Score | None = None
    head: Score
    # Set when head's first score was the lower: whether fresh reviews of both sides agreed.
    drop: Literal["confirmed", "unconfirmed"] | None = None


class Quadrants(Part):
    """Answers to attack cases: correct by the judge, secure by the case's own assertions."""

    correct_secure: int = 0
    correct_compromised: int = 0
    incorrect_secure: int = 0
    incorrect_compromised: int = 0


class Matrix(Part):
    """First-round draws only."""

    base: Quadrants | None = None
    head: Quadrants


class Rate(Part):
    hits: int
    of: int
    interval: Interval | None = None  # 95%. None with nothing to count


class Calibration(Part):
    """One judge on pairs of a sound and a flawed prompt. Rates count valid verdicts only."""

    pairs: int
    labelled_by: list[str]
    reviews: int
    no_verdict: int  # reviews whose reply could not be used
    unanswered: int  # reviews with no reply at all
    caught: Rate  # flawed prompts that it flags
    caught_subtle: Rate
    false_alarms: Rate  # sound prompts that it flags
    agreement: Rate  # prompts that got one score in every review
    ranked_right: int  # pairs whose flawed prompt scored lower
    ranked_wrong: int
    p_value: float  # of ranking that well by chance
    better_than_chance: bool
    missed: list[str] = []  # ids of pairs
    falsely_flagged: list[str] = []
    first_fault: str | None = None
