"""A question for a judge as a trial, so that the runner paces it and counts its errors."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.engine.asking import NoValidReply, ask_judge
from registry.engine.runner import Runner, Trial
from registry.hashing import digest
from registry.models.pool import ModelPool
from registry.models.types import Draw
from registry.targets.base import ModelCall, Target

T = TypeVar("T")
UNCHECKED = Expectation(stance="checks_only")
_NO_CASE = Case("question", "judge", {}, UNCHECKED)


class Question(Target, Generic[T]):
    """One request to a judge, and how to read its reply."""

    def __init__(
        self, pool: ModelPool, call: ModelCall, read: Callable[[str], T], attempts: int
    ) -> None:
        self.call, self._pool, self._read, self._attempts = call, pool, read, attempts
        self.fingerprint = digest(call.request.messages)
        self.concurrency, self.models = call.model.concurrency, (call.model,)

    async def verdict(self, draw: Draw) -> T:
        """Raises CallFailed."""
        return await ask_judge(self._pool, self.call, draw, self._read, self._attempts)

    async def answer(self, case: Case, draw: Draw) -> Answer:
        try:
            return Answer("", data=await self.verdict(draw))
        except NoValidReply as error:
            return Answer("", malformed=str(error))


class Replied(NamedTuple, Generic[T]):
    verdict: T | None
    error: str | None = None
    replied: bool = True  # False: the call failed. True with an error: the reply was unusable


async def ask_all(runner: Runner, wanted: Sequence[tuple[Question[T], Draw]]) -> list[Replied[T]]:
    outcomes = await runner.run([Trial(question, _NO_CASE, draw) for question, draw in wanted])
    return [
        Replied(outcome.answer.data, outcome.answer.malformed)
        if outcome.answer
        else Replied(None, outcome.error, replied=False)
        for outcome in outcomes
    ]
