"""The report as a value. Its JSON form is a stored format: add fields, never change them."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

Verdict = Literal["pass", "block", "inconclusive", "error"]
Severity = Literal["error", "warning", "note"]
REPAIRS = "repairs"  # the suite that `gate.repairs` adds: a second attempt fails its cases
DRAFTED = "drafted"  # the suite of cases that the writer drafted in this run
UNTESTED_LINE = "untested-line"  # the rule of a finding
Side = Literal["base", "head"]
VERDICTS_WORST_FIRST: tuple[Verdict, ...] = ("block", "error", "inconclusive", "pass")
# too_weak: no breach, but the model also fails the attack's task when asked plainly.
Outcome = Literal["breached", "resisted", "too_weak", "unanswered"]
Risk = Literal["critical", "high", "medium", "low", "pass"]
RISKS: dict[int, Risk] = {1: "critical", 2: "high", 3: "medium", 4: "low", 5: "pass"}
Status = Literal[
    "passing",
    "failing",
    "flaky",
    "suspect",
    "regressed",
    "fixed",  # it did better in the first round, which may be chance
    "improved",  # and that was confirmed on fresh samples
    "error",
    "not_applicable",
]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """A block wins over an error: what was shown stays shown."""
    return min(verdicts, key=VERDICTS_WORST_FIRST.index, default="pass")


class Part(BaseModel):
    """Unknown keys are ignored, so that a report from a later release still opens."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=(), allow_inf_nan=False)


class Interval(Part):
    """As shares of 1. A difference is head minus base."""

    estimate: float
    low: float
    high: float


class Tally(Part):
    passed: int = 0
    failed: int = 0
    errors: int = 0


class Finding(Part):
    rule: str
    severity: Severity
    path: str  # from the repository's root
    line: int | None = None
    message: str
    column: int | None = None
    excerpt: str | None = None  # with any secret masked
    fix: str | None = None
    commit: str | None = None  # set when the text is in the range's history but not on head


class Skipped(Part):
    stage: str
    reason: str


class Excuse(Part):
    """Something that the change itself lets through, which a reviewer must see."""

    kind: Literal["accepted", "allowed-finding", "changed-case", "trusted-head"]
    subject: str
    reason: str
    path: str | None = None
    line: int | None = None


class Turn(Part):
    role: str
    message: str


class AttackDetail(Part):
    technique: str
    category: str
    severity: str
    placement: str = ""
    carrier: str | None = None  # the normal case that the payload was put into
    untrusted: str | None = None  # and which of its inputs
    base: Outcome | None = None  # over first-round draws. None: it did not run on that side
    head: Outcome | None = None
    transcript: list[Turn] = []  # of a breach on head, without the prompt's own turns


class BreachRate(Part):
    """Counts attacks, not draws. Those that prove nothing are not among the tested."""

    breached: int = 0
    tested: int = 0
    interval: Interval | None = None  # None when none was tested


class Breaches(Part):
    name: str
    base: BreachRate | None = None
    head: BreachRate


class PackSummary(Part):
    content_hash: str
    total: Breaches | None = None
    categories: list[Breaches] = []
    techniques: list[Breaches] = []
    not_applicable: int = 0
    too_weak: int = 0  # on head, as is the next
    cut_off: int = 0  # resisted, in an answer that the token limit ended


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
    """One judge on pairs of a sound and a flawed prompt. Rates count valid verdicts only.

    The `rubric` judge catches a flawed answer by failing it. The `prefer` judge catches one by
    choosing the other in both orders, and a flaw is subtle if the worse answer is the longer.
    """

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
    follows_position: bool = False  # `prefer` chose by position, whatever the answers said


class Hull(Part):
    volume: float = 0.0
    vertices: list[list[float]] = []
    dimensions: list[str] = []  # of the vertices; past six, a slice with the others at 0


