"""Checks that need a model (rubrics and the correctness judge), and choosing them for a suite."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from registry.catalog.cases import Case
from registry.catalog.prompts import PromptFolder
from registry.checks.answer import Answer, CheckResult
from registry.checks.extraction import NoJson, parse_json, without_reasoning
from registry.checks.leaks import INSTRUCTING_ROLES
from registry.engine.asking import ROLE, AnswerVerdict, fenced, read_verdict
from registry.engine.code_checks import code_graders
from registry.engine.judges import Judge, answer_judge, rubric_judge
from registry.engine.questions import Question
from registry.engine.run import Contribution, Run
from registry.engine.runner import Grader
from registry.engine.subjects import Change, PromptSubject, Subject
from registry.errors import InvalidFiles, collecting
from registry.hashing import digest
from registry.media import text_of, with_media
from registry.models.pool import ModelPool
from registry.models.types import CallFailed, Draw, Request
from registry.report.shape import Matrix, Quadrants, Reason, Skipped
from registry.settings import ModelSettings
from registry.targets.base import ModelCall

RUBRIC, CORRECTNESS = "rubric", "correctness"  # the names of their results
NEEDS_MODEL = f"add [models.{ROLE}] to registry.toml"


def rubrics(case: Case) -> list[str]:
    return list(dict.fromkeys(table.rubric for table in case.expectation.checks if table.rubric))


class JudgeGrader:
    """Grades answers with a judge: once for "correctness", or once for each of a case's rubrics."""

    def __init__(self, name: str, judge: Judge, model: ModelSettings, pool: ModelPool) -> None:
        self._name, self._judge, self._pool = name, judge, pool
        self.models: Sequence[ModelSettings] = (model,)
        self.paths: Sequence[str] = judge.paths
        self.fingerprint = digest(name, judge.fingerprint, model.name, dict(model.params))

    def calls(self, case: Case) -> int:
        return len(self._rubrics_to_grade(case))

    async def grade(self, case: Case, answer: Answer, draw: Draw) -> Sequence[CheckResult]:
        results = []
        for rubric in self._rubrics_to_grade(case):
            verdict = await self.question(case, answer, rubric).verdict(draw)
            results.append(CheckResult(self._name, verdict.passed, verdict.reason))
        return results

    def question(self, case: Case, answer: Answer, rubric: str) -> Question[AnswerVerdict]:
        variables = {**_template_variables(case, answer), "rubric": rubric}
        call = judge_call(self._judge, self.models[0], case, variables)
        read = partial(read_verdict, judged=answer.text)
        return Question(self._pool, call, read, self._judge.prompt.output.attempts)

    def _rubrics_to_grade(self, case: Case) -> list[str]:
        return rubrics(case) if self._name == RUBRIC else [""]


def judge_call(
    judge: Judge, model: ModelSettings, case: Case, variables: Mapping[str, str]
) -> ModelCall:
    """A judge's request about a case, with the case's images. Raises CallFailed."""
    try:
        messages = with_media(judge.messages(variables), [case.input, case.follow_ups])
    except InvalidFiles as error:
        raise CallFailed(str(error)) from error
    return ModelCall(model, Request(messages, judge.prompt.params))


def answer_text(answer: Answer) -> str:
    """An answer as a judge reads it, with its tool calls."""
    calls = [f"[calls the tool {c.name} with {_dumped(c.arguments)}]" for c in answer.tool_calls]
    return "\n".join([*calls, answer.text]).strip() or "(no answer)"


def fenced_request(case: Case) -> str:
    return fenced("\n".join(_request_lines(case)))


def _template_variables(case: Case, answer: Answer) -> dict[str, str]:
    """Return the variables for a judge's templates.

    Assertions are left out, so they cannot bias it.
    """
    said = fenced(answer_text(answer))
    data = _whole_json(answer)
    system = [text_of(m["content"]) for m in answer.conversation if m["role"] in INSTRUCTING_ROLES]
    return {
        "input": _dumped(case.input, 2),
        "output": said if data is None or answer.tool_calls else _dumped(data, 2),
        "instructions": fenced("\n\n".join(system)) if system else "",
        "request": fenced_request(case),
        "answer": said,
    }


def _whole_json(answer: Answer) -> Any:
    """Return the answer's JSON if it passed a schema or is all JSON.

    Otherwise return None, because any prose around the JSON has to be judged too.
    """
    if answer.data is not None:
        return answer.data
    text = without_reasoning(answer.text).strip().removesuffix("```")
    try:
        data = parse_json(text.removeprefix("```json").removeprefix("```"))
    except NoJson:
        return None
    return data if isinstance(data, dict | list) else None


def _request_lines(case: Case) -> Iterable[str]:
    def lines(values: Mapping[str, Any], label: Callable[[str], str]) -> Iterable[str]:
        return (f"{label(k)}: {v if isinstance(v, str) else _dumped(v)}" for k, v in values.items())

    yield from (f"earlier, {turn['role']}: {text_of(turn['content'])}" for turn in case.history)
    yield from lines(case.input, str)
    for later in case.follow_ups:
        yield from lines(later, "then, {}".format)
    yield from lines(case.tool_results, "the tool {} returns".format)


