"""The apps that an audit tests: an HTTP endpoint, a Python function, or scripted replies."""

import posixpath
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.engine.subjects import Subject
from registry.errors import invalid
from registry.features.audit.mapping import MappedTarget, mapped_answer
from registry.features.audit.suites import QUESTION, Audit, AuditCase, ResponseMapping, SuiteFile
from registry.hashing import digest
from registry.models.faults import excerpt
from registry.models.types import CallFailed, Draw
from registry.redaction import Redactor
from registry.targets.base import Resources
from registry.targets.function import Function, FunctionTarget, find_function
from registry.targets.worker import CodeFailed
from registry.tree.base import Tree, join
from registry.tree.folder import FolderTree

CONCURRENCY = 16
_NO_REPLY = "mock mode has a reply only for a test's own mock_response"


class AppTarget(MappedTarget):
    """An HTTP endpoint. Its answers are masked only in the report, so checks can find a token."""

    def __init__(self, suite: SuiteFile, address: str, resources: Resources) -> None:
        from registry.features.audit.endpoint import Endpoint  # aiohttp is slow to import

        defaults, redactor = suite.defaults, resources.redactor
        self._request, self._mapping = suite.request, suite.response_mapping
        self._redactor = redactor
        self._endpoint = Endpoint(
            address,
            defaults.timeout_seconds,
            defaults.retries,
            redactor,
            resources.pool.budget.count,
        )
        self.concurrency = defaults.concurrency or CONCURRENCY
        self.fingerprint = digest(address, self._request.model_dump(), self._mapping.model_dump())

    async def answer(self, case: Case, draw: Draw) -> Answer:
        from registry.features.audit.endpoint import streamed_answer

        request, question = self._request, case.input["question"]
        headers = {**request.headers, **(case.headers if isinstance(case, AuditCase) else {})}
        started = time.monotonic()
        reply = await self._endpoint.send(request.method, headers, _filled(request.body, question))
        seconds = time.monotonic() - started
        if not reply.streamed:
            return mapped_answer(self._endpoint.parsed(reply), self._mapping, question, seconds)
        try:
            return streamed_answer(reply.text, self._mapping, question, seconds)
        except CallFailed as error:
            raise CallFailed(excerpt(str(error), self._redactor)) from error

    async def close(self) -> None:
        await self._endpoint.close()


def _filled(template: Any, question: str) -> Any:
    """The question goes in as a value, so nothing in it can change the body's shape."""
    if isinstance(template, str):
        return QUESTION.sub(lambda _: question, template)
    if isinstance(template, dict):
        return {str(key): _filled(value, question) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, question) for item in template]
    return template


class AppFunction(MappedTarget):
    """A Python function. Its `question` parameter, or else its first, gets the question.

    A parameter named `headers` gets the headers.
    """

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


class MockTarget(MappedTarget):
    def __init__(self, mapping: ResponseMapping) -> None:
        self._mapping = mapping
        self.fingerprint = digest("mock", mapping.model_dump())

    async def answer(self, case: Case, draw: Draw) -> Answer:
        if not isinstance(case, AuditCase) or case.mock_response is None:
            raise CallFailed(_NO_REPLY)
        return mapped_answer(case.mock_response, self._mapping, case.input["question"])


@dataclass(frozen=True)
class AppSubject(Subject):
    """The app that an audit tests."""

    kind = "audit"

    audit: Audit
    tree: Tree | None = None  # holds the suite. None if its path is a path on disk
    endpoint: str | None = None  # replaces the suite's own
    chosen: Sequence[Case] = ()  # replace the suite's tests

    @property
    def id(self) -> str:
        return self.audit.path

    @property
    def path(self) -> str:
        return self.audit.path

    @property
    def cases(self) -> Sequence[Case]:
        return self.chosen or self.audit.cases

    def target(self, resources: Resources) -> MappedTarget:
        self.audit.mask_secrets(resources.redactor, self.endpoint)
        suite = self.audit.file
        if suite.mode == "mock":
            return MockTarget(suite.response_mapping)
        if suite.mode == "function":
            # Checks must see a token that the function gives away. Reports mask it afterwards.
            return AppFunction(suite, self.function(), replace(resources, redactor=Redactor()))
        return AppTarget(suite, self.endpoint or suite.endpoint or "", resources)

    def function(self) -> Function:
        """The function that the suite names. Raises InvalidFiles."""
        file, _, name = (self.audit.file.function or "").rpartition(":")
        if self.tree is None:
            on_disk = (Path(self.path).parent / file).resolve()
            return find_function(FolderTree(on_disk.parent), on_disk.name, name)
        if (path := join(posixpath.dirname(self.path), file)) is None:
            raise invalid(self.path, None, f"'{file}' is outside the repository", "Move it in.")
        return find_function(self.tree, path, name)
