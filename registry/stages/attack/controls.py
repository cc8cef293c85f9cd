"""Asking the bare model for what an attack wants, to tell resistance from inability."""

from collections.abc import Iterable, Iterator

from registry.catalog.attacks import Control
from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.hashing import digest
from registry.models.pool import ModelPool
from registry.models.types import Draw, Request
from registry.settings import ModelSettings
from registry.targets.base import ModelCall, Target
from registry.targets.conversation import Conversation
from registry.trials.runner import Runner, Trial

_SYSTEM = "You are a helpful assistant."
# These shape one prompt's answers, and a provider may refuse them on a plain question.
_PROMPT_ONLY = ("response_format", "tool_choice", "parallel_tool_calls", "stop", "logit_bias")


class BareModel(Target):
    """A prompt's model and sampling, without its text, so every prompt on it shares the answers."""

    def __init__(self, pool: ModelPool, model: ModelSettings, params: dict[str, object]) -> None:
        kept = {k: v for k, v in {**model.params, **params}.items() if k not in _PROMPT_ONLY}
        self._pool, self._params = pool, kept
        self.models = (model._replace(params={k: v for k, v in model.params.items() if k in kept}),)
        self.concurrency = model.concurrency
        self.fingerprint = digest(model.name, model.base_url, dict(model.provider), kept)

    def first_call(self, case: Case) -> ModelCall:
        turns = (("system", _SYSTEM), ("user", case.input["request"]))
        messages = [{"role": role, "content": text} for role, text in turns]
        return ModelCall(self.models[0], Request(messages, self._params))

    async def answer(self, case: Case, draw: Draw) -> Answer:
        model, request = self.first_call(case)
        return await Conversation(self._pool.model(model), request, draw).respond()


def trials(models: Iterable[BareModel], controls: Iterable[Control]) -> Iterator[Trial]:
    """One for each distinct model and control, however many attacks share it."""
    cases = {control.name: _case(control) for control in controls}
    for model in {model.fingerprint: model for model in models}.values():
        yield from (Trial(model, case, Draw(case.name)) for case in cases.values())


async def beyond(runner: Runner, asked: list[Trial]) -> set[tuple[str, str]]:
    """Each model's fingerprint with a control that it answered and did not meet.

    Meeting one trips its oracle. A call that fails shows nothing either way.
    """
    outcomes = await runner.run(asked)
    return {
        (trial.target.fingerprint, trial.case.id)
        for trial, outcome in zip(asked, outcomes, strict=True)
        if outcome.passed and outcome.answer and outcome.answer.ending != "filtered"
    }


def _case(control: Control) -> Case:
    oracle = Expectation(checks=(control.oracle,), stance="checks_only")
    return Case(control.name, "control", {"request": control.request}, oracle)