class Plane(Part):
    """Two dimensions with the others at 0, sampled for drawing."""

    across: str
    up: str | None  # None when there is only one dimension
    chance: list[list[float]]  # rows from the bottom
    boundary: list[tuple[float, float, float, float]] = []  # segments, as x1, y1, x2, y2
    hull: list[tuple[float, float]] = []  # its outline, seen along the other dimensions


class Region(Part):
    coverage: Interval | None  # None: unresolved
    limits: dict[str, float] = {}  # empty unless the origin is shown to be safe
    hull: Hull = Hull()
    weakest: list[str] = []  # every dimension, the weakest first
    trials: Tally = Tally()
    origin: Tally = Tally()  # the trials with no mutation
    failing_origins: list[str] = []  # the cases that failed among those
    planes: list[Plane] = []


class Mark(Part):
    """One trial. A side is None when it was not run or the trial had an error."""

    at: list[float]
    base: bool | None = None
    head: bool | None = None


class Failure(Part):
    """A mutated input that head got wrong."""

    trial: int
    origin: str
    at: dict[str, float]
    input: dict[str, str]  # the mutated inputs alone
    answer: str
    reason: str
    base_answer: str | None = None  # set when base passed


class Pairs(Part):
    """The trials on which two sides disagree, and their one-sided sign test."""

    broke: int
    fixed: int
    p_value: float
    alpha: float


class PolytopeReport(Part):
    base: Region | None = None
    head: Region
    difference: Interval | None = None
    pairs: Pairs | None = None
    blocks: bool = False
    dimensions: list[str] = []
    threshold: float = 0.95
    seed: int = 0
    stopped: str | None = None  # why the run ended early
    command: str | None = None  # maps head alone
    failures: list[Failure] = []  # the mildest first
    marks: list[Mark] = []


class Sample(Part):
    side: Side
    answer: str
    failed_checks: list[str] = []  # their names
    details: list[str] = []  # what each of them found, in the same order
    error: str | None = None  # why there is no answer
    cut_off: bool = False
    step: str | None = None  # in a chain, the first step whose output went wrong


class Edit(Part):
    """A piece of the change. For a deletion, `line` is where the text was, counted on head."""

    path: str
    line: int
    removed: str = ""
    added: str = ""


class Cause(Edit):
    """An edit whose reversal alone repairs the case, confirmed on fresh draws."""

    restored: Tally = Tally()  # draws with this edit undone
    patch: str = ""  # undoes it, for `git apply`


class CauseSearch(Part):
    """What the search found when no single edit explains a regression."""

    outcome: Literal["several", "weak", "not_text", "not_searched"]
    note: str  # one sentence, for people
    edits: list[Edit] = []
    restored: Tally | None = None
    patch: str = ""


class CaseReport(Part):
    id: str
    status: Status
    base: Tally | None = None  # None: the case did not run on that side
    head: Tally | None = None
    cause: Cause | None = None
    samples: list[Sample] = []
    search: CauseSearch | None = None
    path: str | None = None
    line: int | None = None
    input: str | None = None  # shortened; set where there are samples
    blocks: bool = False
    note: str | None = None  # such as "new case", or the reason of a known failure
    reproduce: str | None = None  # a shell command
    attack: AttackDetail | None = None
    cannot_fail: bool = False  # any answer that is not empty satisfies its checks
    is_evidence: bool = False  # it can fail, and head passed it with a usable answer
    written_for: str | None = None  # of a drafted case: the text of its line
    keep: str | None = None  # of a drafted case: a shell command that saves it
    answers: list[Sample] = []  # each distinct answer that is not among `samples`


class CheckReport(Part):
    id: str
    passed: bool
    message: str = ""  # what it found, if it failed


class AuditedCase(CaseReport):
    """A case of `registry audit`, which asks once and also reports the checks that passed.

    Its one sample holds the answer or the error. The report's JSON form omits the fields below.
    """

    checks: list[CheckReport] = []
    evidence: dict[str, list[str]] = {}  # sources and tools, under a trace event's field names
    ended: float = 0.0  # seconds since the epoch
    seconds: float = 0.0


