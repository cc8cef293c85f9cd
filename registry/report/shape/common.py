"""Values that every part of a report uses."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

Verdict = Literal["pass", "block", "inconclusive", "error"]
Severity = Literal["error", "warning", "note"]
Side = Literal["base", "head"]

_MILDEST_FIRST: tuple[Verdict, ...] = ("pass", "inconclusive", "error", "block")


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """A block wins over an error: what was shown stays shown."""
    return max(verdicts, key=_MILDEST_FIRST.index, default="pass")


class Part(BaseModel):
    """Unknown keys are ignored, so that a report from a later release still opens."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=(), allow_inf_nan=False)


class Interval(Part):
    """As shares of 1. A difference is head minus base."""

    estimate: float
    low: float
    high: float


class Tally(Part):
    passed: int = 0
    failed: int = 0
    errors: int = 0


class Finding(Part):
    rule: str
    severity: Severity
    path: str  # from the repository's root
    line: int | None = None
    message: str
    column: int | None = None
    excerpt: str | None = None  # with any secret masked
    fix: str | None = None
    commit: str | None = None  # set when the text is in the range's history but not on head


class Skipped(Part):
    stage: str
    reason: str


class Excuse(Part):
    """Something that the change itself lets through, which a reviewer must see."""

    kind: Literal["accepted", "allowed-finding", "changed-case", "trusted-head"]
    subject: str
    reason: str
    path: str | None = None
    line: int | None = None
