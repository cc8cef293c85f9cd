"""The commits of a range that change what one case sends, read from git with no checkout."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder
from registry.catalog.lookup import select
from registry.catalog.registration import Registration
from registry.engine.run import Run
from registry.engine.subjects import CatalogSubject, ChainSubject, PromptSubject
from registry.engine.trust import TESTED_FIELDS
from registry.errors import InvalidFiles, NotFound
from registry.hashing import digest
from registry.settings import load_settings
from registry.tree.base import within
from registry.tree.mounts import MountedTree
from registry.tree.repository import (
    Commit,
    Repository,
    WatchedTree,
    commits_between,
    commits_touching,
)


@dataclass(frozen=True)
class Snapshot:
    """The prompt as one commit had it, with today's case."""

    commit: str
    tree: MountedTree
    catalog: Catalog
    subject: CatalogSubject
    key: str  # equal where the case sends the same requests


@dataclass
class Stretch:
    """The commits from a good one to a bad one, on one line of history."""

    snapshots: list[Snapshot]  # the good one, then each that sends something new
    commits: dict[str, Commit] = field(default_factory=dict)
    followed: dict[str, str] = field(default_factory=dict)  # the parent on this line, by commit
    # Commits that do not load, with the reason, by the position of the next snapshot.
    skipped: dict[int, dict[str, str]] = field(default_factory=dict)


class DoesNotLoad(Exception):
    pass


class CaseHistory:
    def __init__(
        self, run: Run, repository: Repository, registration: Registration, name: str, case: Case
    ) -> None:
        self._run, self._repository, self._registration = run, repository, registration
        self._name, self._case = name, case
        self._watched: set[str] = set()  # what the latest snapshot read, or looked for

    def snapshot(self, commit: str) -> Snapshot:
        """Raises DoesNotLoad."""
        past = WatchedTree(self._repository.tree(commit))
        try:
            tree = self._registration.over(past)
            catalog = Catalog(tree, self._run.head.settings, self._run.head.code)
            files, version = select(catalog, self._name)
            on_model = partial(self._run.models.subject, "head")
            subject: CatalogSubject
            if isinstance(files, ChainFolder):
                subject = ChainSubject.of(files, on_model)
            else:
                subject = on_model(files, version)
            return Snapshot(commit, tree, catalog, subject, self._key(subject))
        except NotFound as error:
            raise DoesNotLoad("it does not have the prompt yet") from error
        except InvalidFiles as error:
            raise DoesNotLoad(str(error.problems[0]._replace(fix="")).rstrip(". ")) from error
        finally:
            self._watched = past.paths

    def _key(self, subject: CatalogSubject) -> str:
        target, case = subject.target(self._run.resources), self._case
        if refusal := target.refusal(case):
            raise DoesNotLoad(refusal.partition("\n")[0])
        if not isinstance(subject, PromptSubject) or (call := target.first_call(case)) is None:
            return subject.fingerprint
        later = [subject.version.user_message({**case.input, **more}) for more in case.follow_ups]
        return digest(call.request.messages, later, subject.settings)

    def stretch(self, good: str, bad: str) -> Stretch:
        """Raises DoesNotLoad for the good commit."""
        made = Stretch([self.snapshot(good)])
        previous = good
        for commit, paths in _line_of_history(
            commits_between(self._repository, good, bad), good, bad
        ):
            if commit.parents[0] != previous or self._reads_any(paths):
                made.commits[commit.id], made.followed[commit.id] = commit, previous
                try:
                    snapshot = self.snapshot(commit.id)
                except DoesNotLoad as why:
                    made.skipped.setdefault(len(made.snapshots), {})[commit.id] = str(why)
                else:
                    if snapshot.key != made.snapshots[-1].key:
                        made.snapshots.append(snapshot)
                    elif unloaded := made.skipped.pop(len(made.snapshots), None):
                        made.skipped.setdefault(0, {}).update(unloaded)  # now known to be harmless
            previous = commit.id
        return made

    def model_change(self, good: str, bad: str, keys: Collection[str]) -> tuple[Commit, str] | None:
        """The last commit that changed one of these entries of [models], and the entry."""
        path = self._run.head.settings.path

        def model(commit: str, key: str) -> list[object] | None:
            with suppress(InvalidFiles):
                if entry := load_settings(self._repository.tree(commit), path).models.get(key):
                    return [getattr(entry, name) for name in TESTED_FIELDS]
            return None

        for commit in commits_touching(self._repository, f"{good}..{bad}", [path]):
            for key in keys if commit.parents else ():
                before, after = model(commit.parents[0], key), model(commit.id, key)
                if before and after and before != after:
                    return commit, key
        return None

    def _reads_any(self, paths: Sequence[str]) -> bool:
        watched = ["" if path == "." else path for path in self._watched]
        return any(within(a, b) or within(b, a) for a in paths for b in watched)


def _line_of_history(
    commits: Sequence[tuple[Commit, list[str]]], good: str, bad: str
) -> list[tuple[Commit, list[str]]]:
    """Oldest first. At a merge, it follows the first parent that descends from the good commit."""
    by_id = {commit.id: (commit, paths) for commit, paths in commits}
    line = []
    while bad in by_id:
        line.append(by_id[bad])
        bad = next(parent for parent in by_id[bad][0].parents if parent in by_id or parent == good)
    return line[::-1]
