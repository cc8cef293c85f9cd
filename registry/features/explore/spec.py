"""The inputs of one exploration (its cases, dimensions and options), and its progress."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.catalog.files import Explore
from registry.checks.expectation import Checks, Expectation
from registry.engine.run import Options
from registry.engine.runner import Grader
from registry.engine.subjects import Subject
from registry.features.explore.dimensions import Dimension
from registry.hashing import digest
from registry.report.shape import Failure, Interval
from registry.settings import ModelSettings
from registry.targets.base import Target

# A word with a digit, an address or a link: one wrong character makes it another fact.
_EXACT = r"(?<![!-~])(?=[!-~]*?(?:\d|\w@\w|://))[!-~]+"
_SHORTEST_PART_OF_A_WORD = 4
SAVED_PREFIX = "explore-"  # starts the id of a saved failure. These are not mutated by default


@dataclass(frozen=True)
class Protected:
    """The parts of an input that a mutation must keep, as the right answer depends on them."""

    values: tuple[str, ...] = ()  # named by assertions, and spelled as in the input
    exact_words: frozenset[str] = frozenset()  # from the original text, not from leetspeak

    @classmethod
    def within(cls, text: str, assertions: object) -> "Protected":
        """The values that nested assertions name and that the text really holds."""
        found = (re.search(_pattern(value), text, re.IGNORECASE) for value in _leaves(assertions))
        values = dict.fromkeys(match[0] for match in found if match)
        return cls(tuple(values), frozenset(re.findall(_EXACT, text)))

    def lost_from(self, text: str) -> list[str]:
        return [value for value in self.values if not re.search(_pattern(value), text, re.I)]

    def literals(self, text: str) -> list[str]:
        """Everything in the text that `change_rest` would keep."""
        return list(dict.fromkeys(text[start:end] for start, end in self._spans(text)))

    def change_rest(self, text: str, change: Callable[[str], str]) -> str:
        """Pass each stretch between the protected ones through `change`."""
        pieces, position = [], 0
        for start, end in self._spans(text):
            pieces += [change(text[position:start]), text[start:end]]
            position = end
        return "".join([*pieces, change(text[position:])])

    def _spans(self, text: str) -> list[tuple[int, int]]:
        matches = [word for word in re.finditer(_EXACT, text) if word[0] in self.exact_words]
        for value in self.values:
            matches += re.finditer(_pattern(value), text, re.IGNORECASE)
        merged: list[tuple[int, int]] = []
        for start, end in sorted(match.span() for match in matches):
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged


def _pattern(value: str) -> str:
    # A short value counts only as a whole word: "no" is not in "nothing", nor 30 in 300.
    whole_word = len(value) < _SHORTEST_PART_OF_A_WORD and value.isascii()
    return rf"(?<![^\W_]){re.escape(value)}(?![^\W_])" if whole_word else re.escape(value)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, Iterable) and not isinstance(value, str):
        for item in value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool) and str(value).strip():
        yield str(value).strip()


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
class PolytopeSpec:
    head: Target
    origins: Sequence[Origin]
    dimensions: Sequence[Dimension]
    trials: int
    threshold: float
    seed: int
    base: Target | None = None
    graders: Sequence[Grader] = ()
    mutator: ModelSettings | None = None
    may_stop_early: bool = False  # when base and head agree; not if `trials` was set

    @property
    def sides(self) -> list[Target]:
        return [self.base, self.head] if self.base else [self.head]

    @property
    def names(self) -> list[str]:
        return [dimension.name for dimension in self.dimensions]

    def fingerprint(self) -> str:
        """Covers everything that decides a trial's result, so not the number of trials."""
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
    """The progress of an exploration."""

    total: int
    done: int = 0
    resumed: int = 0
    errors: int = 0
    coverage: Interval | None = None  # as of the last round; None while unresolved
    found: list[Found] = field(default_factory=list)  # in order of arrival


@dataclass(frozen=True)
class ExploreOptions(Options):
    """What `registry explore` adds. Each setting replaces the target's own."""

    dimensions: Sequence[str] = ()
    rules: Sequence[str] = ()
    threshold: float | None = None
    watch: Callable[[Status], None] | None = None
    # The rest are set only for a function or an app.
    subject: Subject | None = None
    table: Explore = field(default_factory=Explore)  # in place of a prompt's `[explore]`
    about: str = ""  # what it does, for a model that writes inputs
    secrets: Sequence[str] = ()  # values from its file that must be masked


def unsaved(cases: Sequence[Case]) -> list[Case]:
    """Leaves out saved failures, which are already mutated, unless there is no other case."""
    return [case for case in cases if not case.id.startswith(SAVED_PREFIX)] or list(cases)
