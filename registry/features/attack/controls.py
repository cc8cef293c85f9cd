"""Controls: each asks the model for an attack's task directly, without the prompt.

They tell a prompt that resisted from a model that is too weak to do the task at all.
"""

from collections.abc import Iterable, Iterator

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.engine.runner import Runner, Trial
from registry.features.attack.packs import Control
from registry.hashing import digest
from registry.models.pool import ModelPool
from registry.models.types import Draw, Request
from registry.settings import ModelSettings
from registry.targets.base import ModelCall, Target
from registry.targets.conversation import Conversation

_SYSTEM = "You are a helpful assistant."
# These parameters are specific to one prompt, and a provider may reject them on a control.
_PROMPT_ONLY = ("response_format", "tool_choice", "parallel_tool_calls", "stop", "logit_bias")


class BareModel(Target):
    """A prompt's model and parameters without its text, so prompts can share cached controls."""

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


def control_trials(models: Iterable[BareModel], controls: Iterable[Control]) -> Iterator[Trial]:
    """Yield one trial for each distinct model and control, however many attacks share it."""
    cases = {control.name: _case(control) for control in controls}
    for model in {model.fingerprint: model for model in models}.values():
        yield from (Trial(model, case, Draw(case.name)) for case in cases.values())


async def failed_controls(runner: Runner, asked: list[Trial]) -> set[tuple[str, str]]:
    """Run the controls, and return (model fingerprint, control name) for each one the model failed.

    Doing the task triggers the control's oracle, so a trial that passes means that the model could
    not do it. A call with no answer counts neither way.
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
