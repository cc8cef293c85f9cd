"""`registry calibrate`: measures how well a judge model tells flawed prompts from sound ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jinja2
from pydantic import model_validator

from registry import tomlfile
from registry.catalog.catalog import Catalog, builtin_catalog
from registry.catalog.files import Name
from registry.engine.graders import RUBRIC, rubrics
from registry.engine.judges import PREFER, Judge, chosen_judges, find_judge, judge_names
from registry.engine.run import Contribution, Job, Plan, PlannedCall, Run
from registry.engine.runner import Runner, together
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.features.judge.answer_calibration import (
    ANSWER_JUDGES,
    SIGNIFICANCE,
    AnswerEntry,
    LabelledAnswers,
    answer_calibration,
    calibration_entry,
    rate,
)
from registry.features.judge.judged_text import JudgedText
from registry.features.judge.reviews import Reviewed, Reviewer, run_reviews
from registry.report.shape import (
    Calibration,
    PromptReport,
    Reason,
    Skipped,
    Verdict,
)
from registry.settings import ModelSettings
from registry.shapes import Shape, read_toml
from registry.stats.intervals import sign_test
from registry.wording import counted, listed

FOLDER = "calibration"
FLAGGED = 3  # a prompt is flagged at this score or lower: any major finding, or three minor ones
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
    pairs: list[PairEntry] = []  # for a judge of prompts
    answers: list[AnswerEntry] = []  # for prefer or rubric


@dataclass(frozen=True)
class LabelledPair:
    id: str  # "<file's stem>/<id>"
    judge: str
    labelled_by: str
    subtle: bool
    sound: JudgedText
    flawed: JudgedText


Labelled = LabelledPair | LabelledAnswers


def load_sets(catalog: Catalog, sets: Sequence[str] = ()) -> list[Labelled]:
    """Load the named sets, or all of them, with the repository's first. Raises InvalidFiles."""
    files = _files(catalog)
    for name in sets:
        if name not in files:
            raise NotFound(f"There is no calibration set '{name}'. {suggest(name, files)}")
    pairs: list[Labelled] = []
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
        if own := _own_sets(catalog):
            load_sets(catalog, own)
    return problems


def _own_sets(catalog: Catalog) -> list[str]:
    return [name for name, (home, _) in _files(catalog).items() if home is catalog]


def _files(catalog: Catalog) -> dict[str, tuple[Catalog, str]]:
    found = [
        (name[: -len(".toml")], place)
        for name in catalog.resource_names(FOLDER)
        if name.lower().endswith(".toml") and not name.startswith(".")
        if (place := catalog.resource(f"{FOLDER}/{name}"))
    ]
    return dict(sorted(found, key=lambda entry: entry[1][0] is builtin_catalog()))


def _read(catalog: Catalog, name: str, text: str, path: str) -> Iterator[Labelled]:
    def fault(key: tomlfile.Key, cause: str, fix: str) -> InvalidFiles:
        return invalid(path, tomlfile.line_of(text, key), cause, fix)

    file = read_toml(CalibrationFile, text, path)
    judge = find_judge(catalog, file.judge)
    of_answers = bool(judge and judge.id in ANSWER_JUDGES and not judge.reads_target)
    if judge is None or (judge.reads_answers and not of_answers):
        offer = suggest(file.judge, judge_names(catalog))
        raise fault(["judge"], f"there is no judge of prompts named '{file.judge}'", offer)
    table, other = ("answers", "pairs") if of_answers else ("pairs", "answers")
    if table not in file.model_fields_set or getattr(file, other):
        raise fault(["judge"], f"{judge.id} is measured on [[{table}]]", "Add or rename them.")
    seen = set()
    for position, each in enumerate(getattr(file, table)):
        if each.id in seen:
            cause = f"the id '{each.id}' is used twice"
            raise fault([table, position, "id"], cause, "Rename one of them.")
        seen.add(each.id)
    for position, answers in enumerate(file.answers):
        if judge.id == PREFER and not (answers.good and answers.bad):
            cause = f"'{answers.id}' has one answer, and prefer compares two"
            raise fault(["answers", position], cause, "Give both good and bad.")
        yield LabelledAnswers(f"{name}/{answers.id}", judge.id, file.labelled_by, answers)
    for position, entry in enumerate(file.pairs):
        try:
            sound, flawed = map(JudgedText.of_template, (entry.sound, entry.flawed_text))
        except jinja2.TemplateSyntaxError as error:
            cause = f"broken template in '{entry.id}': {error.message}"
            raise fault(["pairs", position], cause, "Correct it.") from error
        id = f"{name}/{entry.id}"
        yield LabelledPair(id, judge.id, file.labelled_by, entry.subtle, sound, flawed)


def plan_calibration(run: Run, model: ModelSettings) -> Plan:
    planned, options = Plan(), run.options
    labelled = load_sets(run.head, options.cases)
    pairs = [each for each in labelled if isinstance(each, LabelledPair)]
    answers = [each for each in labelled if isinstance(each, LabelledAnswers)]
    of_prompts, of_answers = _chosen(run, answers)
    tasks = []
    unlabelled = []
    for judge in of_prompts:
        if its := [pair for pair in pairs if pair.judge == judge.id][: options.trials]:
            tasks.append(_JudgeCalibration(run, judge, its, model))
        else:
            unlabelled.append(judge.id)
    planned.jobs += [CalibrationJob(tasks, model)] if tasks else []
    for name in of_answers:
        if own := [each for each in answers if each.judge == name][: options.trials]:
            planned.jobs.append(answer_calibration(run, name, own, model))
        else:
            unlabelled.append(name)
    planned.known.skipped += [
        Skipped(stage="judge", reason=f"{name} has no labelled pairs") for name in unlabelled
    ]
    return planned


def _chosen(run: Run, answers: Sequence[LabelledAnswers]) -> tuple[list[Judge], list[str]]:
    """The judges of prompts and of answers to measure. By default, those that are in use."""
    catalog, options = run.head, run.options
    if options.judges:
        names = [name for name in ANSWER_JUDGES if name in map(str.lower, options.judges)]
        others = [name for name in options.judges if name.lower() not in names]
        return chosen_judges(catalog, others, ANSWER_JUDGES) if others else [], names
    own = options.cases or _own_sets(catalog)
    used = {each.judge for each in answers if each.id.partition("/")[0] in own}
    for id in () if options.cases else catalog.ids:
        with collecting([]):
            prompt = catalog.prompt(id)
            used |= {PREFER} if prompt.config.prefer else set()
            used |= {RUBRIC} if any(map(rubrics, prompt.cases)) else set()
    only_answers = used and run.policy.gate.judges == "off" and not options.cases
    return [] if only_answers else chosen_judges(catalog, ()), sorted(used)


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
            calibration_entry(task.judge, self.models[0]).model_copy(
                update={"verdict": _verdict(result), "calibration": result}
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
        caught=rate([hit for _, hit in caught]),
        caught_subtle=rate([hit for pair, hit in caught if pair.subtle]),
        false_alarms=rate([hit for _, hit in alarms]),
        agreement=rate([len(set(each)) == 1 for each in scores if len(each) > 1]),
        ranked_right=right,
        ranked_wrong=wrong,
        p_value=sign_test(right, wrong),
        better_than_chance=sign_test(right, wrong) < SIGNIFICANCE,
        missed=[pair.id for pair, hit in caught if not hit],
        falsely_flagged=[pair.id for pair, hit in alarms if hit],
        first_fault=min(failed, key=lambda reviewed: reviewed.replied).error if failed else None,
    )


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
