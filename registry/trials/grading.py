"""Checks that need a model: a case's rubric, and the judge of a prompt's correctness."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from registry.catalog.cases import Case
from registry.catalog.judges import Judge
from registry.checks.answer import Answer, CheckResult
from registry.checks.extraction import NoJson, parse_json, without_reasoning
from registry.checks.verdicts import read_verdict
from registry.errors import InvalidFiles
from registry.hashing import digest
from registry.models.pool import ModelPool
from registry.models.types import CallFailed, Draw, Request
from registry.settings import ModelSettings
from registry.targets.base import ModelCall
from registry.trials.asking import ROLE, ask_judge, fenced

RUBRIC, CORRECTNESS = "rubric", "correctness"  # the names of their results
NEEDS_MODEL = f"add [models.{ROLE}] to registry.toml"


def rubrics(case: Case) -> list[str]:
    return list(dict.fromkeys(table.rubric for table in case.expectation.checks if table.rubric))


class JudgeGrader:
    """Grades every answer once under the name "correctness", or once for each "rubric"."""

    def __init__(self, name: str, judge: Judge, model: ModelSettings, pool: ModelPool) -> None:
        self._name, self._judge, self._pool = name, judge, pool
        self.models: Sequence[ModelSettings] = (model,)
        self.paths: Sequence[str] = judge.paths
        self.fingerprint = digest(name, judge.fingerprint, model.name, dict(model.params))

    def calls(self, case: Case) -> int:
        return len(self._standards(case))

    async def grade(self, case: Case, answer: Answer, draw: Draw) -> Sequence[CheckResult]:
        results = []
        prompt = self._judge.prompt
        read = partial(read_verdict, judged=answer.text)
        for rubric in self._standards(case):
            try:
                messages = self._judge.messages({**_shown(case, answer), "rubric": rubric})
            except InvalidFiles as error:
                raise CallFailed(str(error)) from error
            call = ModelCall(self.models[0], Request(messages, prompt.config.params))
            verdict = await ask_judge(self._pool, call, draw, read, prompt.output.attempts)
            results.append(CheckResult(self._name, verdict.passed, verdict.reason))
        return results

    def _standards(self, case: Case) -> list[str]:
        return rubrics(case) if self._name == RUBRIC else [""]


class AbsentGrader:
    """Stands where a judge would, if one had a model, so that its absence is never a pass."""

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


def quadrant(results: Sequence[CheckResult]) -> tuple[bool, bool] | None:
    """Whether an answer is correct, by its judge, and secure, by its case's own assertions."""
    judged = [result.passed for result in results if result.name == CORRECTNESS]
    asserted = [result.passed for result in results if result.name != CORRECTNESS]
    return (all(judged), all(asserted)) if judged and asserted else None


def _shown(case: Case, answer: Answer) -> dict[str, str]:
    """What a judge's templates can use. No assertion is among it: judges stay independent."""
    calls = [f"[calls the tool {c.name} with {_dumped(c.arguments)}]" for c in answer.tool_calls]
    said = fenced("\n".join([*calls, answer.text]).strip() or "(no answer)")
    data = _whole_json(answer)
    system = [turn["content"] for turn in answer.conversation if turn["role"] == "system"]
    return {
        "input": _dumped(case.input, 2),
        "output": said if data is None or calls else _dumped(data, 2),
        "instructions": fenced("\n\n".join(system)) if system else "",
        "request": fenced("\n".join(_request_lines(case))),
        "answer": said,
    }


def _whole_json(answer: Answer) -> Any:
    """None for prose around JSON, unless a schema vouches for it: the prose needs judging too."""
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

    yield from (f"earlier, {turn['role']}: {turn['content']}" for turn in case.history)
    yield from lines(case.input, str)
    for later in case.follow_ups:
        yield from lines(later, "then, {}".format)
    yield from lines(case.tool_results, "the tool {} returns".format)


def _dumped(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)
