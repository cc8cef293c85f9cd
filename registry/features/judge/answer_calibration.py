"""Measures the judges of answers, `prefer` and `rubric`, against answers that are labelled."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import model_validator

from registry.catalog.cases import Case
from registry.catalog.files import Name
from registry.checks.answer import Answer
from registry.engine.asking import AnswerVerdict
from registry.engine.graders import RUBRIC, JudgeGrader
from registry.engine.judges import PREFER, Judge, prefer_judge, rubric_judge
from registry.engine.preferring import Choice, Comparer, Judgement
from registry.engine.questions import UNCHECKED, Question, Replied, ask_all
from registry.engine.run import Contribution, Job, PlannedCall, Run
from registry.engine.runner import Runner
from registry.models.types import Draw
from registry.report.shape import Calibration, Interval, PromptReport, Rate, Reason
from registry.settings import ModelSettings
from registry.shapes import Shape
from registry.stats.intervals import exact_test, rate_interval, sign_test
from registry.stats.preference import follows_position
from registry.wording import counted

ANSWER_JUDGES = (PREFER, RUBRIC)
SIGNIFICANCE = 0.05
T = TypeVar("T")


class AnswerEntry(Shape):
    id: Name
    criterion: Name  # the rubric, or what `prefer` compares by
    input: dict[str, Any] = {}
    good: Name | None = None  # the better answer, or one that meets the rubric
    bad: Name | None = None

    @model_validator(mode="after")
    def _has_an_answer(self) -> "AnswerEntry":
        if not (self.good or self.bad):
            raise ValueError("give good, bad or both")
        if (self.good or "").split() == (self.bad or "").split():
            raise ValueError("the bad answer is the same as the good one")
        return self


@dataclass(frozen=True)
class LabelledAnswers:
    id: str  # "<file's stem>/<id>"
    judge: str
    labelled_by: str
    entry: AnswerEntry

    @property
    def case(self) -> Case:
        return Case(self.id, "calibration", self.entry.input, UNCHECKED)

    @property
    def bad_is_longer(self) -> bool:
        good, bad = self.entry.good, self.entry.bad
        return bool(good and bad and len(bad.split()) > len(good.split()))


def rate(hits: Sequence[bool]) -> Rate:
    interval = Interval(**rate_interval(sum(hits), len(hits))._asdict()) if hits else None
    return Rate(hits=sum(hits), of=len(hits), interval=interval)


def calibration_entry(judge: Judge, model: ModelSettings) -> PromptReport:
    return PromptReport(
        id=judge.prompt.id,
        head_version=judge.version.name,
        head_model=model.name,
        content_hash=judge.fingerprint,
    )


def answer_calibration(
    run: Run, name: str, labelled: Sequence[LabelledAnswers], model: ModelSettings
) -> Job:
    return (_PreferCalibration if name == PREFER else _RubricCalibration)(run, labelled, model)


class _AnswerCalibration(Job, ABC, Generic[T]):
    label = "calibration"

    def __init__(
        self,
        judge: Judge,
        labelled: Sequence[LabelledAnswers],
        model: ModelSettings,
        wanted: Sequence[tuple[Question[T], Draw]],
    ) -> None:
        self.entry, self.models = calibration_entry(judge, model), [model]
        self._name, self._labelled, self._wanted = judge.id, labelled, wanted

    def first_round(self) -> Iterator[PlannedCall]:
        return (PlannedCall(question.call, draw) for question, draw in self._wanted)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        replies = await ask_all(runner, self._wanted)
        failed = sorted((reply for reply in replies if reply.error), key=lambda r: r.replied)
        measures, summary, best_p_value = self._measure(replies)
        result = Calibration(
            pairs=len(self._labelled),
            labelled_by=sorted({each.labelled_by for each in self._labelled}),
            reviews=len(replies),
            no_verdict=sum(reply.replied for reply in failed),
            unanswered=sum(not reply.replied for reply in failed),
            first_fault=failed[0].error if failed else None,
            better_than_chance=measures["p_value"] < SIGNIFICANCE,
            **measures,
        )
        reason = self._conclusion(result, summary, enough=best_p_value < SIGNIFICANCE)
        update = {"calibration": result, "verdict": reason.verdict}
        return Contribution([self.entry.model_copy(update=update)], [reason])

    @abstractmethod
    def _measure(self, replies: Sequence[Replied[T]]) -> tuple[dict[str, Any], str, float]:
        """Its fields of `Calibration`, the result in words, and a flawless judge's p-value."""

    def _conclusion(self, result: Calibration, summary: str, enough: bool) -> Reason:
        model, role = self.models[0].name, f"as the {self._name} judge"
        if result.unanswered:
            count = f"{result.unanswered} of {counted(result.reviews, 'question')}"
            return Reason(verdict="error", text=f"{count} got no answer: {result.first_fault}")
        if result.no_verdict == result.reviews:
            why = f"it gave no valid verdict on {counted(result.reviews, 'question')}"
            return Reason(verdict="error", text=f"{model} is no better than chance {role}: {why}")
        if result.better_than_chance:
            return Reason(verdict="pass", text=f"{model} is better than chance {role}: {summary}")
        if result.follows_position:
            text = f"{model} is no better than chance {role}: it only follows position"
        elif enough:
            text = f"{model} is no better than chance {role}: {summary}"
        else:
            text = f"too few labelled answers to tell {model} from chance {role}: {summary}"
        return Reason(verdict="inconclusive", text=text)


