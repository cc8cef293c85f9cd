"""One trial in four typed steps: Scenario → Mutant → the target's Answer → Judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.models.types import Draw
from registry.redaction import Redactor
from registry.stages.explore.brief import Brief, Origin
from registry.stages.explore.mutation import Mutator
from registry.trials.runner import Outcome, Trial
from registry.wording import shortened

_LONGEST_ANSWER = 2000


@dataclass(frozen=True)
class Scenario:
    index: int
    point: tuple[float, ...]
    origin: Origin
    draw: Draw

    @classmethod
    def at(cls, brief: Brief, index: int, point: tuple[float, ...]) -> "Scenario":
        """Origins take turns, in a new order each lap, so that none is tied to an axis."""
        lap, turn = divmod(index, len(brief.origins))
        origin = Random(f"{brief.seed}/{lap}").sample(brief.origins, len(brief.origins))[turn]
        return cls(index, point, origin, Draw(origin.case.name, "explore", index, str(brief.seed)))

    async def mutated(self, mutator: Mutator) -> "Mutant":
        """Raises CallFailed."""
        texts = self.origin.case.input
        changed = {
            name: await mutator.mutate(texts[name], self.point, protected, self.draw)
            for name, protected in self.origin.protected.items()
        }
        return Mutant(self, changed)


@dataclass(frozen=True)
class Mutant:
    scenario: Scenario
    changed: dict[str, str]

    @property
    def case(self) -> Case:
        origin = self.scenario.origin.case
        return replace(origin, input={**origin.input, **self.changed})

    def trials(self, brief: Brief) -> list[Trial]:
        """Every side gets the same text."""
        return [Trial(side, self.case, self.scenario.draw, brief.graders) for side in brief.sides]

    def judged(self, outcomes: Sequence[Outcome], redactor: Redactor) -> "Judged":
        scenario = self.scenario
        if errors := [outcome.error for outcome in outcomes if outcome.error is not None]:
            return Judged(scenario, error=errors[0])
        verdicts = [SideVerdict.of(outcome, redactor) for outcome in outcomes]
        return Judged(scenario, verdicts, {} if verdicts[-1].passed else self.changed)


class SideVerdict(NamedTuple):
    passed: bool
    answer: str
    reason: str

    @classmethod
    def of(cls, outcome: Outcome, redactor: Redactor) -> "SideVerdict":
        """Masked here, as the dashboard shows it before any report exists."""
        reason = "; ".join(result.message or result.name for result in outcome.failures)
        answer = redactor.text(outcome.answer.text if outcome.answer else "")
        return cls(not outcome.failures, shortened(answer, _LONGEST_ANSWER), redactor.text(reason))


class Judged(NamedTuple):
    scenario: Scenario
    verdicts: Sequence[SideVerdict] = ()  # base first; none after an error on either side
    failing_input: dict[str, str] | None = None  # kept only when head failed
    error: str | None = None

    @property
    def result(self) -> list[bool] | None:
        return [verdict.passed for verdict in self.verdicts] or None
