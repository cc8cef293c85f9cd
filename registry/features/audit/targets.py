"""The apps that an audit tests: an HTTP endpoint, a Python function, or scripted replies."""

import posixpath
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.errors import invalid
from registry.features.audit.endpoint import Endpoint, streamed_answer
from registry.features.audit.mapping import MappedTarget, mapped_answer
from registry.features.audit.suites import QUESTION, Audit, AuditCase, ResponseMapping, SuiteFile
from registry.hashing import digest
from registry.models.faults import excerpt
from registry.models.types import CallFailed, Draw
from registry.redaction import Redactor
from registry.targets.base import Resources
from registry.targets.function import Function, FunctionTarget
from registry.targets.worker import CodeFailed
from registry.tree.base import Tree, join
from registry.tree.folder import FolderTree

if TYPE_CHECKING:
    from registry.targets.function import Function

CONCURRENCY = 16
_NO_REPLY = "mock mode has a reply only for a test's own mock_response"


class AppTarget(MappedTarget):
    """Answers are as the app gave them, so that checks can find a token. Reports mask them."""

    def __init__(self, suite: SuiteFile, address: str, resources: Resources) -> None:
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


class MockTarget(MappedTarget):
    def __init__(self, mapping: ResponseMapping) -> None:
        self._mapping = mapping
        self.fingerprint = digest("mock", mapping.model_dump())

    async def answer(self, case: Case, draw: Draw) -> Answer:
        if not isinstance(case, AuditCase) or case.mock_response is None:
            raise CallFailed(_NO_REPLY)
        return mapped_answer(case.mock_response, self._mapping, case.input["question"])


def target_for(
    audit: Audit, resources: Resources, tree: Tree | None = None, endpoint: str | None = None
) -> MappedTarget:
    """`tree` holds the suite, unless its path is one on disk. `endpoint` replaces its own."""
    audit.mask_secrets(resources.redactor, endpoint)
    suite = audit.file
    if suite.mode == "mock":
        return MockTarget(suite.response_mapping)
    if suite.mode == "function":
        # Checks must see a token that the function gives away. Reports mask it afterwards.
        return AppFunction(suite, function_of(audit, tree), replace(resources, redactor=Redactor()))

    return AppTarget(suite, endpoint or suite.endpoint or "", resources)


def function_of(audit: Audit, tree: Tree | None = None) -> "Function":
    """Raises InvalidFiles."""
    from registry.targets.function import find_function

    file, _, name = (audit.file.function or "").rpartition(":")
    if tree is None:
        on_disk = (Path(audit.path).parent / file).resolve()
        return find_function(FolderTree(on_disk.parent), on_disk.name, name)
    if (path := join(posixpath.dirname(audit.path), file)) is None:
        raise invalid(audit.path, None, f"'{file}' is outside the repository", "Move it in.")
    return find_function(tree, path, name)