class _PreferCalibration(_AnswerCalibration[Choice]):
    def __init__(self, run: Run, labelled: Sequence[LabelledAnswers], model: ModelSettings) -> None:
        comparer = Comparer(prefer_judge(run.head), model, run.resources.pool)
        wanted = [
            (question, Draw(each.id))
            for each in labelled
            for question in comparer.both_orders(
                each.entry.criterion, each.case, each.entry.bad or "", each.entry.good or ""
            )
        ]
        super().__init__(comparer.judge, labelled, model, wanted)

    def _measure(self, replies: Sequence[Replied[Choice]]) -> tuple[dict[str, Any], str, float]:
        both = map(Judgement, zip(replies[::2], replies[1::2], strict=True))
        judged = [(e, j) for e, j in zip(self._labelled, both, strict=True) if not j.error]
        right, wrong = (sum(j.score == score for _, j in judged) for score in (1, -1))
        by_position = sum(j.same_position for _, j in judged)
        measures = {
            "caught": rate([j.score == 1 for _, j in judged]),
            "caught_subtle": rate([j.score == 1 for each, j in judged if each.bad_is_longer]),
            "false_alarms": rate([j.score == -1 for _, j in judged]),
            "agreement": rate([j.agrees for _, j in judged]),
            "ranked_right": right,
            "ranked_wrong": wrong,
            "p_value": sign_test(right, wrong),
            "missed": [each.id for each, j in judged if j.score == 0],
            "falsely_flagged": [each.id for each, j in judged if j.score == -1],
            "follows_position": follows_position(by_position, len(judged)),
        }
        pairs = counted(len(judged), "pair")
        summary = f"it chose the better answer in {right} of {pairs} and the worse in {wrong}"
        return measures, summary, sign_test(len(self._labelled), 0)


class _RubricCalibration(_AnswerCalibration[AnswerVerdict]):
    """Rates use only each answer's first verdict, to stay independent."""

    def __init__(self, run: Run, labelled: Sequence[LabelledAnswers], model: ModelSettings) -> None:
        judge, self._repeat = rubric_judge(run.head), run.options.repeat or 1
        grader = JudgeGrader(RUBRIC, judge, model, run.resources.pool)
        self._answers = [
            (each, text, is_bad)
            for each in labelled
            for text, is_bad in ((each.entry.good, False), (each.entry.bad, True))
            if text
        ]
        wanted = [
            (
                grader.question(each.case, Answer(text), each.entry.criterion),
                Draw(each.id, number=n),
            )
            for each, text, _ in self._answers
            for n in range(self._repeat)
        ]
        super().__init__(judge, labelled, model, wanted)

    def _measure(
        self, replies: Sequence[Replied[AnswerVerdict]]
    ) -> tuple[dict[str, Any], str, float]:
        good: list[tuple[LabelledAnswers, bool]] = []  # each with whether the judge failed it
        bad: list[tuple[LabelledAnswers, bool]] = []
        steady = []
        for position, (each, _, is_bad) in enumerate(self._answers):
            own = replies[position * self._repeat : (position + 1) * self._repeat]
            if first := own[0].verdict:
                (bad if is_bad else good).append((each, not first.passed))
            passes = [reply.verdict.passed for reply in own if reply.verdict]
            steady += [len(set(passes)) == 1] if len(passes) > 1 else []
        caught, alarms = (rate([failed for _, failed in side]) for side in (bad, good))
        wrong = caught.of - caught.hits + alarms.hits
        measures = {
            "caught": caught,
            "caught_subtle": rate([failed for each, failed in bad if each.bad_is_longer]),
            "false_alarms": alarms,
            "agreement": rate(steady),
            "ranked_right": caught.of + alarms.of - wrong,
            "ranked_wrong": wrong,
            "p_value": exact_test(caught.hits, caught.of, alarms.hits, alarms.of),
            "missed": [each.id for each, failed in bad if not failed],
            "falsely_flagged": [each.id for each, failed in good if failed],
        }
        summary = (
            f"it failed {caught.hits} of {counted(caught.of, 'bad answer')} "
            f"and {alarms.hits} of {counted(alarms.of, 'good one')}"
        )
        return measures, summary, exact_test(caught.of, caught.of, 0, alarms.of)
