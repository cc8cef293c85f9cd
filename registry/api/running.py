"""Runs one input, or the cases of a prompt or chain, with the same code that `diff` uses."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from registry.api.results import CaseResult, Result, ToolCall
from registry.catalog.cases import Case
from registry.catalog.chains import ChainFolder
from registry.catalog.prompts import PromptFolder
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.engine.pipeline import evaluate_async
from registry.engine.run import Run, Warn
from registry.engine.sides import one_side
from registry.engine.subjects import ChainSubject, PromptSubject
from registry.errors import RegistryError
from registry.models.providers import missing_key
from registry.models.types import CallFailed, Draw
from registry.report.sections.cases import shown_sample, what_failed
from registry.report.shape import CaseReport, Report
from registry.targets.base import Target
from registry.targets.chain import whole_answer

T = TypeVar("T")
log_warning = logging.getLogger("registry").warning


class Execution(NamedTuple):
    result: Result
    fault: str | None  # why the answer cannot be used
    from_cache: bool


async def answer_case(
    run: Run,
    files: PromptFolder | ChainFolder,
    version: str | None,
    case: Case,
    warn: Warn = log_warning,
) -> Execution:
    """Run one case on a prompt or chain. Raises CallFailed when there is no answer."""
    async with run.opened(warn) as run:
        if isinstance(files, ChainFolder):
            result, fault = await _run_chain(run, files, case)
        else:
            result, fault = await _run_prompt(run, run.models.subject("head", files, version), case)
        return Execution(result, fault, from_cache=not run.resources.pool.spending.calls)


def run_cases(run: Run, name: str, cases: Sequence[str], repeat: int) -> Report:
    options = replace(run.options, stages=["replay"], prompts=[name], cases=cases, repeat=repeat)
    return wait_for(evaluate_async(one_side(run.location, options, run.head), log_warning))


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to completion, even if an event loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


def case_results(report: Report) -> list[CaseResult]:
    """Return each case's result from a report. Raises CallFailed if no case could be run."""
    suites = [suite for prompt in report.prompts for suite in prompt.suites]
    if not suites:
        raise CallFailed(report.headline)
    return [_case_result(suite.name, case) for suite in suites for case in suite.cases]


def _case_result(suite: str, case: CaseReport) -> CaseResult:
    assert case.head is not None  # only an attack from a pack can go unrun
    sample = shown_sample(case, "head")
    reasons = (what_failed(sample), sample.error) if sample else ()
    return CaseResult(
        name=f"{suite}/{case.id}",
        **case.head.model_dump(),
        answer=sample.answer if sample and sample.failed_checks else None,
        reasons=tuple(filter(None, reasons)),
    )


async def _run_prompt(run: Run, subject: PromptSubject, case: Case) -> tuple[Result, str | None]:
    # Report a missing input as such, not as a model failure.
    subject.version.render(case.input, case.history)
    target = subject.target(run.resources)
    _require_keys(target)
    answer = await target.answer(case, Draw(case.name))
    return _result(subject, answer), _fault(answer)


async def _run_chain(run: Run, files: ChainFolder, case: Case) -> tuple[Result, str | None]:
    chain = ChainSubject.of(files, partial(run.models.subject, "head"))
    target = chain.target(run.resources)
    if refusal := target.refusal(case):
        raise RegistryError(f"Cannot run {chain.id}: {refusal}")
    _require_keys(target)
    outputs = await target.outputs(case, Draw(case.name))
    last, whole = outputs[-1], whole_answer(outputs)
    result = replace(
        _result(chain.steps[last.step.name], whole),
        id=chain.id,
        version=None,
        content_hash=chain.content_hash,
        data=last.answer.data,
        steps={o.step.name: _result(chain.steps[o.step.name], o.answer) for o in outputs},
    )
    fault = _fault(last.answer)
    return result, fault and f"step {last.step.name}: {fault}"


def _require_keys(target: Target) -> None:
    if absent := next(filter(None, map(missing_key, target.models)), None):
        raise CallFailed(absent)


def _fault(answer: Answer) -> str | None:
    """Return why the answer would fail every case, whatever the case asserts, or None."""
    return next((r.message for r in Expectation().results(answer) if not r.passed), None)


def _result(subject: PromptSubject, answer: Answer) -> Result:
    return Result(
        id=subject.prompt.id,
        version=subject.version.name,
        content_hash=subject.content_hash,
        model=subject.model.name if subject.model else "",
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
