"""One trial, from a scenario to a judged answer, and the journal that lets a run resume."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from registry.catalog.cases import Case
from registry.engine.runner import Outcome, Trial
from registry.features.explore.mutation import Mutator
from registry.features.explore.spec import Origin, PolytopeSpec
from registry.models.types import Draw
from registry.redaction import Redactor
from registry.wording import shortened

_LONGEST_ANSWER = 2000


@dataclass(frozen=True)
class Scenario:
    index: int
    point: tuple[float, ...]
    origin: Origin
    draw: Draw

    @classmethod
    def at(cls, spec: PolytopeSpec, index: int, point: tuple[float, ...]) -> "Scenario":
        """Cycles through the origins, reshuffled each time, so that none is tied to an axis."""
        lap, turn = divmod(index, len(spec.origins))
        origin = Random(f"{spec.seed}/{lap}").sample(spec.origins, len(spec.origins))[turn]
        return cls(index, point, origin, Draw(origin.case.name, "explore", index, str(spec.seed)))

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

    def trials(self, spec: PolytopeSpec) -> list[Trial]:
        """Every side gets the same text."""
        return [Trial(side, self.case, self.scenario.draw, spec.graders) for side in spec.sides]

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


class _Line(BaseModel):
    """One trial, or the number of trials with which a run finished."""

    format: Literal[1]
    index: int | None = None
    point: tuple[float, ...] = ()
    sides: list[SideVerdict] = Field([], max_length=1)
    input: dict[str, str] | None = None
    finished: int = 0


class Journal:
    """One JSON line for each trial. It only saves calls, so a fault in it never stops a run.

    We cannot tell when a function or an app has changed. So a finished run's trials are reused
    only by a run that asks for more trials, and repeating the same command measures again.
    """

    def __init__(self, path: Path | None, budget: int, redactor: Redactor) -> None:
        self._path, self._budget, self._redactor = path, budget, redactor
        lines = list(self._read())
        if path and any(line.finished >= budget for line in lines):
            lines = []
            with suppress(OSError):
                path.unlink()
        self._known = {line.index: line for line in lines if line.sides}

    def recall(self, scenario: Scenario) -> Judged | None:
        line = self._known.get(scenario.index)
        if line is None or line.point != scenario.point:
            return None
        return Judged(scenario, line.sides, line.input)

    def note(self, judged: Judged) -> None:
        """An error is left out, so that it is tried again."""
        if judged.error is None:
            index, point = judged.scenario.index, judged.scenario.point
            self._append(
                index=index, point=point, sides=judged.verdicts, input=judged.failing_input
            )

    def finish(self) -> None:
        self._append(finished=self._budget)

    def _append(self, **line: object) -> None:
        if self._path is None:
            return
        text = json.dumps({"format": 1, **self._redactor.data(line)})
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="ascii") as file:
                file.write(f"\n{text}")  # a line that a kill cut short must not swallow this one

    def _read(self) -> Iterator[_Line]:
        with suppress(OSError):
            for text in self._path.read_bytes().splitlines() if self._path else ():
                with suppress(ValueError):
                    yield _Line.model_validate(json.loads(text))
