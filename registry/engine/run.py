"""A `Run`: what is compared, under whose settings. Also what a feature gives back to it.

A feature plans jobs without calling anything. The pipeline then counts the gated jobs of every
feature, so that they share one false-block budget, and runs them all at once.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self, cast

from registry.catalog.catalog import Catalog
from registry.engine.building import allow_building
from registry.engine.runner import Runner
from registry.engine.subjects import CatalogSubject, Change, PromptSubject, Subject
from registry.engine.trust import ModelChoice
from registry.errors import Problem
from registry.models.pool import ModelPool
from registry.models.providers import configured_keys
from registry.models.types import Draw
from registry.redaction import Redactor
from registry.report.shape import Excuse, Finding, PromptReport, Reason, Repair, Revision, Skipped
from registry.settings import ModelSettings, Settings
from registry.targets.base import ModelCall, Resources
from registry.targets.worker import Workers
from registry.tree.location import Location

if TYPE_CHECKING:
    from registry.tree.repository import Repository

# To register a feature, name its folder under features/ in one of these.
# A stage has plan(run) and problems(catalog).
STAGES = ("scan", "replay", "attack", "judge", "prefer", "explore", "audit")
AFTER_BLOCKING_JOB = ("cause",)  # after_job(run, runner, job, part), while other jobs still run
AFTER_BLOCK = ("cause", "prefer", "repair")  # after_block(run, runner, results) adds to the results
AFTER_GATE = ("lines", "generate")  # follow_ups(run) gives work for after the gate, in this order
WRITER = "writer"  # the key under [models] of the model that drafts cases and repairs

Warn = Callable[[str], None]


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
    warm_cache: bool = False  # a one-sided run takes the samples that `diff` would take of base
    trials: int | None = None  # for explore
    seed: int | None = None
    fail_under: float | None = None  # for cover, in percent
    lines: Sequence[int] = ()  # for generate
    writer: str | None = None  # for generate, in place of [models.writer]
    model: str | None = None
    head_model: str | None = None
    trust_head: bool = False
    using: str | None = None  # a ref that supplies the config and cases of older commits
    allow_code: bool = False
    no_cache: bool = False
    scheduler: str | None = None
    shard: tuple[int, int] | None = None


class History(NamedTuple):
    repository: "Repository"
    base: str  # the merge base
    head: str | None  # None: the work tree, on top of HEAD
    changed_paths: Sequence[str]


@dataclass
class Contribution:
    """A piece of the report. The run's verdict is the worst of all `reasons`."""

    prompts: list[PromptReport] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    excuses: list[Excuse] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    repair: Repair | None = None


@dataclass(frozen=True)
class Run:
    """One evaluation. `sides` builds it, and `opened` gives it connections and a cache."""

    location: Location
    options: Options
    head: Catalog
    trusted: Catalog  # supplies policy and overridden built-ins: the tip of BASE, or head
    models: ModelChoice
    # Each prompt and chain that the change may touch: its live pair even where that behaves as
    # before, and every other pair of versions that differs. In a one-sided run none has a base.
    changes: Sequence[Change[CatalogSubject]] = ()
    base: Catalog | None = None  # at the merge base. None in a one-sided run
    history: History | None = None  # None unless two revisions are compared
    head_revision: Revision = field(default_factory=lambda: Revision(ref="work tree", commit=None))
    base_revision: Revision | None = None
    noted: Contribution = field(default_factory=Contribution)  # found while pairing the sides
    _resources: Resources | None = None

    @classmethod
    def of(cls, location: Location, options: Options, catalog: Catalog) -> Self:
        """A one-sided run that trusts its catalog, with no subject chosen yet."""
        settings = catalog.settings
        models = ModelChoice(settings, settings, settings, options.model)
        if options.allow_code:
            allow_building([catalog], location, settings)
        return cls(location, options, catalog, catalog, models)

    @asynccontextmanager
    async def opened(self, warn: Warn) -> AsyncIterator[Self]:
        """This run with its `resources`, which last as long as the block."""
        options, policy = self.options, self.policy
        keys = configured_keys(policy.models.values())
        redactor = Redactor(keys)
        pool = ModelPool(
            cache_folder=None if options.no_cache else self.location.cache_folder(),
            max_calls=policy.gate.max_calls,
            max_cost=policy.gate.max_cost,
            redactor=redactor,
            warn=warn,
            scheduler=options.scheduler,
        )
        workers = Workers(options.allow_code, trusted=self.trusted is self.head, keys=keys)
        async with pool:
            try:
                yield replace(self, _resources=Resources(pool, workers, redactor))
            finally:
                await workers.close()

    def sharing(self, opened: "Run") -> Self:
        """This run on the connections, cache and budget of one that is open."""
        return replace(self, _resources=opened.resources)

    @property
    def resources(self) -> Resources:
        assert self._resources, "only an opened run has resources"
        return self._resources

    @property
    def policy(self) -> Settings:
        return self.trusted.settings

    @property
    def one_sided(self) -> bool:
        return self.base is None

    @property
    def prompt_changes(self) -> list[Change[PromptSubject]]:
        return [cast(Change[PromptSubject], c) for c in self.changes if c.head.kind == "prompt"]

    def entry(self, change: Change[Subject]) -> PromptReport:
        """An empty part of the report, which is merged with the change's other parts."""
        return PromptReport(
            id=change.id,
            kind=change.head.kind,
            base_version=change.base.version_name if change.base else None,
            head_version=change.head.version_name,
        )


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


class Work(ABC):
    """Something that a feature plans for one subject."""

    entry: PromptReport  # the empty part of the report that it fills in
    label: str  # such as a suite's name
    models: Sequence[ModelSettings] = ()  # without their keys a job is skipped
    paths: Sequence[str] = ()  # files whose text it sends. A new secret in one stops the job

    @property
    def subject(self) -> str:
        """A prompt's id or an audit's file. One subject's jobs stay in one shard."""
        return self.entry.id

    @abstractmethod
    def first_round(self) -> Iterable[PlannedCall]:
        """The calls that it makes when nothing needs confirming, for `--plan`."""


class Job(Work):
    gated: int = 0  # how many shares of the false-block budget it takes

    @abstractmethod
    async def run(self, runner: Runner, alpha: float) -> Contribution:
        """`alpha` is one share of the false-block budget."""


class FollowUp(Work):
    """Runs after every job, whatever the verdict, on the calls that the jobs left."""

    @abstractmethod
    async def after_gate(self, runner: Runner, earlier: Sequence[Contribution]) -> Contribution:
        """The runner is its own, so running out of calls here is not the run's error."""


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    known: Contribution = field(default_factory=Contribution)  # what needs no call
    needs_model: list[PromptReport] = field(default_factory=list)  # none is configured
    tainted_paths: set[str] = field(default_factory=set)  # gained a secret, so no job may send them
    secrets: set[str] = field(default_factory=set)  # to mask in the report


JobResults = Sequence[tuple[Job, Contribution]]
