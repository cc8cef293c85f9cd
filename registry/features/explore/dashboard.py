"""Shows an exploration's progress, estimate and latest failures on standard error."""

import sys
import time

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from registry.escaping import for_terminal
from registry.features.explore.spec import Status
from registry.report.sections.polytope import share, strengths
from registry.wording import counted

_LATEST = 4
_LOG_SECONDS = 20


class Dashboard:
    """Live on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self.status = Status(total=0)
        self._live: Live | None = None
        self._due = time.monotonic() + _LOG_SECONDS

    def watch(self, status: Status) -> None:
        self.status = status
        if not sys.stderr.isatty():
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + _LOG_SECONDS
                print(f"{self._counts()}; {self._estimate()}", file=sys.stderr, flush=True)
        elif self._live is None:  # not before the first answer: a download has its own bar
            console = Console(stderr=True)
            self._live = Live(
                console=console, get_renderable=self._view, transient=True, redirect_stdout=False
            )
            self._live.start(refresh=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _counts(self) -> str:
        status = self.status
        parts = [f"{status.done:,} of {status.total:,} trials", f"{len(status.found):,} failed"]
        parts += [counted(status.errors, "error")] if status.errors else []
        parts += [f"{status.resumed:,} resumed"] if status.resumed else []
        return ", ".join(parts)

    def _estimate(self) -> str:
        coverage = self.status.coverage
        return f"coverage {share(coverage) if coverage else 'not yet resolved'}"

    def _view(self) -> Group:
        progress = Table.grid(padding=(0, 2))
        progress.add_row(ProgressBar(self.status.total, self.status.done, width=30), self._counts())
        lines = [Text(self._estimate().capitalize(), "bold")]
        for failure, _ in self.status.found[-_LATEST:]:
            for label, text, style in (
                (f"✗ {failure.origin} at ", strengths(failure.at), "red"),
                ("    ", failure.answer or failure.reason, "dim"),
            ):
                flat = for_terminal(" ".join((label + text[:300]).splitlines()))
                lines.append(Text(flat, style, no_wrap=True, overflow="ellipsis"))
        return Group(progress, *lines)
