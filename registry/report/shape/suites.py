"""Cases and the suites that hold them."""

from typing import Literal

from registry.report.shape.attacks import AttackDetail, PackSummary
from registry.report.shape.common import Interval, Part, Side, Tally, Verdict
from registry.report.shape.judges import Matrix

Status = Literal[
    "passing", "failing", "flaky", "suspect", "regressed", "fixed", "error", "not_applicable"
]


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


class SuiteReport(Part):
    name: str
    verdict: Verdict
    difference: Interval | None = None  # None with one side
    cases: list[CaseReport] = []
    base: Tally | None = None  # first-round draws only: later ones are picked for looking bad
    head: Tally | None = None
    dropped: bool = False  # the suite as a whole was shown to pass less often
    note: str | None = None
    pack: PackSummary | None = None
    matrix: Matrix | None = None  # attack cases that a judge graded for correctness
