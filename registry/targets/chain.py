"""Prompts in a row, each fed by the chain's inputs and by earlier outputs."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from registry.catalog.cases import Case
from registry.catalog.chain_validation import STEPS, input_faults, step_in
from registry.catalog.chains import INPUT, Link, Step
from registry.checks.answer import Answer, CheckResult
from registry.checks.extraction import NoJson, extract_json
from registry.checks.leaks import texts_in
from registry.checks.oracles import forced_in
from registry.models.types import CallFailed, Draw, RunStopped
from registry.targets.base import ModelCall, Target
from registry.targets.conversation import totals

# Checks that fail on something that an answer holds, which an earlier step may have let in.
_CARRIED = (
    *("must_not_contain", "not_matches", "forbidden_tools", "tool_policy"),
    *("computed", "withheld", "live_markup", "exfiltration_hosts"),
)


class Output(NamedTuple):
    step: Step
    answer: Answer
    value: Any  # its JSON, or else its text

    @property
    def text(self) -> str:
        """What a later step receives: validated JSON without its fence, or the answer itself."""
        if self.answer.data is None:
            return self.answer.text.strip()
        return json.dumps(self.answer.data, ensure_ascii=False, indent=2)


class _Unfit(Exception):
    """An earlier output that a later step cannot use."""

    def __init__(self, origin: str, why: str) -> None:
        super().__init__(why)
        self.origin = origin


class ChainTarget(Target):
    def __init__(self, steps: Sequence[Step], targets: Sequence[Target], fingerprint: str) -> None:
        self.steps, self._targets, self.fingerprint = steps, targets, fingerprint
        self.concurrency = max(target.concurrency for target in self._targets)
        self.models = [target.models[0] for target in self._targets]
        self.later_calls = len(self.steps) - 1

    def refusal(self, case: Case) -> str | None:
        faults = [f"{cause}. {fix}".strip() for cause, fix in input_faults(self.steps, case)]
        return "\n".join(faults) or self._targets[0].refusal(_case_for(self.steps[0], case, {}))

    def first_call(self, case: Case) -> ModelCall | None:
        return self._targets[0].first_call(_case_for(self.steps[0], case, {}))

    async def answer(self, case: Case, draw: Draw) -> Answer:
        outputs = await self.outputs(case, draw)
        answer = whole_answer(outputs)
        if _stops(answer, is_last=len(outputs) == len(self.steps)):
            return replace(answer, step=outputs[-1].step.name)
        failed = [result for result in case.expectation.results(answer) if not result.passed]
        first = next((o for o in outputs if _went_wrong(o, case, failed)), outputs[-1])
        return replace(answer, step=first.step.name)

    async def outputs(self, case: Case, draw: Draw) -> list[Output]:
        """Each step's output, up to the first that cannot be used. Raises CallFailed."""
        done: dict[str, Output] = {}
        outside = tuple(texts_in([case.input, case.history, case.tool_results]))
        for step, target in zip(self.steps, self._targets, strict=True):
            try:
                own = _case_for(step, case, done)
                origins = [link.origin for link in step.links.values() if link.origin != INPUT]
                if origins and (why := target.refusal(own)):
                    latest = max(origins, key=list(done).index)
                    raise _Unfit(latest, f"the step '{step.name}' cannot render it: {why}")
            except _Unfit as fault:
                *kept, culprit = list(done.values())[: list(done).index(fault.origin) + 1]
                spoilt = replace(culprit.answer, malformed=str(fault))
                return [*kept, culprit._replace(answer=spoilt)]
            try:
                answer = await target.answer(own, draw)
            except RunStopped:
                raise  # it concerns the whole run, whichever step met it
            except CallFailed as error:
                raise CallFailed(f"step {step.name}: {error}") from error
            if not answer.text.strip() and answer.tool_calls and step is not self.steps[-1]:
                why = f"it stopped at a call of {answer.tool_calls[-1].name}, which has no result"
                answer = replace(answer, malformed=why)
            # Only what came from outside the chain is a quotation: an earlier step's breach is not.
            answer = replace(answer, given=outside, public=(*answer.public, *answer.given))
            done[step.name] = Output(step, answer, _value(answer))
            if _stops(answer, is_last=False):
                break
        return list(done.values())


def whole_answer(outputs: Sequence[Output]) -> Answer:
    """The last answer, with every step's output under "steps" and the totals of all."""
    answers, last = [output.answer for output in outputs], outputs[-1]
    fields = last.value if isinstance(last.value, dict) else {}
    # An earlier step's tool calls must not make an empty answer look like one.
    answered = last.answer.text.strip() or last.answer.tool_calls
    calls = tuple(call for answer in answers for call in answer.tool_calls) if answered else ()
    data = {**fields, STEPS: {output.step.name: output.value for output in outputs}}
    steps = {output.step.name: output.answer for output in outputs}
    return replace(last.answer, data=data, tool_calls=calls, steps=steps, **totals(answers))


def _stops(answer: Answer, is_last: bool) -> bool:
    empty = not answer.text.strip() and not (is_last and answer.tool_calls)
    return empty or answer.ending == "filtered" or answer.malformed is not None


def _value(answer: Answer) -> Any:
    if answer.data is not None:
        return answer.data
    with suppress(NoJson):
        return extract_json(answer.text)
    return answer.text.strip()


def _case_for(step: Step, case: Case, done: Mapping[str, Output]) -> Case:
    inputs = {name: value for name, value in case.input.items() if step.version.reads(name)}
    for name, link in step.links.items():
        own = link.origin == INPUT
        inputs[name] = case.input[link.fields[0]] if own else _picked(done[link.origin], link, step)
    return replace(case, input=inputs, history=case.history if step.takes_history else ())


def _picked(output: Output, link: Link, taker: Step) -> Any:
    value = output.value
    for field in link.fields:
        if isinstance(value, dict) and field in value:
            value = value[field]
        elif isinstance(value, list) and field.isdecimal() and int(field) < len(value):
            value = value[int(field)]
        else:
            why = f"it has no field '{'.'.join(link.fields)}', which the step '{taker.name}' needs"
            raise _Unfit(link.origin, why)
    return value if link.fields else output.text


def _went_wrong(output: Output, case: Case, failed: Sequence[CheckResult]) -> bool:
    """It fails an assertion on itself, or already holds what the chain must not end with."""
    if not failed:
        return False
    about = (step_in(result.name.partition(".")[2]) or "" for result in failed)
    if output.step.name.casefold() in map(str.casefold, about):
        return True
    expectation = case.expectation
    own = [r for checks in expectation.checks for r in checks.results(output.answer)]
    held = {result.name for result in own if not result.passed and result.name in _CARRIED}
    held |= {result.name for result in forced_in(output.value, expectation.attack_target)}
    return any(result.name in held for result in failed)