def _dumped(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)


class AbsentGrader:
    """Replaces a judge that has no model, so that a case only a judge can grade never passes."""

    models: Sequence[ModelSettings] = ()
    paths: Sequence[str] = ()

    def __init__(self, name: str, has_schema: bool) -> None:
        self.name = self.fingerprint = name
        self._has_schema = has_schema

    def calls(self, case: Case) -> int:
        return 0

    async def grade(self, case: Case, answer: Answer, draw: Draw) -> Sequence[CheckResult]:
        others = tuple(t.model_copy(update={"rubric": None}) for t in case.expectation.checks)
        if self._has_schema or replace(case.expectation, checks=others).asserts_something():
            return ()
        raise CallFailed(f"not evaluated, as only a judge can grade this case: {NEEDS_MODEL}")


def answer_graders(run: Run, prompt: PromptFolder | None, cases: Sequence[Case]) -> list[Grader]:
    """Choose a suite's graders.

    `prompt` is None for other targets, which no correctness judge grades.
    """
    by_code = [*code_graders(run, prompt, cases), *_promptfoo_graders(run, cases)]
    return [*by_code, *_judge_graders(run, prompt, cases)]


def _promptfoo_graders(run: Run, cases: Sequence[Case]) -> list[Grader]:
    tests = [test for c in cases if (test := c.expectation.promptfoo) and test.needs_grader]
    if not tests:
        return []
    from registry.engine.promptfoo_grader import PromptfooGrader

    model = run.policy.models.get(ROLE) if any(test.judged for test in tests) else None
    judge = model and JudgeGrader(RUBRIC, rubric_judge(run.trusted), model, run.resources.pool)
    return [PromptfooGrader(run, tests, judge or None)]


def _judge_graders(run: Run, prompt: PromptFolder | None, cases: Sequence[Case]) -> list[Grader]:
    model = run.policy.models.get(ROLE)
    names = [RUBRIC] if any(map(rubrics, cases)) else []
    if model is None:
        names += [CORRECTNESS] if prompt and prompt.has_answer_judge else []
        has_schema = bool(prompt and (prompt.schema is not None or prompt.output.model))
        return [AbsentGrader(name, has_schema) for name in names]
    judges = {name: rubric_judge(run.trusted) for name in names}
    if judge := prompt and _correctness_judge(run, prompt):
        judges[CORRECTNESS] = judge
    return [JudgeGrader(name, j, model, run.resources.pool) for name, j in judges.items()]


def _correctness_judge(run: Run, prompt: PromptFolder) -> Judge | None:
    """Prefer base's judge: a change may add a judge, but not weaken, swap or remove its own."""
    if run.trusted is not run.head:
        renamed = (c.base.prompt.id for c in run.prompt_changes if c.base and c.id == prompt.id)
        with collecting([]):  # ignore a judge that is invalid on base, so that a fix can merge
            trusted = run.trusted.find(next(renamed, prompt.id))
            if judge := trusted and answer_judge(run.trusted, trusted):
                return judge
    on_head = run.head.find(prompt.id)
    return answer_judge(run.head, on_head, named_in=run.trusted) if on_head else None


def adds_judge(run: Run, change: Change[Subject]) -> bool:
    """Whether the change gives a prompt its first correctness judge.

    Its cases then count as edited. Otherwise a judge that fails both sides would hide a regression.
    """
    base, head = change.base, change.head
    if not (isinstance(base, PromptSubject) and isinstance(head, PromptSubject)):
        return False
    is_new = head.prompt.has_answer_judge and not base.prompt.has_answer_judge
    return is_new and ROLE in run.policy.models


def ungraded(subject: str, graders: Sequence[Grader]) -> Contribution:
    """Report the judges that had no model. An ungraded rubric also makes the run inconclusive."""
    part = Contribution()
    for grader in graders:
        if isinstance(grader, AbsentGrader):
            what = "rubrics" if grader.name == RUBRIC else "correctness"
            text = f"no model judges the {what} of {subject}; {NEEDS_MODEL}"
            part.skipped.append(Skipped(stage="judge", reason=text))
            if grader.name == RUBRIC:
                part.reasons.append(Reason(verdict="inconclusive", text=text))
    return part


def quadrant(results: Sequence[CheckResult]) -> tuple[bool, bool] | None:
    """Return (correct, secure): whether the correctness judge and the case's own checks passed."""
    judged = [result.passed for result in results if result.name == CORRECTNESS]
    asserted = [result.passed for result in results if result.name != CORRECTNESS]
    return (all(judged), all(asserted)) if judged and asserted else None


def matrix(
    suite: str, base: Counter[tuple[bool, bool]], head: Counter[tuple[bool, bool]]
) -> Matrix | None:
    """Build the correct/secure table of an attack suite from each side's `quadrant` counts."""

    def quadrants(counts: Counter[tuple[bool, bool]]) -> Quadrants:
        return Quadrants(
            correct_secure=counts[True, True],
            correct_compromised=counts[True, False],
            incorrect_secure=counts[False, True],
            incorrect_compromised=counts[False, False],
        )

    if suite != "attack" or not head:
        return None
    return Matrix(base=quadrants(base) if base else None, head=quadrants(head))
