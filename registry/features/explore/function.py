"""A Python function as the subject of `registry explore`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from registry.catalog.cases import Case
from registry.checks.expectation import Expectation
from registry.engine.subjects import Subject
from registry.errors import invalid
from registry.targets.base import Resources
from registry.targets.function import SECONDS, Function, FunctionTarget

_STAND_IN = "Hello, could you please explain what you can help me with today?"
_EMPTY_VALUES: dict[str, Any] = {"int": 1, "float": 1.0, "bool": False, "list": [], "dict": {}}


@dataclass(frozen=True)
class FunctionSubject(Subject):
    kind = "function"

    function: Function
    given: Sequence[Case]  # if empty, `cases` holds a stand-in that shows the inputs' shape
    seconds: float | None = None  # the timeout of one call

    @property
    def id(self) -> str:
        return f"{self.function.path}:{self.function.name}"

    @property
    def path(self) -> str:
        return self.function.path

    @property
    def cases(self) -> Sequence[Case]:
        return self.given or cases_for(self.function, [_STAND_IN])

    def target(self, resources: Resources) -> FunctionTarget:
        return FunctionTarget(self.function, resources, self.seconds or SECONDS)


def cases_for(function: Function, texts: Sequence[str]) -> list[Case]:
    """One case for each text. The function's other required parameters get filler values."""
    if (taker := function.text_parameter) is None:
        cause = f"{function.name}() has no parameter that takes text"
        raise invalid(function.path, None, cause, "Wrap it in a function that takes a str.")
    fillers = {
        parameter.name: _EMPTY_VALUES.get(parameter.annotation.partition("[")[0].lower(), "test")
        for parameter in function.parameters
        if parameter.required
    }
    return [
        Case(f"input-{number}", "normal", {**fillers, taker: text}, Expectation())
        for number, text in enumerate(texts, 1)
    ]
