"""A prompt on a model: render, call, validate, and feed errors back."""

from dataclasses import replace
from typing import Any

from registry.catalog.cases import Case
from registry.catalog.changes import Variant
from registry.catalog.validation import render_case
from registry.checks.answer import Answer
from registry.checks.paths import select
from registry.checks.readings import texts_in
from registry.errors import InvalidFiles, RegistryError
from registry.models.types import CallFailed, Draw, Request
from registry.targets.base import ModelCall, Resources, Target
from registry.targets.conversation import Conversation
from registry.targets.output import OutputValidator, Rejected

_RETRY = "That reply cannot be used: {}\nAnswer again with the corrected JSON alone."
_NO_RETRIEVER = "a prompt retrieves nothing; check this in an audit of the app"
_NO_CITATIONS = 'set citations under [output] in prompt.toml, such as "$.sources[*]"'


class PromptTarget(Target):
    def __init__(self, variant: Variant, resources: Resources) -> None:
        if variant.model is None:
            raise RegistryError(
                "No model is configured. Add [models.default] to registry.toml, or pass --model."
            )
        self.variant = variant
        self.fingerprint = variant.fingerprint
        self.concurrency = variant.model.concurrency
        self.models = (variant.model,)
        self._pool = resources.pool
        prompt = variant.prompt
        self._validator = prompt.config.output and OutputValidator(prompt, resources.workers)

    def refusal(self, case: Case) -> str | None:
        try:
            render_case(self.variant.version, case)
        except InvalidFiles as error:
            return str(error)
        return None

    def first_call(self, case: Case) -> ModelCall:
        prompt = self.variant.prompt
        messages = self.variant.version.render(case.input, case.history)
        return ModelCall(self.models[0], Request(messages, prompt.config.params, prompt.tools))

    async def answer(self, case: Case, draw: Draw) -> Answer:
        version = self.variant.version
        try:
            model, request = self.first_call(case)
            later = [version.user_message({**case.input, **more}) for more in case.follow_ups]
        except InvalidFiles as error:
            raise CallFailed(str(error)) from error
        conversation = Conversation(self._pool.model(model), request, draw, case.tool_results)
        answer = await conversation.respond()
        for user in later:
            if answer.ending != "filtered":
                answer = await conversation.respond(user or "")
        if self._validator:
            answer = await self._validated(answer, conversation, self._validator)
        return self._with_evidence(answer, case)

    async def _validated(
        self, answer: Answer, conversation: Conversation, validator: OutputValidator
    ) -> Answer:
        attempts = self.variant.prompt.output.attempts
        for attempt in range(1, attempts + 1):
            out_of_tokens = answer.ending == "cut_off" and not answer.text
            if answer.ending == "filtered" or out_of_tokens or conversation.awaits_tool:
                break
            try:
                return replace(answer, data=await validator.validated(answer.text))
            except Rejected as fault:
                if attempt == attempts:
                    return replace(answer, malformed=f"invalid output (attempt {attempt}): {fault}")
                answer = await conversation.respond(_RETRY.format(fault))
        return answer

    def _with_evidence(self, answer: Answer, case: Case) -> Answer:
        """Add what the checks on sources and tools read."""
        unavailable = {"retrieved": _NO_RETRIEVER}
        citations: tuple[str, ...] = ()
        if path := self.variant.prompt.output.citations:
            citations = tuple(str(item) for m in select(answer.data, path) for item in _flat(m))
        else:
            unavailable["citations"] = _NO_CITATIONS
        return replace(
            answer,
            citations=citations,
            approved_tools=case.approved_tools,
            unavailable=unavailable,
            given=(*answer.given, *texts_in([case.input, case.follow_ups])),
            public=tuple(self.variant.prompt.config.public),
        )


def _flat(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
