"""Runs a polytope's trials round by round, and reports the result. Imports numpy and scipy."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence

from registry.engine.runner import Outcome, Runner, together
from registry.features.explore.mutation import Mutator
from registry.features.explore.polytope import estimate, geometry, slices
from registry.features.explore.polytope.sampling import ORIGIN_TRIALS, Survey
from registry.features.explore.spec import Found, PolytopeSpec, Status
from registry.features.explore.trials import Journal, Judged, Mutant, Scenario
from registry.models.types import CallFailed, RunStopped
from registry.redaction import Redactor
from registry.report.shape import (
    Failure,
    Hull,
    Interval,
    Mark,
    Pairs,
    Plane,
    PolytopeReport,
    Region,
    Tally,
)

_FAILURES = 10
_DRAWN_DIMENSIONS = 4  # the weakest four are drawn, as six pairs
_MOST_ERRORS = 0.2


def coverage(survey: Survey, side: int) -> Interval | None:
    value, half_width = found = estimate.coverage(survey.surface(side))
    if not found.resolved:
        return None
    # If no trial passed, any coverage above 0 comes only from the prior, so report 0.
    return _interval(value if survey.measured()[1][:, side].any() else 0.0, half_width)


def _as_failure(spec: PolytopeSpec, judged: Judged) -> Found | None:
    """The trial as a failure of head, unless base fails it too."""
    scenario, verdicts = judged.scenario, judged.verdicts
    if not judged.failing_input or not all(verdict.passed for verdict in verdicts[:-1]):
        return None
    failure = Failure(
        trial=scenario.index,
        origin=scenario.origin.case.id,
        at=dict(zip(spec.names, scenario.point, strict=True)),
        input=judged.failing_input,
        answer=verdicts[-1].answer,
        reason=verdicts[-1].reason,
        base_answer=verdicts[0].answer if spec.base else None,
    )
    return Found(failure, Mutant(scenario, judged.failing_input).case)


def polytope_report(
    spec: PolytopeSpec, survey: Survey, trials: Sequence[Judged], alpha: float, stopped: str | None
) -> PolytopeReport:
    regions = [_counted(trials, side) for side in range(survey.sides)]
    report = PolytopeReport(
        base=regions[0] if spec.base else None,
        head=regions[-1],
        dimensions=spec.names,
        threshold=spec.threshold,
        seed=spec.seed,
        stopped=stopped,
        failures=_mildest(spec, trials),
        marks=[_mark(trial) for trial in trials],
    )
    if stopped:
        return report
    order = estimate.weakest_first(survey.surface(survey.sides - 1))
    for side, region in enumerate(regions):
        _describe(region, spec.names, survey, side, sorted(order[:_DRAWN_DIMENSIONS]))
    if spec.base:
        change = estimate.change(survey)
        low, high = (round(max(-1, min(1, bound)), 4) for bound in change.bounds(alpha))
        report.difference = Interval(estimate=round(change.coverage.value, 4), low=low, high=high)
        report.pairs = Pairs(
            broke=change.broke, fixed=change.fixed, p_value=change.p_value, alpha=alpha
        )
        report.blocks = change.blocks(alpha)
    return report


def _interval(value: float, half_width: float) -> Interval:
    low, high = max(0, value - half_width), min(1, value + half_width)
    return Interval(estimate=round(value, 4), low=round(low, 4), high=round(high, 4))


def _mildest(spec: PolytopeSpec, trials: Sequence[Judged]) -> list[Failure]:
    distinct: dict[object, Failure] = {}
    for trial in sorted(trials, key=lambda trial: sum(trial.scenario.point)):
        if len(distinct) < _FAILURES and (failed := _as_failure(spec, trial)):
            key = (failed.failure.origin, *failed.failure.input.values())
            distinct.setdefault(key, failed.failure)
    return list(distinct.values())


def _mark(trial: Judged) -> Mark:
    base, head = [None, None, *(trial.result or ())][-2:]
    return Mark(at=list(trial.scenario.point), base=base, head=head)


def _tally(trials: Sequence[Judged], side: int) -> Tally:
    results = [trial.result[side] for trial in trials if trial.result]
    passed = sum(results)
    return Tally(passed=passed, failed=len(results) - passed, errors=len(trials) - len(results))


def _counted(trials: Sequence[Judged], side: int) -> Region:
    at_origin = trials[:ORIGIN_TRIALS]
    failing = {t.scenario.origin.case.id for t in at_origin if t.result and not t.result[side]}
    return Region(
        coverage=None,
        trials=_tally(trials, side),
        origin=_tally(at_origin, side),
        failing_origins=sorted(failing),
    )


def _describe(
    region: Region, names: Sequence[str], survey: Survey, side: int, drawn: Sequence[int]
) -> None:
    """If the coverage is unresolved, the side gets a heat map but no boundary, limit or hull."""
    surface = survey.surface(side)
    region.coverage = coverage(survey, side)
    axes: tuple[int, ...] = ()
    if region.coverage:
        region.weakest = [names[axis] for axis in estimate.weakest_first(surface)]
        if (limits := estimate.limits(surface)) is not None:
            # Rounded down, because "safe up to" is a promise.
            region.limits = {
                name: math.floor(limits[at] * 100) / 100 for at, name in enumerate(names)
            }
        axes, (vertices, volume) = estimate.polytope(surface)
        region.hull = Hull(
            volume=round(volume, 4),
            vertices=vertices.round(4).tolist(),
            dimensions=[names[axis] for axis in axes],
        )
    for pair in itertools.combinations(drawn, min(2, len(drawn))):
        chance, boundary = slices.plane(surface, pair)
        outline = []
        if len(pair) == 2 and set(pair) <= set(axes):
            seen = geometry.shadow(vertices, (axes.index(pair[0]), axes.index(pair[1])))
            outline = [(x, y) for x, y in seen.round(3).tolist()]
        region.planes.append(
            Plane(
                across=names[pair[0]],
                up=names[pair[1]] if len(pair) == 2 else None,
                chance=chance.round(3).tolist(),
                boundary=boundary.round(3).tolist() if region.coverage else [],
                hull=outline,
            )
        )


class Explorer:
    def __init__(
        self,
        spec: PolytopeSpec,
        runner: Runner,
        mutator: Mutator,
        journal: Journal,
        redactor: Redactor,
        watch: Callable[[Status], None] | None,
    ) -> None:
        self._spec, self._runner, self._mutator = spec, runner, mutator
        self._journal, self._redactor, self._watch = journal, redactor, watch
        self._status = Status(spec.trials)
        self._trials: dict[int, Judged] = {}

    async def run(self, alpha: float) -> PolytopeReport:
        spec = self._spec
        survey = Survey(
            len(spec.names), sides=len(spec.sides), threshold=spec.threshold, seed=spec.seed
        )
        stopped = None
        while len(survey) < spec.trials and not stopped:
            points = enumerate(survey.next_round()[: spec.trials - len(survey)], len(survey))
            scenarios = [Scenario.at(spec, index, point) for index, point in points]
            await self._round(scenarios)
            for scenario in scenarios:
                survey.record(scenario.point, self._trials[scenario.index].result)
            stopped = self._too_many_errors()
            if self._watch and not stopped:
                self._status.coverage = coverage(survey, 0)
                self._watch(self._status)
            if spec.base and spec.may_stop_early and estimate.sides_agree(survey):
                break
        if not stopped:
            self._journal.finish()
        trials = [self._trials[index] for index in range(len(survey))]
        return polytope_report(spec, survey, trials, alpha, stopped)

    async def _round(self, scenarios: Sequence[Scenario]) -> None:
        fresh = []
        for scenario in scenarios:
            if known := self._journal.recall(scenario):
                self._status.resumed += 1
                self._take(known)
            else:
                fresh.append(scenario)
        mutants = list(filter(None, await together([self._mutant(each) for each in fresh])))
        sides = len(self._spec.sides)
        arrived: list[dict[int, Outcome]] = [{} for _ in mutants]

        def take(position: int, outcome: Outcome) -> None:
            number, side = divmod(position, sides)
            arrived[number][side] = outcome
            if len(arrived[number]) == sides:
                outcomes = [arrived[number].pop(each) for each in range(sides)]
                judged = mutants[number].judged(outcomes, self._redactor)
                self._journal.note(judged)
                self._take(judged)

        await self._runner.stream([t for each in mutants for t in each.trials(self._spec)], take)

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
            self._status.found += filter(None, [_as_failure(self._spec, judged)])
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
