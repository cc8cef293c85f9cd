"""The trials of a target whose answers are not cached, so that an interrupted run resumes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from registry.redaction import Redactor
from registry.stages.explore.steps import Judged, Scenario, SideVerdict


class _Line(BaseModel):
    """A trial, or the budget with which a run finished."""

    format: Literal[1]
    index: int | None = None
    point: tuple[float, ...] = ()
    sides: list[SideVerdict] = Field([], max_length=1)
    input: dict[str, str] | None = None
    finished: int = 0


class Journal:
    """One JSON line for each trial. It is only an economy, so a fault in it never stops a run.

    A function or an application can change unseen. So the trials of a finished run count again
    only toward a larger budget, and the same command run twice measures twice.
    """

    def __init__(self, path: Path | None, budget: int, redactor: Redactor) -> None:
        self._path, self._budget, self._redactor = path, budget, redactor
        lines = list(self._read())
        if path and any(line.finished >= budget for line in lines):
            lines = []
            with suppress(OSError):
                path.unlink()
        self._known = {line.index: line for line in lines if line.sides}

    def recall(self, scenario: Scenario) -> Judged | None:
        line = self._known.get(scenario.index)
        if line is None or line.point != scenario.point:
            return None
        return Judged(scenario, line.sides, line.input)

    def note(self, judged: Judged) -> None:
        """An error is left out, so that it is tried again."""
        if judged.error is None:
            index, point = judged.scenario.index, judged.scenario.point
            self._append(
                index=index, point=point, sides=judged.verdicts, input=judged.failing_input
            )

    def finish(self) -> None:
        self._append(finished=self._budget)

    def _append(self, **line: object) -> None:
        if self._path is None:
            return
        text = json.dumps({"format": 1, **self._redactor.data(line)})
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="ascii") as file:
                file.write(f"\n{text}")  # a line that a kill cut short must not swallow this one

    def _read(self) -> Iterator[_Line]:
        with suppress(OSError):
            for text in self._path.read_bytes().splitlines() if self._path else ():
                with suppress(ValueError):
                    yield _Line.model_validate(json.loads(text))
