"""The regression gate: decides whether one suite got worse, despite random answers.

A "pair" is one sample of a case on base and one on head. The first round (the "screen") only picks
suspects, the cases that did worse on head. Each suspect, and the suite as a whole, is then rerun
until a sequential test confirms or dismisses the regression. docs/gate.md explains why this bounds
the false-block rate.

The gate does no I/O: ask `next_round` which pairs to run, give their results to `record`, and
repeat.
"""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil, exp, log
from typing import Literal, NamedTuple

Stream = Literal["screen", "case", "suite"]
Result = tuple[bool | None, bool | None]  # whether base and head passed; None is an error
_Counts = Counter[tuple[bool, bool]]

SMALLEST_SUITE = 10  # a suite with fewer cases gets per-case tests only, and no whole-suite test
_CASE_HYPOTHESES = (
    (0.95, 0.05),
    (0.95, 0.5),
)  # the regressions tested for, as (base, head) pass rates
_SUITE_STAKES = (0.25, 0.65)
_TOLERATED_SUITE_DROP = 0.1
_SUITE_PAIRS = 100
_DISMISSAL_EVIDENCE = log(10)
_BATCHES = (1, 1, 2, 4)
_NAMED_AFTER_BLOCK = 5


class Pair(NamedTuple):
    stream: Stream
    case: int
    number: int


def log_mean(logs: Sequence[float]) -> float:
    peak = max(logs)
    return peak + log(sum(exp(value - peak) for value in logs) / len(logs))


def case_payoff(base: bool, head: bool, bet: tuple[float, float]) -> float:
    """The likelihood ratio of one pair: `bet`'s two pass rates against their mean on both sides."""
    even = sum(bet) / 2
    payoff = 1.0
    for passed, rate in zip((base, head), bet, strict=True):
        payoff *= rate / even if passed else (1 - rate) / (1 - even)
    return payoff


def pairs_to_confirm(threshold: float) -> int:
    """Enough pairs to confirm a case that always passes on one side and fails on the other."""
    best_payoff = log(case_payoff(True, False, _CASE_HYPOTHESES[0]))
    return ceil((threshold + log(len(_CASE_HYPOTHESES))) / best_payoff)


def case_evidence(counts: _Counts) -> float:
    """The log evidence, from pairs counted by their results, that the first side passes more."""
    return log_mean(
        [
            sum(n * log(case_payoff(*pair, bet)) for pair, n in counts.items())
            for bet in _CASE_HYPOTHESES
        ]
    )


def _suite_evidence(counts: _Counts, gain_of_drop: int, tolerance: float = 0.0) -> float:
    return log_mean(
        [
            sum(
                n * log(1 + stake * (tolerance + gain_of_drop * (base - head)))
                for (base, head), n in counts.items()
            )
            for stake in _SUITE_STAKES
        ]
    )


@dataclass(eq=False)
class _Test:
    stream: Stream
    cases: Sequence[int]
    batch: int  # pairs of each case in one batch
    threshold: float  # the log evidence at which a regression is confirmed
    # First-round pairs, which can dismiss a regression but never confirm one.
    screened: _Counts = field(default_factory=Counter)
    fresh: _Counts = field(default_factory=Counter)  # with each error as the mildest result
    answered: _Counts = field(default_factory=Counter)  # the fresh pairs that had no error
    drawn: int = 0
    rounds: int = 0

    def draws(self, batches: int) -> int:
        return 2 * batches * self.batch * len(self.cases)

    def confirms_regression(self) -> bool:
        if self.stream == "case":
            return case_evidence(self.fresh) >= self.threshold
        return _suite_evidence(self.fresh, +1) >= self.threshold

    def dismisses_regression(self) -> bool:
        """Only answers can clear a suspect. An error says nothing about it."""
        if self.stream == "case":
            return case_evidence(self.answered) <= -_DISMISSAL_EVIDENCE
        return (
            _suite_evidence(self.screened + self.answered, -1, _TOLERATED_SUITE_DROP)
            >= _DISMISSAL_EVIDENCE
        )


_Rounds = Generator[list[Pair], Sequence[Result], None]


