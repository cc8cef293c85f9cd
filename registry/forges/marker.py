"""The hidden last line that says whose comment this is, and of which run."""

import hashlib
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

from registry.errors import RegistryError
from registry.report.shape.run import Report
from registry.tree.plumbing import git

_COMMIT = r"[0-9a-f]{40,64}"
# At the very end only: a model's answer, quoted above, may hold a marker too.
_LINE = re.compile(
    rf"\n<!-- registry:(?P<key>[0-9a-f]+) format=\d+ commit=(?P<commit>{_COMMIT}|none) "
    r"started=(?P<started>\d{1,20})[^\n>]* -->\s*\Z"
)


class Marker(NamedTuple):
    key: str  # one for each settings file and command
    commit: str | None
    started: int  # microseconds since 1970

    @classmethod
    def of(cls, report: Report, commit: str | None) -> Self:
        key = hashlib.sha256(ascii((report.command, report.config)).encode()).hexdigest()[:16]
        return cls(key, commit if is_commit(commit) else None, _microseconds(report.started))

    @classmethod
    def read(cls, body: str) -> Self | None:
        if not (found := _LINE.search(body[-400:])):
            return None
        commit = None if found["commit"] == "none" else found["commit"]
        return cls(found["key"], commit, int(found["started"]))

    def __str__(self) -> str:
        run = f"commit={self.commit or 'none'} started={self.started}"
        return f"<!-- registry:{self.key} format=1 {run} -->"

    def is_older_than(self, other: "Marker", head: str | None) -> bool:
        """Commits decide before clocks do, because an old job can be run again later."""
        if self.commit and other.commit and self.commit != other.commit:
            if head in (self.commit, other.commit):
                return head == other.commit
            if _is_ancestor(self.commit, other.commit):
                return True
            if _is_ancestor(other.commit, self.commit):
                return False
        return self.started < other.started


def is_commit(text: str | None) -> bool:
    return re.fullmatch(_COMMIT, text or "") is not None


def _microseconds(started: str | None) -> int:
    """Never in the future, or one report could hold the comment against all later ones."""
    now = datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(started or "")
    except ValueError:
        moment = now
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return max(0, round(min(moment, now).timestamp() * 1_000_000))


def _is_ancestor(older: str, newer: str) -> bool:
    """False too where there is no clone, or it lacks either commit."""
    try:
        git(Path.cwd(), "merge-base", "--is-ancestor", older, newer)
    except RegistryError:
        return False
    return True
