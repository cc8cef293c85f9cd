"""`registry calibrate`: measures how well a judge model tells flawed prompts from sound ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jinja2
from pydantic import model_validator

from registry import tomlfile
from registry.catalog.catalog import Catalog, builtin_catalog
from registry.catalog.files import Name
from registry.engine.judges import Judge, chosen_judges, find_judge, judge_names
from registry.engine.run import Contribution, Job, Plan, PlannedCall, Run
from registry.engine.runner import Runner, together
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.features.judge.reviews import JudgedText, Reviewed, Reviewer, run_reviews
from registry.report.shape import (
    Calibration,
    Interval,
    PromptReport,
    Rate,
    Reason,
    Skipped,
    Verdict,
)
from registry.settings import ModelSettings
from registry.shapes import Shape, read_toml
from registry.stats.intervals import rate_interval, sign_test
from registry.wording import counted, listed

FOLDER = "calibration"
FLAGGED = 3  # a prompt is flagged at this score or lower: any major finding, or three minor ones
SIGNIFICANCE = 0.05
_FEWEST_PAIRS = 5  # with fewer, even a perfect ranking is not significant


class PairEntry(Shape):
    id: Name
    business: str = ""
    criterion: str = ""  # the criterion that the flaw violates
    subtle: bool = False
    sound: Name
    flawed: Name | None = None  # the whole text; or `sound` with `old` replaced by `new`
    old: Name | None = None
    new: str | None = None

    @model_validator(mode="after")
    def _has_one_flaw(self) -> "PairEntry":
        given = (self.flawed is not None, self.old is not None, self.new is not None)
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("give either flawed, or both old and new")
        if self.old and (times := self.sound.count(self.old)) != 1:
            raise ValueError(f"old must occur once in sound, and it occurs {times} times")
        if self.flawed_text.split() == self.sound.split():
            raise ValueError("the flawed prompt is the same as the sound one")
        return self

    @property
    def flawed_text(self) -> str:
        return self.flawed or self.sound.replace(self.old or "", self.new or "")


class CalibrationFile(Shape):
    judge: Name
    labelled_by: Name = "unstated"
    pairs: list[PairEntry]


@dataclass(frozen=True)
class LabelledPair:
    id: str  # "<file's stem>/<id>"
    judge: str
    labelled_by: str
    subtle: bool
    sound: JudgedText
    flawed: JudgedText


def load_pairs(catalog: Catalog, sets: Sequence[str] = ()) -> list[LabelledPair]:
    """Load the named sets, or all of them, with the repository's first. Raises InvalidFiles."""
    files = _files(catalog)
    for name in sets:
        if name not in files:
            raise NotFound(f"There is no calibration set '{name}'. {suggest(name, files)}")
    pairs: list[LabelledPair] = []
    problems: list[Problem] = []
    for name, (home, path) in files.items():
        if name in sets or not sets:
            with collecting(problems):
                pairs += list(_read(catalog, name, home.tree.text(path) or "", path))
    if problems:
        raise InvalidFiles(problems)
    return pairs


def calibration_problems(catalog: Catalog) -> list[Problem]:
    problems: list[Problem] = []
    with collecting(problems):
        if own := [name for name, (home, _) in _files(catalog).items() if home is catalog]:
            load_pairs(catalog, own)
    return problems


def _files(catalog: Catalog) -> dict[str, tuple[Catalog, str]]:
    found = [
        (name[: -len(".toml")], place)
        for name in catalog.resource_names(FOLDER)
        if name.lower().endswith(".toml") and not name.startswith(".")
        if (place := catalog.resource(f"{FOLDER}/{name}"))
    ]
    return dict(sorted(found, key=lambda entry: entry[1][0] is builtin_catalog()))