class Gate:
    """The gate for one suite. `alpha` is this suite's share of the run's false-block rate."""

    def __init__(self, cases: int, alpha: float, screen: int = 1) -> None:
        self.suspects: list[int] = []
        self.broken: set[int] = set()
        self.cleared: set[int] = set()
        self.dropped = False  # a drop in the whole suite's pass rate was confirmed
        self.rounds = 0  # how many rounds the verdict took
        self.undecided = False
        self.errored = False
        self.unanswered: set[int] = set()  # suspects left open by a round of reruns with no answer
        self._starved: list[_Test] = []
        self._cases, self._screen = cases, screen
        # Half of alpha goes to the whole-suite test, and the per-case tests share the other half.
        self._threshold = log(2 / alpha)
        self._budget = max(3000, 15 * cases)
        self._steps = self._run()
        self._wanted = next(self._steps, [])

    def next_round(self) -> list[Pair]:
        """The pairs to draw now, in any order or all at once. Empty when the gate is done."""
        return self._wanted

    def record(self, results: Sequence[Result]) -> None:
        try:
            self._wanted = self._steps.send(results)
        except StopIteration:
            self._wanted = []

    @property
    def verdict(self) -> Literal["pass", "block", "inconclusive"]:
        if self.broken or self.dropped:
            return "block"
        return "inconclusive" if self.undecided or self.errored or not self._cases else "pass"

    def _run(self) -> _Rounds:
        if not self._cases:
            return
        pairs = [Pair("screen", c, n) for c in range(self._cases) for n in range(self._screen)]
        screened = self._resolve_errors((yield pairs))
        self.rounds = 1
        losses: Counter[int] = Counter()
        for pair, (base, head) in zip(pairs, screened, strict=True):
            losses[pair.case] += base - head
        self.suspects = [case for case, loss in losses.most_common() if loss > 0]
        tests = self._open_tests(Counter(screened))
        for batches in _BATCHES:
            running = self._cheaper_kind(tests) if self.rounds == 1 else tests
            if not running or not self._spend(sum(test.draws(batches) for test in running)):
                break
            self.rounds += 1
            yield from self._draw(dict.fromkeys(running, batches))
            tests = self._still_open(tests)
            if self.verdict == "block":
                yield from self._finish_suspects(tests)
                return
            if set(running) <= set(self._starved):  # more calls would fail too
                self.unanswered = set(self.suspects) - self.cleared
                break
        self.undecided = bool(tests or self._starved)

    def _open_tests(self, screened: _Counts) -> list[_Test]:
        if not self.suspects:
            return []
        threshold = self._threshold + log(len(self.suspects))
        batch = pairs_to_confirm(threshold)
        tests = [_Test("case", [case], batch, threshold) for case in self.suspects]
        pairs_per_case = ceil(_SUITE_PAIRS / self._cases)
        suite = _Test("suite", range(self._cases), pairs_per_case, self._threshold, screened)
        return (
            [*tests, suite]
            if self._cases >= SMALLEST_SUITE and not suite.dismisses_regression()
            else tests
        )

    @staticmethod
    def _cheaper_kind(tests: list[_Test]) -> list[_Test]:
        suite = [test for test in tests if test.stream == "suite"]
        cases = [test for test in tests if test.stream == "case"]
        if suite and suite[0].draws(1) <= sum(test.draws(1) for test in cases):
            return suite
        return cases

    def _finish_suspects(self, tests: list[_Test]) -> _Rounds:
        """After a block, finish testing a few more suspects, so that the report can name them."""
        tests = [test for test in tests if test.stream == "case"][:_NAMED_AFTER_BLOCK]
        while plan := {t: _BATCHES[t.rounds] for t in tests if t.rounds < len(_BATCHES)}:
            if not self._spend(sum(test.draws(batches) for test, batches in plan.items())):
                return
            yield from self._draw(plan)
            tests = self._still_open(tests)

    def _spend(self, draws: int) -> bool:
        self._budget -= draws
        return self._budget >= 0

    def _draw(self, plan: dict[_Test, int]) -> _Rounds:
        wanted: list[tuple[_Test, Pair]] = []
        for test, batches in plan.items():
            numbers = range(test.drawn, test.drawn + batches * test.batch)
            wanted += [(test, Pair(test.stream, case, n)) for case in test.cases for n in numbers]
            test.drawn, test.rounds = numbers.stop, test.rounds + 1
        results = yield [pair for _, pair in wanted]
        starved = dict.fromkeys(plan)
        for (test, _), given, settled in zip(
            wanted, results, self._resolve_errors(results), strict=True
        ):
            test.fresh[settled] += 1
            if None not in given:
                test.answered[settled] += 1
                starved.pop(test, None)
        self._starved += starved

    def _resolve_errors(self, results: Iterable[Result]) -> list[tuple[bool, bool]]:
        """Replace each error with the result least likely to block. Any error rules out a pass."""
        settled = []
        for base, head in results:
            self.errored |= base is None or head is None
            settled.append((base is True, head is not False))
        return settled

    def _still_open(self, tests: list[_Test]) -> list[_Test]:
        remaining, starved = [], set(self._starved)
        for test in tests:
            if test in starved:
                self.unanswered.update(test.cases if test.stream == "case" else ())
            elif test.confirms_regression():
                self.dropped |= test.stream == "suite"
                self.broken.update(test.cases if test.stream == "case" else ())
            elif test.dismisses_regression():
                self.cleared.update(test.cases if test.stream == "case" else ())
            else:
                remaining.append(test)
        return remaining
