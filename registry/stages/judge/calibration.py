"""How well a judge model tells flawed prompts from sound ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from registry.catalog.calibration import LabelledPair, load_pairs
from registry.catalog.judges import Judge, chosen_judges
from registry.report.shape.common import Interval, Skipped, Verdict
from registry.report.shape.judges import Calibration, Rate
from registry.report.shape.run import PromptReport, Reason
from registry.settings import ModelSettings
from registry.stages.contract import Contribution, Job, Plan, PlannedCall, Scope
from registry.stats.intervals import rate_interval
from registry.stats.signs import sign_test
from registry.trials.reviewing import Reviewed, Reviewer, run_reviews
from registry.trials.runner import Runner, together
from registry.wording import counted, listed

FLAGGED = 3  # a score of this or less: any major finding, or three minor ones
SIGNIFICANCE = 0.05
_FEWEST_PAIRS = 5  # with fewer, even a perfect ranking is not significant


def plan_calibration(scope: Scope, model: ModelSettings) -> Plan:
    planned, options = Plan(), scope.options
    pairs = load_pairs(scope.head, options.cases)
    exams = []
    for judge in chosen_judges(scope.head, options.judges):
        if its := [pair for pair in pairs if pair.judge == judge.id][: options.trials]:
            exams.append(_Exam(scope, judge, its, model))
        else:
            reason = f"{judge.id} has no labelled pairs"
            planned.known.skipped.append(Skipped(stage="judge", reason=reason))
    planned.jobs += [CalibrationJob(exams, model)] if exams else []
    return planned


@dataclass(frozen=True)
class _Marked:
    """A pair's reviews. Rates use the first of each prompt, so that their terms are independent."""

    pair: LabelledPair
    sound: Sequence[Reviewed]
    flawed: Sequence[Reviewed]


class _Exam:
    def __init__(
        self, scope: Scope, judge: Judge, pairs: Sequence[LabelledPair], model: ModelSettings
    ) -> None:
        self.judge, self._pairs, self._repeat = judge, pairs, scope.options.repeat or 1
        reviewers = [
            Reviewer(judge, text, model, scope.resources.pool)
            for pair in pairs
            for text in (pair.sound, pair.flawed)
        ]
        self.wanted = [(who, who.draw(n)) for who in reviewers for n in range(self._repeat)]

    async def sit(self, runner: Runner) -> Calibration:
        arrived = iter(await run_reviews(runner, self.wanted))

        def of_one_prompt() -> list[Reviewed]:
            return [next(arrived) for _ in range(self._repeat)]

        return _measured([_Marked(pair, of_one_prompt(), of_one_prompt()) for pair in self._pairs])


class CalibrationJob(Job):
    label = "calibration"

    def __init__(self, exams: Sequence[_Exam], model: ModelSettings) -> None:
        self.entry, self.models, self._exams = PromptReport(id="judges"), [model], exams

    def first_round(self) -> Iterator[PlannedCall]:
        return (PlannedCall(who.call, draw) for exam in self._exams for who, draw in exam.wanted)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        results = await together([exam.sit(runner) for exam in self._exams])
        name = self.models[0].name
        entries = [
            PromptReport(
                id=exam.judge.prompt.id,
                head_version=exam.judge.version.name,
                head_model=name,
                content_hash=exam.judge.fingerprint,
                verdict=_verdict(result),
                calibration=result,
            )
            for exam, result in zip(self._exams, results, strict=True)
        ]
        by_judge = {e.judge.id: result for e, result in zip(self._exams, results, strict=True)}
        return Contribution(entries, [_conclusion(name, by_judge)])


def _measured(marked: Sequence[_Marked]) -> Calibration:
    prompts = [reviews for each in marked for reviews in (each.sound, each.flawed)]
    failed = [reviewed for reviews in prompts for reviewed in reviews if reviewed.error]
    caught = [(m.pair, score <= FLAGGED) for m in marked if (score := m.flawed[0].score)]
    alarms = [(m.pair, score <= FLAGGED) for m in marked if (score := m.sound[0].score)]
    scores = [[r.score for r in reviews if r.score] for reviews in prompts]
    gaps = [a - b for m in marked if (a := m.sound[0].score) and (b := m.flawed[0].score)]
    right, wrong = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    return Calibration(
        pairs=len(marked),
        labelled_by=sorted({each.pair.labelled_by for each in marked}),
        reviews=sum(map(len, prompts)),
        no_verdict=sum(reviewed.replied for reviewed in failed),
        unanswered=sum(not reviewed.replied for reviewed in failed),
        caught=_rate([hit for _, hit in caught]),
        caught_subtle=_rate([hit for pair, hit in caught if pair.subtle]),
        false_alarms=_rate([hit for _, hit in alarms]),
        agreement=_rate([len(set(each)) == 1 for each in scores if len(each) > 1]),
        ranked_right=right,
        ranked_wrong=wrong,
        p_value=sign_test(right, wrong),
        better_than_chance=sign_test(right, wrong) < SIGNIFICANCE,
        missed=[pair.id for pair, hit in caught if not hit],
        falsely_flagged=[pair.id for pair, hit in alarms if hit],
        first_fault=min(failed, key=lambda reviewed: reviewed.replied).error if failed else None,
    )


def _rate(hits: Sequence[bool]) -> Rate:
    interval = Interval(**rate_interval(sum(hits), len(hits))._asdict()) if hits else None
    return Rate(hits=sum(hits), of=len(hits), interval=interval)


def _verdict(result: Calibration) -> Verdict:
    if result.unanswered or result.no_verdict == result.reviews:
        return "error"
    return "pass" if result.better_than_chance else "inconclusive"


def _conclusion(model: str, by_judge: dict[str, Calibration]) -> Reason:
    results = list(by_judge.values())
    pairs, reviews = sum(r.pairs for r in results), sum(r.reviews for r in results)
    right, wrong = sum(r.ranked_right for r in results), sum(r.ranked_wrong for r in results)
    if lost := [result for result in results if result.unanswered]:
        count = f"{sum(result.unanswered for result in lost)} of {counted(reviews, 'review')}"
        return Reason(verdict="error", text=f"{count} got no answer: {lost[0].first_fault}")
    if sum(result.no_verdict for result in results) == reviews:
        why = f"it gave no valid verdict in {counted(reviews, 'review')}"
        return Reason(verdict="error", text=f"{model} is no better than chance: {why}")
    ranked = f"it scored the flawed prompt lower in {right} of {counted(pairs, 'pair')}"
    ranked += f" and higher in {wrong}"
    weak = [id for id, result in by_judge.items() if not result.better_than_chance]
    if not weak:
        return Reason(verdict="pass", text=f"{model} is better than chance: {ranked}")
    if pairs < _FEWEST_PAIRS:
        text = f"too few pairs to tell {model} from chance: {ranked}"
    elif sign_test(right, wrong) >= SIGNIFICANCE:
        text = f"{model} is no better than chance: {ranked}"
    else:
        text = f"{model} beats chance overall ({ranked}), which is not shown for {listed(weak, 5)}"
    return Reason(verdict="inconclusive", text=text)
