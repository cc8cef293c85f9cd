"""How far a run has got, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
    """A line now and then, so that a CI log shows life."""

    def __init__(self) -> None:
        super().__init__()
        self._due = time.monotonic() + _LOG_SECONDS

    def advance(self) -> None:
        super().advance()
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOG_SECONDS
            print(f"{self.done} of {self.total} trials done", file=sys.stderr, flush=True)


class _Bar(Progress):
    """Appears with the first answer, after any download has shown its own bar."""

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
