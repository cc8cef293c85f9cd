"""Draws for one suite on one or two targets, as the gate asks for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from registry.models.types import Draw
from registry.stats.gate import Gate, Pair, Result
from registry.targets.base import Target
from registry.trials.records import CaseRecord, Totals
from registry.trials.runner import Grader, Outcome, Runner, Trial

NEW_CASE_DRAWS = 5


@dataclass
class Comparison:
    """`id` names everything that a verdict depends on. Confirmations are fresh for each id."""

    runner: Runner
    base: Target | None
    head: Target
    graders: Sequence[Grader]
    id: str
    screen: int
    base_totals: Totals = field(default_factory=Totals)
    head_totals: Totals = field(default_factory=Totals)

    async def first_round(self, records: Sequence[CaseRecord]) -> None:
        """Screen cases that no gate will judge."""
        positions = range(len(records))
        pairs = [Pair("screen", case, n) for case in positions for n in range(self.screen)]
        await self._draw(records, pairs)

    async def gated(self, records: Sequence[CaseRecord], alpha: float) -> Gate:
        gate = Gate(len(records), alpha, self.screen)
        while pairs := gate.next_round():
            gate.record(await self._draw(records, pairs))
        return gate

    async def always_failing(self, records: Sequence[CaseRecord]) -> list[CaseRecord]:
        """The screened cases that fail their first five draws on head."""
        first = range(min(self.screen, NEW_CASE_DRAWS))
        failing = [r for r in records if all(r.head.first_round[n] is False for n in first)]
        more = [(record, n) for record in failing for n in range(len(first), NEW_CASE_DRAWS)]
        trials = [
            Trial(self.head, r.case, Draw(r.case.name, "screen", n), self.graders) for r, n in more
        ]
        spared = set()
        for (record, _), trial, outcome in zip(
            more, trials, await self.runner.run(trials), strict=True
        ):
            record.head.add(outcome, trial.draw)
            if outcome.passed is not False:
                spared.add(record.case.name)
        return [record for record in failing if record.case.name not in spared]

    async def _draw(self, records: Sequence[CaseRecord], pairs: Sequence[Pair]) -> list[Result]:
        # Sides that behave alike share each draw: noise alone cannot then look like a change.
        alike = self.base is not None and self.base.fingerprint == self.head.fingerprint
        trials: list[Trial] = []
        owners: list[tuple[int, tuple[int, ...]]] = []  # a pair's position, and 0 base or 1 head
        for position, pair in enumerate(pairs):
            record = records[pair.case]
            if self.base and record.base and not alike:
                trials.append(self._trial(self.base, "base", record, pair))
                owners.append((position, (0,)))
            trials.append(self._trial(self.head, "head", record, pair))
            owners.append((position, (0, 1) if alike and record.base else (1,)))
        results: list[list[bool | None]] = [[None, None] for _ in pairs]

        def take(index: int, outcome: Outcome) -> None:
            position, sides = owners[index]
            record, draw = records[pairs[position].case], trials[index].draw
            for side in sides:
                results[position][side] = outcome.passed
                kept = record.base if side == 0 and record.base else record.head
                kept.add(outcome, draw)
                if draw.stream == "screen":
                    kept.first_round[draw.number] = outcome.passed
                    if outcome.answer:
                        (self.base_totals, self.head_totals)[side].add(
                            outcome.answer, outcome.results
                        )

        await self.runner.stream(trials, take)
        return [(base, head) for base, head in results]

    def _trial(self, target: Target, side: str, record: CaseRecord, pair: Pair) -> Trial:
        scope = "" if pair.stream == "screen" else f"{self.id}/{side}"
        draw = Draw(record.case.name, pair.stream, pair.number, scope)
        return Trial(target, record.case, draw, self.graders)
