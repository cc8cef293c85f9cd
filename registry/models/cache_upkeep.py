"""What `registry cache` does: summarise the cache, and prune it."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from registry.errors import NotFound, RegistryError, suggest
from registry.models.cache import DAMAGED_NAME, DAY, FILE_NAME, ModelTotals, Store, is_damage
from registry.wording import counted

EXPLORE_FOLDER = "explore"  # in the cache: the journals and pages of `registry explore`


class Removed(NamedTuple):
    answers: int
    explore_files: int


class Summary(NamedTuple):
    path: Path
    bytes: int
    models: list[ModelTotals]
    explore_sizes: list[int]
    removed: Removed | None

    @property
    def answers(self) -> int:
        return sum(totals.answers for totals in self.models)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "path": str(self.path),
            "bytes": self.bytes,
            "answers": self.answers,
            "removed": self.removed and self.removed.answers,
            "explore": {
                "files": len(self.explore_sizes),
                "bytes": sum(self.explore_sizes),
                "removed": self.removed and self.removed.explore_files,
            },
            "models": [{**row._asdict(), "last_used": _date(row.last_used)} for row in self.models],
        }

    def as_text(self) -> str:
        lines = []
        if self.removed:
            files = self.removed.explore_files
            also = f" and {counted(files, 'file')} of explore" if files else ""
            lines.append(f"Removed {counted(self.removed.answers, 'answer')}{also}.")
        lines.append(f"{self.path}: {counted(self.answers, 'answer')}, {self.bytes / 1e6:.1f} MB")
        width = max((len(row.model) for row in self.models), default=0)
        for model, answers, cost, last_used in self.models:
            paid = "cost unknown" if cost is None else f"cost {cost:.4f}"
            lines.append(
                f"  {model:<{width}}  {counted(answers, 'answer'):>15}  {paid:<12}"
                f"  last used {_date(last_used)}"
            )
        if sizes := self.explore_sizes:
            held = f"{counted(len(sizes), 'file')} (journals and pages), {sum(sizes) / 1e6:.1f} MB"
            lines.append(f"{self.path.with_name(EXPLORE_FOLDER)}: {held}")
        return "\n".join(lines)


def summarise(folder: Path, model: str | None, removed: Removed | None) -> Summary:
    path = folder / FILE_NAME
    sizes = [file.stat().st_size for file in _explore_files(folder, model)]
    if not path.exists():
        return Summary(path, 0, [], sizes, removed)
    with _opened(path) as store:
        models = [row for row in store.totals() if model in (None, row.model)]
    return Summary(path, path.stat().st_size, models, sizes, removed)


def prune(folder: Path, days: int, model: str | None) -> Removed:
    """Remove what has not been used for `days`."""
    before = time.time() - days * DAY if days else float("inf")
    answers = _prune_answers(folder, before, model)
    stale = [file for file in _explore_files(folder, model) if file.stat().st_mtime < before]
    for file in stale:
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise RegistryError(f"Cannot remove {file}: {error.strerror}.") from error
    return Removed(answers, len(stale))


def _explore_files(folder: Path, model: str | None) -> list[Path]:
    """These files are not tied to a model, so a filter by model selects none of them."""
    found = () if model else (folder / EXPLORE_FOLDER).glob("*")
    return [file for file in found if file.suffix in (".jsonl", ".html") and file.is_file()]


def _prune_answers(folder: Path, before: float, model: str | None) -> int:
    path = folder / FILE_NAME
    if not path.exists():
        return 0
    with _opened(path) as store:
        known = [row.model for row in store.totals()]
        if model is not None and model not in known:
            raise NotFound(f"The cache holds no answers of '{model}'. {suggest(model, known)}")
        removed = store.prune(before, model)
    (folder / DAMAGED_NAME).unlink(missing_ok=True)
    return removed


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Store]:
    try:
        try:
            store = Store(path)
        except sqlite3.OperationalError:
            store = Store(path, read_only=True)
        with contextlib.closing(store):
            yield store
    except sqlite3.Error as error:
        fix = " Delete it, or let the next run replace it." if is_damage(error) else ""
        raise RegistryError(f"Cannot use the cache {path}: {error}.{fix}") from error


def _date(unix_time: int) -> str:
    return datetime.fromtimestamp(unix_time, UTC).date().isoformat()
