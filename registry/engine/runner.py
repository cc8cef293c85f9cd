"""Runs trials concurrently, and shows their progress.

A trial is one sample of a case, an attack, an audit test or an explore point.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

from registry.catalog.cases import Case
from registry.checks.answer import Answer, CheckResult
from registry.checks.text import Undecided
from registry.models.copies import noticing
from registry.models.types import CallFailed, Draw, RunStopped
from registry.settings import ModelSettings
from registry.targets.base import Target

_LOG_SECONDS = 20


class Progress:
    """Counts trials and shows nothing. The total grows when the gate asks for another round."""

    def __init__(self) -> None:
        self.done = self.total = 0

    def expect(self, trials: int) -> None:
        self.total += trials

    def advance(self) -> None:
        self.done += 1


class _Log(Progress):
    """Prints a line now and then, so that a CI log shows that the run is not stuck."""

    def __init__(self) -> None:
        super().__init__()
        self._due = time.monotonic() + _LOG_SECONDS

    def advance(self) -> None:
        super().advance()
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOG_SECONDS
            print(f"{self.done} of {self.total} trials done", file=sys.stderr, flush=True)


class _Bar(Progress):
    """A progress bar. It starts at the first answer, so any model download shows its own first."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None

    def advance(self) -> None:
        super().advance()
        if self._bar is None:
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                "Trials",
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task("")
            self._bar.start()
        self._bar.update(self._task, completed=self.done, total=self.total)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Log()
        return
    bar = _Bar()
    try:
        yield bar
    finally:
        bar.close()


class Grader(Protocol):
    """A check that needs a model."""

    fingerprint: str
    models: Sequence[ModelSettings]
    paths: Sequence[str]  # files whose text it sends

    def calls(self, case: Case) -> int:
        """How many model calls grading this case takes, not counting retries."""

    async def grade(self, case: Case, answer: Answer, draw: Draw) -> Sequence[CheckResult]:
        """Raises CallFailed when it has no verdict."""


class Trial(NamedTuple):
    target: Target
    case: Case
    draw: Draw
    graders: Sequence[Grader] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    answer: Answer | None
    results: Sequence[CheckResult] = ()
    error: str | None = None
    copied: bool = False  # a proxy repeated an earlier answer, so this is not a new sample

    @property
    def passed(self) -> bool | None:
        """None for an error, which is neither a pass nor a failure."""
        return None if self.error is not None else all(r.passed for r in self.results)

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results if not result.passed]


class Runner:
    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self.stops: list[str] = []  # the distinct reasons why a model's calls were stopped

    async def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        await self.stream(trials, outcomes.__setitem__)
        return [outcomes[position] for position in range(len(trials))]

    async def stream(self, trials: Sequence[Trial], take: Callable[[int, Outcome], None]) -> None:
        """Call `take(position, outcome)` as each trial finishes, without keeping the outcomes."""
        self.progress.expect(len(trials))
        queue = enumerate(trials)

        async def work() -> None:
            for position, trial in queue:
                with noticing() as copies:
                    outcome = await self._try(trial)
                take(position, replace(outcome, copied=True) if copies else outcome)
                self.progress.advance()
                if position % 64 == 0:
                    # Cache hits never yield to the event loop, which must run to handle Ctrl-C.
                    await asyncio.sleep(0)

        concurrency = max((trial.target.concurrency for trial in trials), default=0)
        await together([work() for _ in range(min(concurrency, len(trials)))])

    async def _try(self, trial: Trial) -> Outcome:
        target, case, draw, graders = trial
        answer = None
        try:
            answer = await target.answer(case, draw)
            results = case.expectation.results(answer)
            already_failed_as_empty = any(result.name == "empty" for result in results)
            if answer.ending != "filtered" and not already_failed_as_empty:
                for grader in graders:
                    results += await grader.grade(case, answer, draw)
        except (CallFailed, Undecided) as error:
            if isinstance(error, RunStopped) and str(error) not in self.stops:
                self.stops.append(str(error))
            return Outcome(answer, error=str(error))
        return Outcome(answer, results)


T = TypeVar("T")


async def together(work: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
    """Run coroutines at once. The first exception cancels the rest and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
    return [task.result() for task in tasks]
