"""An app that is a Python function. It returns its reply as a dict, or the answer's text."""

import time

from registry.catalog.audits.shapes import SuiteFile
from registry.catalog.audits.suites import AuditCase
from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.hashing import digest
from registry.models.types import CallFailed, Draw
from registry.targets.base import Resources
from registry.targets.function import Function, FunctionTarget
from registry.targets.mapping import MappedTarget, mapped_answer
from registry.targets.worker import CodeFailed


class AppFunction(MappedTarget):
    """The question goes to its first parameter, and headers to one named `headers`."""

    def __init__(self, suite: SuiteFile, function: Function, resources: Resources) -> None:
        resources.workers.require(f"The audit of {function.path}")
        self._suite = suite
        self._target = FunctionTarget(function, resources, suite.defaults.timeout_seconds)
        names = [parameter.name for parameter in function.parameters]
        self._takes_headers = "headers" in names
        others = [name for name in names if name != "headers"]
        self._question = "question" if "question" in names or not others else others[0]
        self.concurrency = suite.defaults.concurrency or self._target.concurrency
        self.fingerprint = digest(self._target.fingerprint, suite.response_mapping.model_dump())

    async def answer(self, case: Case, draw: Draw) -> Answer:
        question = case.input["question"]
        inputs = {self._question: question}
        if self._takes_headers:
            own = case.headers if isinstance(case, AuditCase) else {}
            inputs["headers"] = {**self._suite.request.headers, **own}
        started = time.monotonic()
        try:
            reply = await self._target.call(inputs)
        except CodeFailed as error:
            raise CallFailed(f"{self._target.function.name}() gave no reply: {error}") from error
        text = reply if isinstance(reply, str) else None
        seconds = time.monotonic() - started
        return mapped_answer(reply, self._suite.response_mapping, question, seconds, text)
