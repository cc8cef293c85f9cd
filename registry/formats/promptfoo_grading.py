"""How promptfoo grades one test, as data: templates are filled in and data files are read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

SET = "assert-set"
JUDGED = ("llm-rubric", "model-graded-closedqa", "factuality", "model-graded-factuality")


class Code(NamedTuple):
    language: Literal["javascript", "python"]
    text: str = ""  # where it is written in the suite
    path: str = ""  # otherwise
    function: str = ""


@dataclass(frozen=True)
class Assertion:
    type: str  # without "not-"
    place: str = ""  # file and line, for messages
    negated: bool = False
    value: Any = None
    threshold: float | None = None
    weight: float = 1
    code: Code | None = None
    config: Any = None  # for the code
    transform: Code | None = None
    members: tuple["Assertion", ...] = ()  # of a set
    unsupported: str = ""  # what keeps it from being evaluated

    @property
    def name(self) -> str:
        return f"not-{self.type}" if self.negated else self.type

    @property
    def can_fail(self) -> bool:
        if self.type != SET:
            return self.weight != 0
        is_met = self.threshold is not None and self.threshold <= 0
        return not is_met and any(member.can_fail for member in self.members)

    def leaves(self) -> Iterator["Assertion"]:
        if self.type != SET:
            yield self
        for member in self.members:
            yield from member.leaves()

    def content(self) -> list[Any]:
        """Without its place, so that a test that only moves is not an edited case."""
        own = [v for name, v in vars(self).items() if name not in ("place", "members")]
        return [*own, [member.content() for member in self.members]]


@dataclass(frozen=True)
class Grading:
    assertions: Assertion  # a set, with the test's threshold
    folder: str = ""  # the config's, where code runs
    transforms: tuple[Code, ...] = ()  # applied in turn to the answer
    parses_json: bool = False  # promptfoo hands structured output on as an object
    test: Mapping[str, Any] = field(default_factory=dict)  # what code sees as context.test
    values: Mapping[str, Any] = field(default_factory=dict)  # variables that are not inputs
    unsupported: str = ""  # a setting of the test without which no result can be trusted

    @property
    def code(self) -> list[Code]:
        own = (each for a in self.assertions.leaves() for each in (a.transform, a.code) if each)
        return [*self.transforms, *own]

    @property
    def judged(self) -> list[Assertion]:
        return [a for a in self.assertions.leaves() if a.type in JUDGED and not a.unsupported]

    @property
    def not_supported(self) -> list[str]:
        own = (f"{a.unsupported} ({a.place})" for a in self.assertions.leaves() if a.unsupported)
        return [*filter(None, [self.unsupported]), *own]

    @property
    def needs_grader(self) -> bool:
        return bool(self.code or self.judged)

    @property
    def can_fail(self) -> bool:
        return bool(self.unsupported) or self.assertions.can_fail

    def content(self) -> list[Any]:
        seen_by_code = self.test if self.code else None
        return [self.assertions.content(), self.transforms, seen_by_code, self.unsupported]
