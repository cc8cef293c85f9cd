"""What a prompt's own file states beside its text. prompt.toml's settings apply over it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from registry.errors import Problem
from registry.formats.promptfoo_grading import Grading


class StatedCase(NamedTuple):
    id: str
    path: str
    line: int
    tables: Mapping[str, Any]  # what a case's TOML file would hold: input, checks and so on
    suite: str = "normal"
    only_if_graded: bool = False  # sample inputs, which are a case only if something checks them
    promptfoo: Grading | None = None  # assertions that keep that tool's meaning


class StatedModel(NamedTuple):
    """A name to look up in [models]. It never says where a request goes."""

    name: str
    path: str
    line: int


class Gap(NamedTuple):
    """A setting that cannot be sent as it is stated. prompt.toml must replace or ignore it."""

    problem: Problem
    value: Any


@dataclass(frozen=True)
class Stated:
    params: Mapping[str, Any] = field(default_factory=dict)  # under OpenAI's names
    tools: Sequence[dict[str, Any]] = ()  # in OpenAI's shape
    schema: dict[str, Any] | None = None  # checks answers. To send it, set a response_format
    model: StatedModel | None = None
    # Read only for a run, so a fault in one does not keep the prompt from being served.
    cases: Callable[[], Iterable[StatedCase]] = tuple
    paths: Sequence[str] = ()  # every file that was read, whether or not it holds an excerpt
    warnings: Sequence[Problem] = ()  # for `registry validate`
    not_run: Sequence[str] = ()  # the parts of the file that no run tests, for the report
    gaps: Mapping[str, Gap] = field(default_factory=dict)  # by "tools", "schema" or a parameter
    tool_names: Sequence[str] = ()  # where the application's code defines the tools
