"""Looking into the cache, and making it smaller."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from registry.errors import NotFound, RegistryError, suggest
from registry.models.store import DAMAGED_NAME, DAY, FILE_NAME, ModelTotals, Store, is_damage
from registry.wording import counted


class Summary(NamedTuple):
    path: Path
    bytes: int
    models: list[ModelTotals]
    removed: int | None

    @property
    def answers(self) -> int:
        return sum(totals.answers for totals in self.models)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "path": str(self.path),
            "bytes": self.bytes,
            "answers": self.answers,
            "removed": self.removed,
            "models": [{**row._asdict(), "last_used": _date(row.last_used)} for row in self.models],
        }

    def as_text(self) -> str:
        lines = [] if self.removed is None else [f"Removed {counted(self.removed, 'answer')}."]
        lines.append(f"{self.path}: {counted(self.answers, 'answer')}, {self.bytes / 1e6:.1f} MB")
        width = max((len(row.model) for row in self.models), default=0)
        for model, answers, cost, last_used in self.models:
            paid = "cost unknown" if cost is None else f"cost {cost:.4f}"
            lines.append(
                f"  {model:<{width}}  {counted(answers, 'answer'):>15}  {paid:<12}"
                f"  last used {_date(last_used)}"
            )
        return "\n".join(lines)


def summarise(folder: Path, model: str | None, removed: int | None) -> Summary:
    path = folder / FILE_NAME
    if not path.exists():
        return Summary(path, 0, [], removed)
    with _opened(path) as store:
        models = [row for row in store.totals() if model in (None, row.model)]
    return Summary(path, path.stat().st_size, models, removed)


def prune(folder: Path, days: int, model: str | None) -> int:
    """Remove answers that have not been used for `days`, and return how many."""
    path = folder / FILE_NAME
    if not path.exists():
        return 0
    with _opened(path) as store:
        known = [row.model for row in store.totals()]
        if model is not None and model not in known:
            raise NotFound(f"The cache holds no answers of '{model}'. {suggest(model, known)}")
        removed = store.prune(time.time() - days * DAY if days else float("inf"), model)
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
