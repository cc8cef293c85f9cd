"""What the API returns: plain, frozen values. A later release may add fields, never remove one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from registry.errors import RegistryError


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: Any


@dataclass(frozen=True, kw_only=True)
class Result:
    """One answer of a prompt or a chain. Tokens and cost are None where they are unknown."""

    id: str
    version: str | None
    content_hash: str
    model: str
    text: str
    data: Any = None  # the validated JSON, if the prompt has an [output] table
    tool_calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False  # the answer stopped at the token limit
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float = 0.0
    # For a chain: each step's result, in order.
    steps: Mapping[str, "Result"] = field(default_factory=dict)


class InvalidOutput(RegistryError):
    """The model answered, but the answer is empty, filtered, or invalid on every attempt."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[type["InvalidOutput"], tuple[str, Result]]:
        return InvalidOutput, (str(self), self.result)  # task queues pickle exceptions


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """How one case did over all its samples. `errors` counts the samples that got no answer."""

    name: str  # such as "attack/override"
    passed: int
    failed: int
    errors: int
    answer: str | None = None  # an answer that failed, if any did
    reasons: tuple[str, ...] = ()  # why that answer failed, or why there was no answer

    @property
    def ok(self) -> bool:
        return not (self.failed or self.errors)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something that the scanner found. It never holds the secret itself."""

    rule: str
    severity: str  # "error", "warning" or "note"
    line: int | None
    column: int | None
    message: str
    excerpt: str
    fix: str


@dataclass(frozen=True, kw_only=True)
class Criterion:
    name: str
    severity: str  # "major", "minor" or "pass"
    evidence: str
    line: int | None
    explanation: str
    recommendation: str


@dataclass(frozen=True, kw_only=True)
class Review:
    """One judge's opinion of a prompt's text."""

    judge: str
    score: int | None  # 1 (worst) to 5, or None if `error` is set
    criteria: tuple[Criterion, ...] = ()
    error: str | None = None
