"""What a stage is given, and what it gives back.

A stage plans jobs without calling anything. The pipeline then counts the gated jobs of every
stage, so that they share one false-block budget, and runs them all at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from registry.catalog.catalog import Catalog
from registry.catalog.changes import Change, Variant
from registry.catalog.prompts import Prompt
from registry.errors import Problem
from registry.models.types import Draw
from registry.report.shape.common import Excuse, Finding, Side, Skipped
from registry.report.shape.run import PromptReport, Reason
from registry.settings import ModelSettings, Settings
from registry.targets.base import ModelCall, Resources
from registry.tree.location import Location
from registry.trials.runner import Runner

if TYPE_CHECKING:
    from registry.tree.repository import Repository

STAGES = ("scan", "replay", "attack", "judge", "explore", "audit")


@dataclass(frozen=True)
class Options:
    """What the command line chose."""

    command: str = "diff"
    stages: Sequence[str] = STAGES
    prompts: Sequence[str] = ()
    cases: Sequence[str] = ()
    packs: Sequence[str] = ()  # in place of each prompt's own
    judges: Sequence[str] = ()  # only these judges of a prompt's text
    repeat: int | None = None  # draws of each case in a one-sided run
    trials: int | None = None  # for explore
    seed: int | None = None
    model: str | None = None
    head_model: str | None = None
    trust_head: bool = False
    allow_code: bool = False
    no_cache: bool = False
    scheduler: str | None = None
    shard: tuple[int, int] | None = None


class History(NamedTuple):
    repository: "Repository"
    base: str  # the merge base
    head: str | None  # None: the work tree, on top of HEAD
    changed_paths: Sequence[str]


@dataclass(frozen=True)
class Scope:
    location: Location
    options: Options
    resources: Resources
    head: Catalog
    base: Catalog | None  # at the merge base. None in a one-sided run
    trusted: Catalog  # supplies policy and overridden built-ins: the tip of BASE, or head
    history: History | None  # None unless two revisions are compared
    # For each prompt that the change may touch, its live pair even where that behaves as before,
    # and every other pair that differs. In a one-sided run, each selected version, with no base.
    changes: Sequence[Change]
    # Any version of any prompt, on the model that the trust rule gives that side.
    variant: Callable[[Side, Prompt, str | None], Variant]

    @property
    def policy(self) -> Settings:
        return self.trusted.settings

    @property
    def one_sided(self) -> bool:
        return self.base is None

    def entry(self, change: Change) -> PromptReport:
        """An empty part of the report, which is merged with the change's other parts."""
        return PromptReport(
            id=change.id,
            base_version=change.base.version.name if change.base else None,
            head_version=change.head.version.name,
        )


@dataclass
class Contribution:
    """A piece of the report. The run's verdict is the worst of all `reasons`."""

    prompts: list[PromptReport] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    excuses: list[Excuse] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def no_baseline(subject: str, problem: Problem) -> Finding:
    """A warning, not an error, so that the repair of what is invalid on base can merge."""
    message = f"{subject} is invalid on base, so it has no baseline: {problem.cause}"
    return Finding(
        rule="no-baseline",
        severity="warning",
        path=problem.path,
        line=problem.line,
        message=message,
    )


class PlannedCall(NamedTuple):
    call: ModelCall | None  # None where the request is not known beforehand, or is not a model's
    draw: Draw


class Job(ABC):
    entry: PromptReport  # the empty part of the report that it fills in
    label: str  # such as a suite's name
    gated: int = 0  # how many shares of the false-block budget it takes
    models: Sequence[ModelSettings] = ()  # without their keys the job is skipped
    paths: Sequence[str] = ()  # files whose text it sends. A new secret in one stops the job

    @property
    def subject(self) -> str:
        """A prompt's id or an audit's file. One subject's jobs stay in one shard."""
        return self.entry.id

    @abstractmethod
    def first_round(self) -> Iterable[PlannedCall]:
        """The calls that it makes when nothing needs confirming, for `--plan`."""

    @abstractmethod
    async def run(self, runner: Runner, alpha: float) -> Contribution:
        """`alpha` is one share of the false-block budget."""


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    known: Contribution = field(default_factory=Contribution)  # what needs no call
    needs_model: list[PromptReport] = field(default_factory=list)  # none is configured


@dataclass
class ScanOutcome:
    findings: list[Finding] = field(default_factory=list)  # those that the change introduces
    excuses: list[Excuse] = field(default_factory=list)
    tainted_paths: set[str] = field(default_factory=set)  # files that it brings a secret into
    secrets: set[str] = field(default_factory=set)  # in the files that it touches, to mask
