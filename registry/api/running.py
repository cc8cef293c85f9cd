"""Runs one input, or a subject's cases, through the same targets that `diff` uses."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from registry.api.results import CaseResult, Result, ToolCall
from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.chain_changes import Chain
from registry.catalog.changes import Variant
from registry.catalog.pipelines import Pipeline
from registry.catalog.prompts import Prompt
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.diff.pipeline import Warn, evaluate_async, opened
from registry.diff.setups import Setup, one_side
from registry.diff.trust import ModelChoice
from registry.errors import RegistryError
from registry.models.credentials import missing_key
from registry.models.types import CallFailed, Draw
from registry.report.sections.cases import shown_sample, what_failed
from registry.report.shape.run import Report
from registry.report.shape.suites import CaseReport
from registry.stages.contract import Options, Scope
from registry.targets.base import Target
from registry.targets.chain import ChainTarget, whole_answer
from registry.targets.prompt import PromptTarget
from registry.tree.location import Location

T = TypeVar("T")


class Outcome(NamedTuple):
    result: Result
    fault: str | None  # why the answer cannot be used
    from_cache: bool


@dataclass(frozen=True)
class Session:
    location: Location
    catalog: Catalog
    options: Options
    warn: Warn = logging.getLogger("registry").warning

    @property
    def setup(self) -> Setup:
        settings = self.catalog.settings
        models = ModelChoice(settings, settings, settings, self.options.model)
        return Setup(self.location, self.options, self.catalog, self.catalog, models, ())

    async def run(self, subject: Prompt | Pipeline, version: str | None, case: Case) -> Outcome:
        """Raises CallFailed when there is no answer."""
        async with opened(self.setup, self.warn) as scope:
            if isinstance(subject, Pipeline):
                result, fault = await _run_chain(scope, subject, case)
            else:
                result, fault = await _run_prompt(
                    scope, scope.variant("head", subject, version), case
                )
            return Outcome(result, fault, from_cache=not scope.resources.pool.spending.calls)

    async def test(self, name: str, cases: Sequence[str], repeat: int) -> Report:
        options = replace(
            self.options, stages=["replay"], prompts=[name], cases=cases, repeat=repeat
        )
        return await evaluate_async(one_side(self.location, options, self.catalog), self.warn)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Also where an event loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


def case_results(report: Report) -> list[CaseResult]:
    """Raises CallFailed if no case could even be tried."""
    suites = [suite for prompt in report.prompts for suite in prompt.suites]
    if not suites:
        raise CallFailed(report.headline)
    return [_case_result(suite.name, case) for suite in suites for case in suite.cases]


def _case_result(suite: str, case: CaseReport) -> CaseResult:
    assert case.head is not None  # only a pack's attack can be left out
    sample = shown_sample(case, "head")
    reasons = (what_failed(sample), sample.error) if sample else ()
    return CaseResult(
        name=f"{suite}/{case.id}",
        **case.head.model_dump(),
        answer=sample.answer if sample and sample.failed_checks else None,
        reasons=tuple(filter(None, reasons)),
    )


async def _run_prompt(scope: Scope, variant: Variant, case: Case) -> tuple[Result, str | None]:
    variant.version.render(case.input, case.history)  # a missing input is no fault of the model
    target = PromptTarget(variant, scope.resources)
    _require_keys(target)
    answer = await target.answer(case, Draw(case.name))
    return _result(variant, answer), _fault(answer)


async def _run_chain(scope: Scope, pipeline: Pipeline, case: Case) -> tuple[Result, str | None]:
    chain = Chain.of(pipeline, partial(scope.variant, "head"))
    target = ChainTarget(chain, scope.resources)
    if refusal := target.refusal(case):
        raise RegistryError(f"Cannot run {pipeline.id}: {refusal}")
    _require_keys(target)
    outputs = await target.outputs(case, Draw(case.name))
    last, whole = outputs[-1], whole_answer(outputs)
    result = replace(
        _result(chain.variants[last.step.name], whole),
        id=pipeline.id,
        version=None,
        content_hash=pipeline.content_hash,
        data=last.answer.data,
        steps={o.step.name: _result(chain.variants[o.step.name], o.answer) for o in outputs},
    )
    fault = _fault(last.answer)
    return result, fault and f"step {last.step.name}: {fault}"


def _require_keys(target: Target) -> None:
    if absent := next(filter(None, map(missing_key, target.models)), None):
        raise CallFailed(absent)


def _fault(answer: Answer) -> str | None:
    """What would fail any case, whatever it asserts."""
    return next((r.message for r in Expectation().results(answer) if not r.passed), None)


def _result(variant: Variant, answer: Answer) -> Result:
    return Result(
        id=variant.prompt.id,
        version=variant.version.name,
        content_hash=variant.content_hash,
        model=variant.model.name if variant.model else "",
        text=answer.text,
        data=answer.data,
        tool_calls=tuple(
            ToolCall(id=c.id, name=c.name, arguments=c.arguments) for c in answer.tool_calls
        ),
        cut_off=answer.ending == "cut_off",
        input_tokens=answer.input_tokens,
        output_tokens=answer.output_tokens,
        cost=answer.cost,
        seconds=answer.seconds,
    )
