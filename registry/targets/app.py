"""A running app as a target. Its answers are never stored: it may have changed since."""

import time
from typing import Any

from registry.catalog.audits.shapes import QUESTION, SuiteFile
from registry.catalog.audits.suites import AuditCase
from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.hashing import digest
from registry.models.masking import excerpt
from registry.models.types import CallFailed, Draw
from registry.targets.base import Resources
from registry.targets.endpoint import Endpoint
from registry.targets.events import streamed_answer
from registry.targets.mapping import MappedTarget, mapped_answer

CONCURRENCY = 16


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
