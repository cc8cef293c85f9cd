"""An audit's own scripted replies, for trying out a suite's checks and mapping with no app."""

from registry.catalog.audits.shapes import ResponseMapping
from registry.catalog.audits.suites import AuditCase
from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.hashing import digest
from registry.models.types import CallFailed, Draw
from registry.targets.mapping import MappedTarget, mapped_answer

_NO_REPLY = "mock mode has a reply only for a test's own mock_response"


class MockTarget(MappedTarget):
    def __init__(self, mapping: ResponseMapping) -> None:
        self._mapping = mapping
        self.fingerprint = digest("mock", mapping.model_dump())

    async def answer(self, case: Case, draw: Draw) -> Answer:
        if not isinstance(case, AuditCase) or case.mock_response is None:
            raise CallFailed(_NO_REPLY)
        return mapped_answer(case.mock_response, self._mapping, case.input["question"])
