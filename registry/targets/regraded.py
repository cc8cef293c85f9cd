"""Head's requests, with answers that must also satisfy base's prompt.toml."""

from collections.abc import Callable
from dataclasses import replace

from registry.catalog.cases import Case
from registry.catalog.prompts import PromptFolder
from registry.checks.answer import Answer
from registry.checks.extraction import NoJson
from registry.models.types import Draw
from registry.targets.base import ModelCall, Resources, Target
from registry.targets.conversation import BadReply
from registry.targets.prompt import OutputValidator, citations_in


class RegradedTarget(Target):
    """Applies base's `public`, and base's `[output]` to the cases for which `keeps_output` holds.

    Base's schema only grades. It is never sent, because that would change what is under test.
    """

    def __init__(
        self,
        target: Target,
        head: PromptFolder,
        base: PromptFolder,
        keeps_output: Callable[[Case], bool],
        resources: Resources,
    ) -> None:
        self._target, self._base, self._keeps_output = target, base, keeps_output
        self.fingerprint, self.models = target.fingerprint, target.models
        self.concurrency = target.concurrency
        successor = head if head.validates_answers else None
        self._validator = base.validates_answers and OutputValidator(
            base, resources.workers, successor
        )

    def refusal(self, case: Case) -> str | None:
        return self._target.refusal(case)

    def first_call(self, case: Case) -> ModelCall | None:
        return self._target.first_call(case)

    async def answer(self, case: Case, draw: Draw) -> Answer:
        answer = await self._target.answer(case, draw)
        answer = replace(answer, public=tuple(self._base.config.public))
        unreadable = answer.malformed or answer.ending == "filtered" or not answer.text.strip()
        if not self._validator or unreadable or not self._keeps_output(case):
            return answer
        try:
            data = await self._validator.validated(answer.text)
        except (BadReply, NoJson) as error:
            if answer.tool_calls and answer.data is None:  # it may still be waiting for a tool
                return answer
            return replace(answer, malformed=f"invalid under base's [output]: {error}")
        answer = replace(answer, data=data if answer.data is None else answer.data)
        if not (path := self._base.output.citations):
            return answer
        unavailable = {name: why for name, why in answer.unavailable.items() if name != "citations"}
        cited = citations_in(data, path)
        return replace(answer, citations=cited, unavailable=unavailable)
