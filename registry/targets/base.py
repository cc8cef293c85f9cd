"""The one interface between the runner and whatever it tests."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.models.pool import ModelPool
from registry.models.types import Draw, Request
from registry.redaction import Redactor
from registry.settings import ModelSettings
from registry.targets.worker import Workers


@dataclass(frozen=True)
class Resources:
    """What the targets of one run share. The run opens and closes them."""

    pool: ModelPool
    workers: Workers
    redactor: Redactor


class ModelCall(NamedTuple):
    model: ModelSettings
    request: Request


class Target(ABC):
    fingerprint: str  # equal for targets that behave alike
    concurrency: int = 1
    models: Sequence[ModelSettings] = ()  # whose keys it needs
    later_calls = 0  # that each answer takes after its first, for `--plan`

    @abstractmethod
    async def answer(self, case: Case, draw: Draw) -> Answer:
        """Raises CallFailed when there is no answer. A bad answer is still an answer."""

    def refusal(self, case: Case) -> str | None:
        """Why this target cannot take a case, such as an input that it needs and the case lacks."""
        return None

    def first_call(self, case: Case) -> ModelCall | None:
        """The model request that answering would start with, for `--plan`."""
        return None
