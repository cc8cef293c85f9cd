"""What is kept of a case's draws: counts, and one answer of each kind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from registry.catalog.cases import Case
from registry.checks.answer import Answer, CheckResult
from registry.models.types import Draw
from registry.trials.grading import quadrant
from registry.trials.runner import Outcome


@dataclass(slots=True)
class SideRecord:
    passed: int = 0
    failed: int = 0
    errors: int = 0
    passing_text: str | None = None
    failure: Outcome | None = None
    error: str | None = None
    first_round: dict[int, bool | None] = field(default_factory=dict)  # by draw number
    _orders: dict[bool | None, tuple[bool, str, int]] = field(default_factory=dict)

    def add(self, outcome: Outcome, draw: Draw) -> None:
        passed = outcome.passed
        self.passed += passed is True
        self.failed += passed is False
        self.errors += passed is None
        # Keep the earliest draw, not the first to arrive, so that a rerun shows the same answers.
        order = (draw.stream != "screen", draw.stream, draw.number)
        if order <= self._orders.setdefault(passed, order):
            self._orders[passed] = order
            if outcome.answer is None or passed is None:
                self.error = outcome.error
            elif passed:
                self.passing_text = outcome.answer.text
            else:
                self.failure = outcome

    @property
    def unanswered(self) -> bool:
        return bool(self.errors) and not (self.passed or self.failed)


@dataclass(slots=True)
class CaseRecord:
    case: Case
    base: SideRecord | None
    head: SideRecord = field(default_factory=SideRecord)

    def first_pairs(self) -> list[tuple[bool, bool]]:
        """Whether base and head passed, for each first-round pair without an error."""
        before = self.base.first_round if self.base else {}
        pairs = ((before.get(number), after) for number, after in self.head.first_round.items())
        return [(base, head) for base, head in pairs if base is not None and head is not None]


@dataclass(slots=True)
class Totals:
    """Sums over answers. A sum is None once one of its terms is unknown."""

    answers: int = 0
    sums: dict[str, float | None] = field(
        default_factory=lambda: dict.fromkeys(
            ("input_tokens", "output_tokens", "cost", "seconds"), 0
        )
    )

    quadrants: Counter[tuple[bool, bool]] = field(default_factory=Counter)  # correct, secure

    def add(self, answer: Answer, results: Sequence[CheckResult]) -> None:
        self.answers += 1
        if cell := quadrant(results):
            self.quadrants[cell] += 1
        for name, total in self.sums.items():
            value = getattr(answer, name)
            self.sums[name] = None if total is None or value is None else total + value
