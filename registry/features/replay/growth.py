"""`gate.max_growth`: blocks a change whose mean tokens or cost for one case grew too much."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from statistics import fmean
from typing import Literal

from registry.checks.answer import Answer
from registry.engine.questions import UNCHECKED
from registry.engine.run import Contribution, Job, PlannedCall, Run
from registry.engine.runner import Runner, Trial
from registry.engine.subjects import Change, Subject
from registry.engine.suite import Suite
from registry.engine.suite_job import baseline_suite
from registry.engine.suite_report import acceptances
from registry.models.types import CallFailed, Draw
from registry.report.sections.growth import sentence
from registry.report.shape import Growth, Reason, worst
from registry.settings.types import MaxGrowth
from registry.stats.growth import is_positive

NAME = "growth"  # what `registry accept --suite` calls it
Measure = Literal["tokens", "cost"]
_Pairs = list[list[tuple[Answer, Answer]]]  # by case: base's and head's answers
_FEWEST_PAIRS = 12
_LOOKS = (1, 2, 4)  # fresh samples so far, in batches
_UNKNOWN = {
    "tokens": "the provider reports no token counts",
    "cost": "its cost is unknown; add price to its model in registry.toml",
}


def growth_jobs(run: Run, change: Change[Subject]) -> list[Job]:
    is_limited = run.policy.gate.max_growth != MaxGrowth()
    if not (is_limited and change.base and change.behaviour_changed and change.head.has_model):
        return []
    suite = baseline_suite(run, change, NAME)
    return [GrowthJob(run, suite)] if suite.cases else []


class GrowthJob(Job):
    """The replay's samples pick what looks too large, and fresh ones must confirm it."""

    label = NAME

    def __init__(self, run: Run, suite: Suite) -> None:
        assert suite.change and suite.base
        self.entry, self._suite, self._sides = (
            run.entry(suite.change),
            suite,
            (suite.base, suite.head),
        )
        self.models = [*suite.head.models, *suite.base.models]
        self.paths = [*suite.change.head.sent_paths, *{c.path for c in suite.cases if c.path}]
        self.gated = int(not (suite.exempt or suite.accepted_whole))
        most = run.policy.gate.max_growth
        limits: dict[Measure, float | None] = {"tokens": most.tokens, "cost": most.cost}
        self._limits = {measure: limit for measure, limit in limits.items() if limit is not None}

    def first_round(self) -> Iterator[PlannedCall]:
        return iter(())

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        part = Contribution(excuses=acceptances(self.subject, self._suite, "its growth"))
        grown: list[Growth] = []
        try:
            first = await self._sample(runner, "screen", range(1))
            for measure in self._limits:
                if any(_amount(a, measure) is None for each in first for a in each[0]):
                    self._unchecked(part, _UNKNOWN[measure])
                elif fmean(each[0] for each in self._excess(first, measure)) > 0:
                    share = alpha / (len(self._limits) * len(_LOOKS))
                    grown += await self._confirmed(runner, measure, share, part)
        except CallFailed as error:
            self._unchecked(part, str(error))
        accepted = ", which was accepted" if self._suite.accepted_whole else ""
        part.reasons += [
            Reason(
                verdict="block" if g.blocks else "pass", text=sentence(self.subject, g) + accepted
            )
            for g in grown
        ]
        if part.reasons:
            update = {"growth": grown, "verdict": worst(r.verdict for r in part.reasons)}
            part.prompts.append(self.entry.model_copy(update=update))
        return part

    async def _confirmed(
        self, runner: Runner, measure: Measure, alpha: float, part: Contribution
    ) -> list[Growth]:
        batch = max(2, ceil(_FEWEST_PAIRS / len(self._suite.cases)))
        for batches in _LOOKS:
            pairs = await self._sample(runner, NAME, range(batches * batch))
            excess = self._excess(pairs, measure)
            if is_positive(excess, alpha):
                base, head = (
                    fmean(_amount(pair[side], measure) or 0 for each in pairs for pair in each)
                    for side in (0, 1)
                )
                limit, blocks = self._limits[measure], bool(self.gated)
                return [Growth(measure=measure, base=base, head=head, limit=limit, blocks=blocks)]
            if sum(map(sum, excess)) <= 0:
                return []
        self._unchecked(part, f"growth in {measure} past the limit is neither shown nor ruled out")
        return []

    def _excess(self, pairs: _Pairs, measure: Measure) -> list[list[float]]:
        """How far head is above the limit in each pair. Rounding keeps the limit itself within."""
        allowed = 1 + self._limits[measure]
        return [
            [
                round((_amount(head, measure) or 0) - allowed * (_amount(base, measure) or 0), 12)
                for base, head in each
            ]
            for each in pairs
        ]

    async def _sample(self, runner: Runner, stream: str, numbers: Sequence[int]) -> _Pairs:
        """Raises CallFailed, since a mean over the answers that happened to arrive is biased."""
        suite = self._suite
        scopes = [
            "" if stream == "screen" else f"{suite.comparison_id}/{s}" for s in ("base", "head")
        ]
        trials = [
            Trial(target, replace(case, expectation=UNCHECKED), Draw(case.name, stream, n, scope))
            for case in suite.cases
            for n in numbers
            for target, scope in zip(self._sides, scopes, strict=True)
        ]
        outcomes = await runner.run(trials)
        if error := next((outcome.error for outcome in outcomes if outcome.error), None):
            raise CallFailed(error)
        answers = (outcome.answer for outcome in outcomes if outcome.answer)
        return [[(next(answers), next(answers)) for _ in numbers] for _ in suite.cases]

    def _unchecked(self, part: Contribution, why: str) -> None:
        if self.gated:
            text = f"max_growth could not be checked for {self.subject}: {why}"
            part.reasons.append(Reason(verdict="inconclusive", text=text))


def _amount(answer: Answer, measure: Measure) -> float | None:
    if answer.input_tokens == 0:  # some servers send zeros in place of counts
        return None
    if measure == "cost":
        return answer.cost
    if answer.input_tokens is None or answer.output_tokens is None:
        return None
    return answer.input_tokens + answer.output_tokens