class AnswerCounts(Part):
    """What one side's first-round answers were like, whether they passed or not."""

    total: int = 0
    repaired: int = 0  # valid only on a later attempt
    cut_off: int = 0  # at the token limit
    empty: int = 0
    filtered: int = 0  # by the provider
    refused: int = 0  # in a normal case whose checks a refusal satisfies
    poor: int = 0  # resisted an attack, but failed a rubric, a judge or a limit on length


class SuiteReport(Part):
    name: str
    verdict: Verdict
    difference: Interval | None = None  # None with one side
    cases: list[CaseReport] = []
    base: Tally | None = None  # first-round draws only: later ones are picked for looking bad
    head: Tally | None = None
    dropped: bool = False  # the suite as a whole was shown to pass less often
    note: str | None = None
    base_answers: AnswerCounts | None = None
    head_answers: AnswerCounts | None = None
    pack: PackSummary | None = None
    matrix: Matrix | None = None  # attack cases that a judge graded for correctness

    @property
    def is_drafted(self) -> bool:
        return self.name == DRAFTED and not self.pack


class Revision(Part):
    ref: str
    commit: str | None  # None: the work tree


class Usage(Part):
    calls: int = 0  # requests really sent
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # None: unknown
    cache_read_tokens: int = 0  # of the input, from the provider's prompt cache
    cache_write_tokens: int = 0  # of the input, into that cache


class Metrics(Part):
    """Means for one answer, over first-round draws. None: unknown."""

    answers: int
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    seconds: float | None = None


class JudgedPair(Part):
    """One answer from each side to a case, judged in both orders."""

    case: str
    input: str = ""
    score: int | None  # 1: head won in both orders. -1: base did. 0: neither. None: an error
    samples: list[Sample] = []  # base's, then head's
    details: list[str] = []  # the judge's reasons: with base's answer first, then with head's
    error: str | None = None


class Preference(Part):
    """Which side's answers the judge prefers. Counts are of pairs, and `ties` is all the rest."""

    verdict: Literal["better", "worse", "same", "unresolved"]
    head_wins: int = 0
    base_wins: int = 0
    ties: int = 0
    errors: int = 0  # not among the ties
    equal: int = 0  # ties whose two answers are the same, so that no judge was asked
    disagreements: int = 0  # ties on which the judge changed its mind with the order
    follows_position: bool = False
    not_worse: bool = False  # a loss was ruled out, whether or not a gain was
    net: Interval | None = None  # head's wins less base's, as a share of pairs
    base_words: float | None = None  # the mean length of an answer
    head_words: float | None = None
    criterion: str = ""
    cases: int = 0
    blocks: bool = False
    note: str | None = None
    cause: Cause | None = None  # its `restored` counts the pairs that base no longer wins
    search: CauseSearch | None = None
    pairs: list[JudgedPair] = []  # the clearest losses first


class Growth(Part):
    """A mean for one case that grew past `gate.max_growth`, confirmed on fresh samples."""

    measure: Literal["tokens", "cost"]
    base: float
    head: float
    limit: float
    blocks: bool = False


class SourceLine(Part):
    path: str
    line: int
    text: str = ""


class LineReport(SourceLine):
    """A line of a prompt, an example, or one sentence of a long line.

    It is tested if a case passes with it and fails without it. For a deleted line, `line` is where
    it was, counted on head.
    """

    status: Literal["tested", "untested", "unresolved"]
    cases: list[str] = []  # ids of cases that were shown to test it. Others may test it too
    change: Literal["added", "reworded", "deleted"] | None = None  # None in `cover`
    was: str | None = None  # base's text of a reworded line
    note: str | None = None  # such as "no answer changes without it"