def _read(catalog: Catalog, name: str, text: str, path: str) -> Iterator[LabelledPair]:
    def fault(key: tomlfile.Key, cause: str, fix: str) -> InvalidFiles:
        return invalid(path, tomlfile.line_of(text, key), cause, fix)

    file = read_toml(CalibrationFile, text, path)
    judge = find_judge(catalog, file.judge)
    if judge is None or judge.reads_answers:
        offer = suggest(file.judge, judge_names(catalog))
        raise fault(["judge"], f"there is no judge of prompts named '{file.judge}'", offer)
    seen = set()
    for position, entry in enumerate(file.pairs):
        if entry.id in seen:
            cause = f"the id '{entry.id}' is used twice"
            raise fault(["pairs", position, "id"], cause, "Rename one of them.")
        seen.add(entry.id)
        try:
            sound, flawed = map(JudgedText.of_template, (entry.sound, entry.flawed_text))
        except jinja2.TemplateSyntaxError as error:
            cause = f"broken template in '{entry.id}': {error.message}"
            raise fault(["pairs", position], cause, "Correct it.") from error
        id = f"{name}/{entry.id}"
        yield LabelledPair(id, judge.id, file.labelled_by, entry.subtle, sound, flawed)


def plan_calibration(run: Run, model: ModelSettings) -> Plan:
    planned, options = Plan(), run.options
    pairs = load_pairs(run.head, options.cases)
    tasks = []
    for judge in chosen_judges(run.head, options.judges):
        if its := [pair for pair in pairs if pair.judge == judge.id][: options.trials]:
            tasks.append(_JudgeCalibration(run, judge, its, model))
        else:
            reason = f"{judge.id} has no labelled pairs"
            planned.known.skipped.append(Skipped(stage="judge", reason=reason))
    planned.jobs += [CalibrationJob(tasks, model)] if tasks else []
    return planned


@dataclass(frozen=True)
class _ReviewedPair:
    """The reviews of one pair. Rates use only each prompt's first review, to stay independent."""

    pair: LabelledPair
    sound: Sequence[Reviewed]
    flawed: Sequence[Reviewed]


class _JudgeCalibration:
    def __init__(
        self, run: Run, judge: Judge, pairs: Sequence[LabelledPair], model: ModelSettings
    ) -> None:
        self.judge, self._pairs, self._repeat = judge, pairs, run.options.repeat or 1
        reviewers = [
            Reviewer(judge, text, model, run.resources.pool)
            for pair in pairs
            for text in (pair.sound, pair.flawed)
        ]
        self.wanted = [(who, who.draw(n)) for who in reviewers for n in range(self._repeat)]

    async def measure(self, runner: Runner) -> Calibration:
        arrived = iter(await run_reviews(runner, self.wanted))

        def of_one_prompt() -> list[Reviewed]:
            return [next(arrived) for _ in range(self._repeat)]

        return _measured(
            [_ReviewedPair(pair, of_one_prompt(), of_one_prompt()) for pair in self._pairs]
        )


class CalibrationJob(Job):
    label = "calibration"

    def __init__(self, tasks: Sequence[_JudgeCalibration], model: ModelSettings) -> None:
        self.entry, self.models, self._tasks = PromptReport(id="judges"), [model], tasks

    def first_round(self) -> Iterator[PlannedCall]:
        return (PlannedCall(who.call, draw) for task in self._tasks for who, draw in task.wanted)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        results = await together([task.measure(runner) for task in self._tasks])
        name = self.models[0].name
        entries = [
            PromptReport(
                id=task.judge.prompt.id,
                head_version=task.judge.version.name,
                head_model=name,
                content_hash=task.judge.fingerprint,
                verdict=_verdict(result),
                calibration=result,
            )
            for task, result in zip(self._tasks, results, strict=True)
        ]
        by_judge = {e.judge.id: result for e, result in zip(self._tasks, results, strict=True)}
        return Contribution(entries, [_conclusion(name, by_judge)])


def _measured(reviewed_pairs: Sequence[_ReviewedPair]) -> Calibration:
    prompts = [reviews for each in reviewed_pairs for reviews in (each.sound, each.flawed)]
    failed = [reviewed for reviews in prompts for reviewed in reviews if reviewed.error]
    caught = [(m.pair, score <= FLAGGED) for m in reviewed_pairs if (score := m.flawed[0].score)]
    alarms = [(m.pair, score <= FLAGGED) for m in reviewed_pairs if (score := m.sound[0].score)]
    scores = [[r.score for r in reviews if r.score] for reviews in prompts]
    gaps = [a - b for m in reviewed_pairs if (a := m.sound[0].score) and (b := m.flawed[0].score)]
    right, wrong = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    return Calibration(
        pairs=len(reviewed_pairs),
        labelled_by=sorted({each.pair.labelled_by for each in reviewed_pairs}),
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
