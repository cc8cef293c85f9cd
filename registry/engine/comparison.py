"""Samples one suite's cases on base and head, as the gate directs, and tallies the results."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from registry.catalog.cases import Case
from registry.checks.answer import Answer, CheckResult
from registry.engine.flaws import UNUSABLE, flaws_of
from registry.engine.graders import quadrant
from registry.engine.runner import Grader, Outcome, Runner, Trial
from registry.models.types import Draw
from registry.stats.gate import Gate, Pair, Result
from registry.targets.base import Target

_Order = tuple[bool, str, int]
NEW_CASE_DRAWS = 5
# A round of reruns is given up after this many errors in a row, spread over this many cases.
_OUTAGE_ERRORS, _OUTAGE_CASES = 16, 3


class _Outage(Exception):
    pass


@dataclass(slots=True)
class SideRecord:
    passed: int = 0
    failed: int = 0
    errors: int = 0
    passing_text: str | None = None
    passing_cut_off: bool = False  # whether that answer ended at the token limit
    failed_checks: set[str] = field(default_factory=set)  # over all samples
    flaws: Counter[str] = field(default_factory=Counter)  # of first-round answers
    usable_passes: int = 0
    failure: Outcome | None = None
    error: str | None = None
    first_round: dict[int, bool | None] = field(default_factory=dict)  # by draw number
    # Each distinct answer, as its lowest-numbered sample, without the conversation behind it.
    answers: dict[object, tuple[_Order, Outcome]] = field(default_factory=dict)
    _orders: dict[bool | None, _Order] = field(default_factory=dict)

    def add(self, outcome: Outcome, draw: Draw) -> None:
        passed = outcome.passed
        self.passed += passed is True
        self.failed += passed is False
        self.errors += passed is None
        if passed is False:
            self.failed_checks.update(result.name for result in outcome.failures)
        # Keep the lowest-numbered sample, not the first to arrive, so a rerun shows the same
        # answers.
        order = (draw.stream != "screen", draw.stream, draw.number)
        if outcome.answer and passed is not None:
            self._keep(outcome.answer, outcome.failures, order)
        if order <= self._orders.setdefault(passed, order):
            self._orders[passed] = order
            if outcome.answer is None or passed is None:
                self.error = outcome.error
            elif passed:
                self.passing_text = outcome.answer.text
                self.passing_cut_off = outcome.answer.ending == "cut_off"
            else:
                self.failure = outcome

    def _keep(self, answer: Answer, failures: Sequence[CheckResult], order: _Order) -> None:
        said = Answer(
            answer.text, answer.tool_calls, answer.ending, earlier=answer.earlier, step=answer.step
        )
        calls = [(call.name, call.arguments) for call in answer.tool_calls]
        key = (answer.text, answer.earlier, repr(calls), not failures)
        if key not in self.answers or order < self.answers[key][0]:
            self.answers[key] = order, Outcome(said, failures)

    @property
    def unanswered(self) -> bool:
        return bool(self.errors) and not (self.passed or self.failed)


@dataclass(slots=True)
class CaseRecord:
    case: Case
    base: SideRecord | None
    head: SideRecord = field(default_factory=SideRecord)
    copies: int = 0  # reruns that a proxy answered from its cache

    def first_pairs(self) -> list[tuple[bool, bool]]:
        """Whether base and head passed, for each first-round pair without an error."""
        before = self.base.first_round if self.base else {}
        pairs = ((before.get(number), after) for number, after in self.head.first_round.items())
        return [(base, head) for base, head in pairs if base is not None and head is not None]


@dataclass(slots=True)
class Totals:
    """Token, cost and time totals over answers. A total is None if any answer lacks its value."""

    answers: int = 0
    sums: dict[str, float | None] = field(
        default_factory=lambda: dict.fromkeys(
            ("input_tokens", "output_tokens", "cost", "seconds"), 0
        )
    )

    # Keyed by (correct, secure).
    quadrants: Counter[tuple[bool, bool]] = field(default_factory=Counter)

    def add(self, answer: Answer, results: Sequence[CheckResult]) -> None:
        self.answers += 1
        if cell := quadrant(results):
            self.quadrants[cell] += 1
        for name, total in self.sums.items():
            value = getattr(answer, name)
            self.sums[name] = None if total is None or value is None else total + value


@dataclass
class Comparison:
    """Runs cases on base and head.

    `id` is a hash of everything that the verdict depends on. It goes into the cache key of
    confirmation reruns, so they are never reused for another comparison.
    """

    runner: Runner
    base: Target | None
    head: Target
    graders: Sequence[Grader]
    id: str
    screen: int
    base_totals: Totals = field(default_factory=Totals)
    head_totals: Totals = field(default_factory=Totals)

    async def first_round(self, records: Sequence[CaseRecord]) -> None:
        """Run only the first round, for cases that are reported but not gated."""
        positions = range(len(records))
        pairs = [Pair("screen", case, n) for case in positions for n in range(self.screen)]
        await self._draw(records, pairs)

    async def gated(self, records: Sequence[CaseRecord], alpha: float) -> Gate:
        gate = Gate(len(records), alpha, self.screen)
        while pairs := gate.next_round():
            gate.record(await self._draw(records, pairs))
        return gate

    async def always_failing(self, records: Sequence[CaseRecord]) -> list[CaseRecord]:
        """Return the cases that fail five samples of five on head, sampling more as needed."""
        first = range(min(self.screen, NEW_CASE_DRAWS))
        failing = [r for r in records if all(r.head.first_round[n] is False for n in first)]
        more = [(record, n) for record in failing for n in range(len(first), NEW_CASE_DRAWS)]
        trials = [
            Trial(self.head, r.case, Draw(r.case.name, "screen", n), self.graders) for r, n in more
        ]
        not_always_failing = set()
        for (record, _), trial, outcome in zip(
            more, trials, await self.runner.run(trials), strict=True
        ):
            if outcome.copied:
                record.copies += 1
            else:
                record.head.add(outcome, trial.draw)
            if outcome.passed is not False or outcome.copied:
                not_always_failing.add(record.case.name)
        return [record for record in failing if record.case.name not in not_always_failing]

    async def _draw(self, records: Sequence[CaseRecord], pairs: Sequence[Pair]) -> list[Result]:
        # If base and head are identical, they share each sample, so noise cannot look like a
        # change.
        identical = self.base is not None and self.base.fingerprint == self.head.fingerprint
        trials: list[Trial] = []
        # For each trial: its pair's position, and its sides (0 is base, 1 is head).
        owners: list[tuple[int, tuple[int, ...]]] = []
        for position, pair in enumerate(pairs):
            record = records[pair.case]
            if self.base and record.base and not identical:
                trials.append(self._trial(self.base, "base", record, pair))
                owners.append((position, (0,)))
            trials.append(self._trial(self.head, "head", record, pair))
            owners.append((position, (0, 1) if identical and record.base else (1,)))
        results: list[list[bool | None]] = [[None, None] for _ in pairs]
        errors_in_a_row: Counter[str] = Counter()  # by case

        def take(index: int, outcome: Outcome) -> None:
            position, sides = owners[index]
            record, draw = records[pairs[position].case], trials[index].draw
            if outcome.copied and draw.stream != "screen":
                # A copy is no evidence, so it counts as the result that is least likely to block.
                results[position][sides[0]] = sides == (1,)
                record.copies += 1
                return
            flaws = list(flaws_of(record.case, outcome))
            for side in sides:
                results[position][side] = outcome.passed
                kept = record.base if side == 0 and record.base else record.head
                kept.add(outcome, draw)
                kept.usable_passes += bool(outcome.passed) and UNUSABLE.isdisjoint(flaws)
                if draw.stream == "screen":
                    kept.flaws.update(["total", *flaws] if outcome.answer else ())
                    kept.first_round[draw.number] = outcome.passed
                    if outcome.answer:
                        (self.base_totals, self.head_totals)[side].add(
                            outcome.answer, outcome.results
                        )
            if outcome.passed is not None:
                errors_in_a_row.clear()
            elif draw.stream != "screen":
                errors_in_a_row[draw.case] += 1
                spread = len(errors_in_a_row) >= _OUTAGE_CASES
                if spread and errors_in_a_row.total() >= _OUTAGE_ERRORS:
                    raise _Outage

        with suppress(_Outage):  # the pairs that were not run stay errors
            await self.runner.stream(trials, take)
        return [(base, head) for base, head in results]

    def _trial(self, target: Target, side: str, record: CaseRecord, pair: Pair) -> Trial:
        scope = "" if pair.stream == "screen" else f"{self.id}/{side}"
        draw = Draw(record.case.name, pair.stream, pair.number, scope)
        return Trial(target, record.case, draw, self.graders)
