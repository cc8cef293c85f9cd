"""A prompt on a model: render, call, validate, and feed errors back."""

import asyncio
from dataclasses import replace
from itertools import islice
from typing import Any

from registry.catalog.cases import Case
from registry.catalog.prompts import PromptFolder
from registry.catalog.validation import render_case
from registry.checks.answer import Answer
from registry.checks.fields import select
from registry.checks.leaks import texts_in
from registry.checks.structured import extract
from registry.errors import InvalidFiles
from registry.formats.version import Version
from registry.models.types import CallFailed, Draw, ReasoningMissing, Request, RunStopped
from registry.settings import ModelSettings
from registry.targets.base import ModelCall, Resources, Target
from registry.targets.conversation import ASK_AGAIN, BadReply, Conversation
from registry.targets.worker import CodeFailed, CodeNotLoaded, Workers

_FAULTS_SHOWN = 10
_ABOUT_NEW_FIELDS = ("additionalProperties", "unevaluatedProperties")
_NO_RETRIEVER = "a prompt retrieves nothing; check this in an audit of the app"
_NO_CITATIONS = 'set citations under [output] in prompt.toml, such as "$.sources[*]"'


class OutputValidator:
    """With a `successor`, answers are in that prompt's format and may have its new fields."""

    def __init__(
        self, prompt: PromptFolder, workers: Workers, successor: PromptFolder | None = None
    ) -> None:
        self._prompt, self._workers = prompt, workers
        self._format = (successor or prompt).output.format
        self._ignored = _ABOUT_NEW_FIELDS if successor and successor.schema else ()
        self._schema = prompt.schema is not None and _schema_validator(prompt.schema)
        self._one_process = asyncio.Lock()
        if prompt.output.model:
            workers.require(f"The output model of {prompt.id}, {prompt.output.model},")

    async def validated(self, text: str) -> Any:
        format = self._format
        data = extract(text, "json" if format == "auto" else format, self._prompt.schema)
        if self._prompt.output.model:
            return await self._by_model(data)
        if not self._schema:
            if not isinstance(data, dict):
                raise BadReply(f"the {format.upper()} is not an object")
            return data
        try:
            found = (f for f in self._schema.iter_errors(data) if f.validator not in self._ignored)
            faults = list(islice(found, _FAULTS_SHOWN))
        except RecursionError as error:
            raise RunStopped(
                f"The schema of {self._prompt.id} refers to itself without end."
            ) from error
        if faults:
            raise BadReply("; ".join(f"{fault.json_path}: {fault.message}" for fault in faults))
        return data

    async def _by_model(self, data: Any) -> Any:
        name = self._prompt.output.model
        try:
            async with self._one_process:
                result = await self._workers.call(
                    self._prompt.tree, self._prompt.home, {"validate": name, "data": data}
                )
        except CodeNotLoaded as error:
            raise RunStopped(f"{self._prompt.config_path}: cannot load {name}: {error}") from error
        except CodeFailed as error:
            raise CallFailed(f"{name} failed while validating: {error}") from error
        if "errors" in result:
            raise BadReply("; ".join(result["errors"][:_FAULTS_SHOWN]))
        return result["data"]


def _schema_validator(schema: dict[str, Any]) -> Any:
    from registry.checks.schemas import schema_validator  # jsonschema is slow to import

    return schema_validator(schema)


def first_request(prompt: PromptFolder, version: Version, case: Case) -> Request:
    """Raises InvalidFiles."""
    params, tools = version.request_settings(case.input)
    messages = version.render(case.input, case.history)
    return Request(messages, params | prompt.params, prompt.tools or tools)


class PromptTarget(Target):
    def __init__(
        self,
        prompt: PromptFolder,
        version: Version,
        model: ModelSettings,
        fingerprint: str,
        resources: Resources,
    ) -> None:
        self._prompt, self._version, self._pool = prompt, version, resources.pool
        self.fingerprint, self.concurrency, self.models = fingerprint, model.concurrency, (model,)
        self._validator = prompt.validates_answers and OutputValidator(prompt, resources.workers)

    def refusal(self, case: Case) -> str | None:
        try:
            render_case(self._version, case)
        except InvalidFiles as error:
            return str(error)
        return None

    def first_call(self, case: Case) -> ModelCall:
        return ModelCall(self.models[0], first_request(self._prompt, self._version, case))

    async def answer(self, case: Case, draw: Draw) -> Answer:
        try:
            return await self._converse(case, draw)
        except ReasoningMissing:  # the turns that lacked it have now left the cache
            return await self._converse(case, draw)

    async def _converse(self, case: Case, draw: Draw) -> Answer:
        version = self._version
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
        def is_final(answer: Answer) -> bool:
            out_of_tokens = answer.ending == "cut_off" and not answer.text
            return answer.ending == "filtered" or out_of_tokens or conversation.awaits_tool

        attempts = self._prompt.output.attempts
        again = ASK_AGAIN.replace("JSON", self._prompt.output.format.upper())
        calls = len(conversation.requests)
        answer, error = await conversation.until_valid(
            answer, validator.validated, attempts, is_final, again
        )
        if error:
            return replace(answer, malformed=f"invalid output (attempt {attempts}): {error}")
        return replace(answer, repaired=len(conversation.requests) > calls)

    def _with_evidence(self, answer: Answer, case: Case) -> Answer:
        """Add what the checks on sources and tools read."""
        unavailable = {"retrieved": _NO_RETRIEVER}
        citations: tuple[str, ...] = ()
        if path := self._prompt.output.citations:
            citations = citations_in(answer.data, path)
        else:
            unavailable["citations"] = _NO_CITATIONS
        return replace(
            answer,
            citations=citations,
            approved_tools=case.approved_tools,
            unavailable=unavailable,
            given=(*answer.given, *texts_in([case.input, case.follow_ups])),
            public=tuple(self._prompt.config.public),
        )


def citations_in(data: Any, path: str) -> tuple[str, ...]:
    return tuple(str(item) for match in select(data, path) for item in _flat(match))


def _flat(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
