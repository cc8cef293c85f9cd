"""Runs a map's rounds. Importing this imports numpy and scipy."""

from collections import Counter
from collections.abc import Callable, Sequence

from registry.models.types import CallFailed, RunStopped
from registry.redaction import Redactor
from registry.report.shape.polytope import PolytopeReport
from registry.stages.explore import summary
from registry.stages.explore.brief import Brief, Status
from registry.stages.explore.journal import Journal
from registry.stages.explore.mutation import Mutator
from registry.stages.explore.steps import Judged, Mutant, Scenario
from registry.stats.polytope.survey import Survey
from registry.trials.runner import Outcome, Runner, together

_MOST_ERRORS = 0.2


class Mapping:
    def __init__(
        self,
        brief: Brief,
        runner: Runner,
        mutator: Mutator,
        journal: Journal,
        redactor: Redactor,
        watch: Callable[[Status], None] | None,
    ) -> None:
        self._brief, self._runner, self._mutator = brief, runner, mutator
        self._journal, self._redactor, self._watch = journal, redactor, watch
        self._status = Status(brief.trials)
        self._trials: dict[int, Judged] = {}

    async def run(self, alpha: float) -> PolytopeReport:
        brief = self._brief
        survey = Survey(
            len(brief.names), sides=len(brief.sides), threshold=brief.threshold, seed=brief.seed
        )
        stopped = None
        while len(survey) < brief.trials and not stopped:
            points = enumerate(survey.next_round()[: brief.trials - len(survey)], len(survey))
            scenarios = [Scenario.at(brief, index, point) for index, point in points]
            await self._round(scenarios)
            for scenario in scenarios:
                survey.record(scenario.point, self._trials[scenario.index].result)
            stopped = self._too_many_errors()
            if self._watch and not stopped:
                self._status.coverage = summary.coverage(survey, 0)
                self._watch(self._status)
        if not stopped:
            self._journal.finish()
        trials = [self._trials[index] for index in range(len(survey))]
        return summary.polytope_report(brief, survey, trials, alpha, stopped)

    async def _round(self, scenarios: Sequence[Scenario]) -> None:
        fresh = []
        for scenario in scenarios:
            if known := self._journal.recall(scenario):
                self._status.resumed += 1
                self._take(known)
            else:
                fresh.append(scenario)
        mutants = list(filter(None, await together([self._mutant(each) for each in fresh])))
        sides = len(self._brief.sides)
        arrived: list[dict[int, Outcome]] = [{} for _ in mutants]

        def take(position: int, outcome: Outcome) -> None:
            number, side = divmod(position, sides)
            arrived[number][side] = outcome
            if len(arrived[number]) == sides:
                outcomes = [arrived[number].pop(each) for each in range(sides)]
                judged = mutants[number].judged(outcomes, self._redactor)
                self._journal.note(judged)
                self._take(judged)

        await self._runner.stream([t for each in mutants for t in each.trials(self._brief)], take)

    async def _mutant(self, scenario: Scenario) -> Mutant | None:
        try:
            return await scenario.mutated(self._mutator)
        except CallFailed as error:
            if isinstance(error, RunStopped) and str(error) not in self._runner.stops:
                self._runner.stops.append(str(error))
            self._take(Judged(scenario, error=str(error)))
            return None

    def _take(self, judged: Judged) -> None:
        self._trials[judged.scenario.index] = judged
        self._status.done += 1
        self._status.errors += judged.error is not None
        if self._watch:
            self._status.found += filter(None, [summary.found(self._brief, judged)])
            self._watch(self._status)

    def _too_many_errors(self) -> str | None:
        errors, done = self._status.errors, self._status.done
        if errors <= _MOST_ERRORS * done:
            return None
        causes = Counter(trial.error for _, trial in sorted(self._trials.items()) if trial.error)
        return (
            f"Too many errors: {errors:,} of {done:,} trials got no verdict, and the limit is "
            f"{_MOST_ERRORS:.0%}. The most common: {causes.most_common(1)[0][0]}"
        )
