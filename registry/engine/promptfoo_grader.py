"""Grades the tests of a promptfoo suite that need code or a judge."""

import asyncio
import math
import posixpath
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from typing import Any, Protocol

from registry.catalog.cases import Case
from registry.checks.answer import Answer, CheckResult
from registry.checks.promptfoo import Score, Scored, as_text, exact_score, output_of, results_of
from registry.checks.text import Undecided
from registry.engine.asking import AnswerVerdict
from registry.engine.code_checks import PROCESSES, as_json, grading_tree
from registry.engine.questions import Question
from registry.engine.run import Run
from registry.engine.runner import Grader
from registry.errors import RegistryError
from registry.formats.promptfoo import javascript as js
from registry.formats.promptfoo_grading import JUDGED, Assertion, Code, Grading
from registry.hashing import digest
from registry.models.types import CallFailed, Draw, RunStopped
from registry.settings import ModelSettings
from registry.targets.worker import CodeFailed, CodeNotLoaded
from registry.wording import shortened

_PROGRAMS = files("registry.targets")
# This text is sent to models, so a change to it changes cache keys.
_FACTUAL = "The answer does not disagree with this reference. It may say more, or less.\n{}"


class RubricJudge(Grader, Protocol):
    def question(self, case: Case, answer: Answer, rubric: str) -> Question[AnswerVerdict]: ...


class _Raised(Exception):
    """The suite's code threw. promptfoo counts that as a failed assertion."""


class PromptfooGrader:
    models: Sequence[ModelSettings] = ()
    paths: Sequence[str] = ()

    def __init__(self, run: Run, tests: Sequence[Grading], judge: RubricJudge | None) -> None:
        """`judge` grades rubrics. Raises RegistryError where the suite's code cannot be run."""
        self._run, self._judge = run, judge
        self._slots = asyncio.Semaphore(PROCESSES)
        code = {each for test in tests for each in test.code}
        if first := next((test for test in tests if test.code), None):
            run.resources.workers.require(f"The test at {first.assertions.place}", "code")
        self._node = shutil.which("node") or ""
        if not self._node and any(each.language == "javascript" for each in code):
            raise RegistryError(
                "The suite has JavaScript in it. Install Node.js, or add it to PATH."
            )
        self._trees = {each.path: grading_tree(run, each.path) for each in code}
        if judge:
            self.models, self.paths = judge.models, judge.paths
        texts = [tree.text(path) for path, tree in sorted(self._trees.items()) if path]
        self.fingerprint = digest("promptfoo", texts, judge and judge.fingerprint)

    def calls(self, case: Case) -> int:
        test = case.expectation.promptfoo
        return len(test.judged) if test and self._judge else 0

    async def grade(self, case: Case, answer: Answer, draw: Draw) -> Sequence[CheckResult]:
        if not ((test := case.expectation.promptfoo) and test.needs_grader):
            return ()
        output, context = output_of(test, answer), _context(test, case, answer)
        try:
            for code in test.transforms:
                output = await self._transformed(test, code, output, context)
        except _Raised as error:
            return [CheckResult("transform", False, str(error))]
        scores: dict[int, Scored] = {}
        for each in test.assertions.leaves():
            try:
                own = output
                if each.transform:
                    own = await self._transformed(test, each.transform, output, context)
                if each.code:
                    seen = context | ({} if each.config is None else {"config": each.config})
                    returned = await self._call(test, each.code, "get_assert", [own, seen])
                    scores[id(each)] = _code_score(each, returned)
                elif each.type in JUDGED and not each.unsupported:
                    scores[id(each)] = await self._judged(each, case, answer, own, draw)
                else:
                    scores[id(each)] = exact_score(each, own, answer)
            except _Raised as error:
                scores[id(each)] = Score.of(False, f"{each.place}: {error}")
        return results_of(test, scores)

    async def _judged(
        self, assertion: Assertion, case: Case, answer: Answer, output: Any, draw: Draw
    ) -> Scored:
        if self._judge is None:
            cause = f"'{assertion.name}' ({assertion.place}) needs [models.judge] in registry.toml"
            return Undecided(f"not evaluated: {cause}")
        rubric = as_text(assertion.value)
        rubric = _FACTUAL.format(rubric) if "factuality" in assertion.type else rubric
        shown = replace(answer, text=as_text(output), tool_calls=(), data=None)
        verdict = await self._judge.question(case, shown, rubric).verdict(draw)
        return Score.of(verdict.passed != assertion.negated, verdict.reason)

    async def _transformed(self, test: Grading, code: Code, output: Any, context: Any) -> Any:
        if (changed := await self._call(test, code, "get_transform", [output, context])) is None:
            raise _Raised("the transform returned nothing")
        return changed

    async def _call(self, test: Grading, code: Code, usual: str, arguments: list[Any]) -> Any:
        """What the code returns. `usual` names a Python file's function. Raises _Raised."""
        file = code.path and posixpath.relpath(code.path, test.folder or ".")
        if code.language == "python":
            command, name, text = None, code.function or usual, code.text
        else:
            command = [self._node, str(_PROGRAMS / "promptfoo_program.cjs")]
            name, text = code.function, code.text.rstrip() if usual == "get_assert" else code.text
        request = {
            "file": str(_PROGRAMS / "promptfoo_program.py"),
            "function": "run",
            "args": [text, file, name, arguments],
        }
        resources, what = self._run.resources, code.path or f"the test at {test.assertions.place}"
        try:
            async with self._slots:
                tree = self._trees[code.path]
                reply = await resources.workers.call(tree, test.folder, request, command=command)
        except (CodeFailed, CodeNotLoaded) as error:
            raise CallFailed(resources.redactor.text(f"{what} crashed: {error}")) from error
        reply = resources.redactor.data(reply)
        if "missing" in reply:
            raise RunStopped(f"{what} cannot be loaded: {shortened(reply['missing'], 300)}")
        if "raised" in reply:
            raise _Raised(f"the code threw {shortened(reply['raised'], 300)}")
        return reply["returned"]