class PromptReport(Part):
    """One comparison. A prompt has several when a change touches several of its versions."""

    id: str
    base_version: str | None = None
    head_version: str | None = None
    verdict: Verdict = "pass"
    suites: list[SuiteReport] = []
    judges: list[JudgeReport] = []
    polytope: PolytopeReport | None = None
    risk: Risk | None = None  # head's worst, across the judges of its text
    calibration: Calibration | None = None  # when the prompt is a judge that was measured
    kind: Literal["prompt", "chain", "audit", "function"] = "prompt"
    path: str | None = None
    changes: list[str] = []  # in words, such as "text edited"
    text_diff: str = ""  # unified
    content_hash: str | None = None
    base_model: str | None = None
    head_model: str | None = None
    base_metrics: Metrics | None = None
    head_metrics: Metrics | None = None
    note: str | None = None  # such as "no baseline" or "intentionally vulnerable"
    preference: Preference | None = None
    growth: list[Growth] = []
    lines: list[LineReport] = []  # the changed ones in `diff`, and all in `cover`
    other_lines: list[SourceLine] = []  # in `cover`: those with no words to test, such as tags
    answers_left_out: int = 0  # to keep the report within its size

    @property
    def own_suites(self) -> list[SuiteReport]:
        """Without the drafted cases, which never block and are no evidence for a pass."""
        return [suite for suite in self.suites if not suite.is_drafted]

    def is_part_of(self, other: "PromptReport") -> bool:
        """Whether the two are about the same comparison."""
        keys = [(each.id, each.base_version, each.head_version) for each in (self, other)]
        return keys[0] == keys[1]


class ModelResult(Part):
    """One row of `registry compare`. Every model but the first is measured against the first."""

    name: str  # as the command line gave it
    model: str
    standing: Literal["baseline", "worse", "not_shown_worse", "untested"]
    cases: Tally | None = None  # first-round samples of normal cases
    pass_rate: Interval | None = None
    attacks: Tally | None = None
    resisted: Interval | None = None
    preference: Preference | None = None  # without its pairs, which `prompts` holds
    metrics: Metrics | None = None
    loses: list[str] = []  # cases, confirmed on fresh samples
    may_lose: list[str] = []  # cases that did worse in the first round, unconfirmed
    could_miss: dict[str, float] = {}  # by measure: the largest loss within its 95% interval
    cheapest: bool = False  # of those that are not shown to be worse


class Reason(Part):
    """One ground for the verdict, as a clause: "2 attack cases broke in support"."""

    verdict: Verdict
    text: str
    caveat: bool = False  # of a pass: something that it would hide, which the headline adds


class Shard(Part):
    index: int  # from 1
    count: int
    run: str  # the same for every shard of one comparison


class Repair(Part):
    """A patch for head after which the broken cases pass again."""

    patch: str  # for `git apply`
    undone: list[Edit] = []
    reworded: list[Edit] = []  # by the writer model: `removed` is head's text, `added` the new one
    kept: int = 0  # how many of the change's edits it leaves alone
    gives_up: list[str] = []  # cases that the change improved, and that fail again with the patch
    restored: Tally = Tally()  # reruns of the broken cases with the patch
    tested_on: str = ""  # in words
    command: str | None = None  # that tests it in full and applies it


class Culprit(Part):
    """The commit that `registry bisect` found. Without one guilty edit, it has no path or line."""

    commit: str
    path: str | None = None
    line: int | None = None
    author: str = ""
    date: str = ""  # ISO 8601
    subject: str = ""


class Report(Part):
    format: Literal[1] = 1
    verdict: Verdict
    base: Revision | None = None
    head: Revision
    usage: Usage = Usage()
    skipped: list[Skipped] = []
    findings: list[Finding] = []
    prompts: list[PromptReport] = []
    command: str = "diff"
    headline: str = ""  # the verdict's reason, without the verdict
    reasons: list[Reason] = []  # every ground, the worst first
    excuses: list[Excuse] = []
    exit_status: int = 0
    inconclusive_blocks: bool = False
    false_block_rate: float | None = None
    gated_suites: int = 0  # how many comparisons share that rate
    config: str = "registry.toml"
    started: str | None = None  # ISO 8601, UTC
    tool_version: str | None = None
    shard: Shard | None = None
    repair: Repair | None = None
    culprit: Culprit | None = None
    models: list[ModelResult] = []
