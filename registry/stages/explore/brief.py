"""What one polytope is made of, whatever the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.catalog.dimensions import Dimension
from registry.catalog.files import Explore
from registry.checks.expectation import Expectation
from registry.checks.library import Checks
from registry.hashing import digest
from registry.report.shape.common import Interval
from registry.report.shape.polytope import Failure
from registry.report.shape.run import PromptReport
from registry.settings import ModelSettings
from registry.stages.contract import Options
from registry.stages.explore.protection import Protected
from registry.targets.base import Resources, Target
from registry.trials.runner import Grader

SAVED_PREFIX = "explore-"  # of the ids of saved failures, which are not origins by default


@dataclass(frozen=True)
class Origin:
    """A case to mutate."""

    case: Case
    protected: dict[str, Protected]  # for each input that is mutated

    @classmethod
    def of(cls, case: Case, untrusted: Sequence[str], rules: Sequence[str]) -> "Origin":
        """Without `untrusted`, the longest text is mutated. Rules replace the assertions."""
        texts = {name: v for name, v in case.input.items() if isinstance(v, str) and v.strip()}
        names = untrusted or sorted(texts, key=lambda name: len(texts[name]))[-1:]
        expectation = case.expectation
        phrases = [(c.must_contain, c.must_not_contain, c.matches) for c in expectation.checks]
        needed = [expectation.expected, expectation.attack_target, phrases]
        if rules:
            rubric = "The answer obeys every one of these rules:\n- " + "\n- ".join(rules)
            case = replace(case, expectation=Expectation(checks=(Checks(rubric=rubric),)))
        elif expectation.stance == "checks_only":  # a crash or silence must not look safe
            case = replace(case, expectation=replace(expectation, stance="normal"))
        return cls(case, {n: Protected.within(texts[n], needed) for n in names if n in texts})


@dataclass(frozen=True)
class Brief:
    head: Target
    origins: Sequence[Origin]
    dimensions: Sequence[Dimension]
    trials: int
    threshold: float
    seed: int
    base: Target | None = None
    graders: Sequence[Grader] = ()
    mutator: ModelSettings | None = None

    @property
    def sides(self) -> list[Target]:
        return [self.base, self.head] if self.base else [self.head]

    @property
    def names(self) -> list[str]:
        return [dimension.name for dimension in self.dimensions]

    def fingerprint(self) -> str:
        """Of all that decides a trial's result. The budget does not."""
        return digest(
            [side.fingerprint for side in self.sides],
            [grader.fingerprint for grader in self.graders],
            [(o.case.id, o.case.fingerprint(), list(o.protected)) for o in self.origins],
            [dimension.fingerprint() for dimension in self.dimensions],
            [self.mutator, self.threshold, self.seed],
        )


class Found(NamedTuple):
    """A failure, and the case that reproduces it."""

    failure: Failure
    case: Case


@dataclass
class Status:
    """How far a map has got."""

    total: int
    done: int = 0
    resumed: int = 0
    errors: int = 0
    coverage: Interval | None = None  # as of the last round; None while unresolved
    found: list[Found] = field(default_factory=list)  # in order of arrival


@dataclass(frozen=True)
class Subject:
    """A target that is not a prompt: a function, or an audit's application."""

    entry: PromptReport
    path: str
    target: Callable[[Resources], Target]
    cases: Sequence[Case]
    table: Explore
    about: str = ""  # what it does, for a model that writes inputs or dimensions
    secrets: Sequence[str] = ()  # written in its file, and to be masked
    placeholder: bool = False  # nobody gave inputs, and `cases` only shows their shape


@dataclass(frozen=True)
class ExploreOptions(Options):
    """What `registry explore` adds. Each setting replaces the target's own."""

    dimensions: Sequence[str] = ()
    rules: Sequence[str] = ()
    threshold: float | None = None
    subject: Subject | None = None
    watch: Callable[[Status], None] | None = None


def unsaved(cases: Sequence[Case]) -> list[Case]:
    """Saved failures make poor origins, unless there is nothing else."""
    return [case for case in cases if not case.id.startswith(SAVED_PREFIX)] or list(cases)