def _context(test: Grading, case: Case, answer: Answer) -> dict[str, Any]:
    values = js.plain(as_json({**test.values, **case.input}))
    match answer.conversation:
        case [{"role": "user", "content": str(prompt)}]:
            pass
        case messages:
            prompt = js.stringify(messages, 2)
    used = {"prompt": answer.input_tokens, "completion": answer.output_tokens}
    return {
        "prompt": prompt,
        "vars": values,
        "test": js.plain({**test.test, "vars": values}),
        "providerResponse": {
            "output": output_of(test, answer),
            "tokenUsage": {**used, "total": sum(filter(None, used.values()))},
            "cost": answer.cost,
            "latencyMs": round(answer.seconds * 1000),
        },
    }


def _code_score(assertion: Assertion, returned: Any) -> Score:
    """Raises _Raised for a value that promptfoo would refuse."""
    is_python, threshold = assertion.type == "python", assertion.threshold
    if is_python and isinstance(returned, str):
        with suppress(ValueError):
            returned = js.parse(returned if returned.startswith("{") else returned.lower())
    if is_python and isinstance(returned, dict) and "pass_" in returned:
        returned = {"pass": returned["pass_"], **returned}
    said = f"the code at {assertion.place} returned {shortened(js.stringify(returned), 200)}"
    match returned:
        case bool():
            return Score.of(returned != assertion.negated, said)
        case int(score) | float(score) if not math.isnan(score):
            passed = score > 0 if threshold is None else score >= threshold
        case {"pass": bool(passed), "score": int(score) | float(score), "reason": str(reason)}:
            passed &= not (is_python and threshold is not None and score < threshold)
            said = reason or said
        case _:
            raise _Raised(f"{said}, not a boolean, a number, or pass, score and reason")
    return Score(passed != assertion.negated, score, said)
