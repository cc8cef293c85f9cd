"""What a prompt's live version and labels were, commit by commit, back through its renames."""

import datetime
import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from registry.catalog.catalog import Catalog
from registry.catalog.lookup import catalog_of
from registry.catalog.prompts import LIVE_LABEL
from registry.catalog.registration import Registration
from registry.errors import InvalidFiles, NotFound, RegistryError, suggest
from registry.formats.layout import folder_of
from registry.settings import default_settings
from registry.tree import repository
from registry.tree.base import within
from registry.tree.location import Location
from registry.tree.repository import Commit, Repository


@dataclass(frozen=True)
class State:
    """A prompt at one commit. Without a content hash, nothing of it could be served."""

    id: str
    exists: bool
    version: str | None = None
    content_hash: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    source_file: str | None = None  # set before the prompt was registered
    paths: frozenset[str] = field(default=frozenset(), compare=False)  # all that it depends on


class Event(NamedTuple):
    commit: Commit
    state: State
    changes: list[str]
    merged_authors: list[str]
    cut_off: bool  # a shallow clone hides what came before, so this commit may not be the one


class Timeline:
    """Follows the live version, or else the version that one label names."""

    def __init__(self, location: Location, ref: str, label: str | None) -> None:
        self._location, self._label = location, None if label == "live" else label
        self._repository = Repository(location.root)
        self._tip = self._repository.commit(ref)
        self._registration: Registration | None = None  # set once the walk is past it

    def events(self, id: str) -> Iterator[Event]:
        """Newest first. Raises NotFound for a prompt or label that the branch never had."""
        found = False
        for event in self._events(id):
            found = found or not self._label or event.state.content_hash is not None
            yield event
        if found:
            return
        catalog = self._catalog(self._tip)
        if self._label and (prompt := catalog.find(id)):
            offer = suggest(self._label, [*prompt.config.labels, LIVE_LABEL])
            raise NotFound(f"{id} never had the label '{self._label}'. {offer}")
        if Catalog.of_work_tree(self._location).find(id):
            raise NotFound(f"{id} is in no commit of this branch yet. Commit it first.")
        raise NotFound(f"No commit of this branch has a prompt '{id}'. {suggest(id, catalog.ids)}")

    def at(self, id: str, moment: datetime.datetime) -> Event | None:
        """The last event up to a moment. None: the prompt did not exist yet."""
        events = list(self.events(id))
        earlier = next((event for event in events if event.commit.date <= moment), None)
        if earlier is None and events[-1].cut_off:
            raise RegistryError("This shallow clone starts later. Run: git fetch --unshallow")
        return earlier

    def _events(self, id: str) -> Iterator[Event]:
        self._registration = None
        after = self._state(self._tip, id)
        commits = repository.commits_touching(self._repository, self._tip, after.paths)
        while commit := next(commits, None):
            before = self._before(commit, after)
            if before != after:
                authors = repository.merged_authors(self._repository, commit, after.paths)
                cut_off = repository.is_cut_off(self._repository, commit)
                changes = ["as at the start of this clone"] if cut_off else _changes(before, after)
                yield Event(commit, after, changes, authors, cut_off)
            if commit.parents and before.paths != after.paths:
                parent = commit.parents[0]
                commits = repository.commits_touching(self._repository, parent, before.paths)
            after = before

    def _before(self, commit: Commit, after: State) -> State:
        if not commit.parents:
            return State(after.id, exists=False)
        parent = commit.parents[0]
        before = self._state(parent, after.id)
        if before.exists or not after.exists or self._registration:
            return before
        old, new = self._catalog(parent), self._catalog(commit.id)
        moves = repository.renames(self._repository, parent, commit.id)
        origins = Counter(old.id_of(source) for source, to in moves if new.id_of(to) == after.id)
        gone = (
            id for id, _ in origins.most_common() if id and not self._state(commit.id, id).exists
        )
        before = self._state(parent, next(gone, after.id))
        prompt = new.find(after.id)
        if (
            before.exists
            or self._label
            or not (after.content_hash and prompt and prompt.config.source)
        ):
            return before
        self._registration = Registration(self._repository, commit.id, new, [after.id])
        return self._state(parent, after.id)

    def _unregistered_state(self, commit: str, id: str, registration: Registration) -> State:
        """The text that a prompt's source file had, read as it was later registered."""
        past = repository.WatchedTree(self._repository.tree(commit))
        tree = registration.over(past)
        with suppress(InvalidFiles):
            if prompt := Catalog(tree, registration.today.settings).find(id):
                content_hash = prompt.content_hash(None)
                files = (tree.origin(path) for path in prompt.version(None).depends_on)
                source = next(file.path for file in files if file.tree is past)
                return State(id, True, None, content_hash, {}, source, frozenset(past.paths))
        return State(id, exists=False, paths=frozenset(past.paths))

    def _catalog(self, commit: str) -> Catalog:
        tree = self._repository.tree(commit)
        with suppress(InvalidFiles):
            return catalog_of(tree, self._location)
        return Catalog(tree, default_settings(self._location.config))

    def _state(self, commit: str, id: str) -> State:
        if self._registration:
            return self._unregistered_state(commit, id, self._registration)
        catalog = self._catalog(commit)
        tree = repository.WatchedTree(catalog.tree)
        catalog = Catalog(tree, catalog.settings)
        use_case, _, name = id.rpartition("/")
        folders = (
            folder_of(root, posixpath.join(use_case, name)) for root in catalog.settings.roots
        )
        paths = {self._location.config, *folders}
        try:
            prompt = catalog.find(id)
            if prompt is None:
                return State(id, exists=False, paths=frozenset(paths))
            labels = prompt.labels
            live = self._label in (None, LIVE_LABEL)
            version = prompt.live if live else labels.get(self._label or "")
            if (version is None and not live) or prompt.is_vulnerable(version):
                return State(id, True, labels=labels, paths=frozenset(paths))
            content_hash = prompt.content_hash(version)
        except InvalidFiles:
            # What it lacks may be anywhere, so each commit is looked at until it is valid again.
            return State(id, True, paths=frozenset("."))
        paths |= {path for path in tree.paths if not within(path, prompt.folder)}
        return State(id, True, version, content_hash, labels, paths=frozenset(paths))


def _changes(before: State, after: State) -> list[str]:
    if not after.exists:
        return ["removed"]
    words = [] if before.exists else ["created"]
    if before.source_file and before.source_file != after.source_file:
        words.append(f"moved from {before.source_file}" if after.source_file else "registered")
    words += [f"renamed from {before.id}"] if before.id != after.id else []
    if after.content_hash is None:
        words += ["nothing valid to serve"] if before.content_hash else []
    elif before.content_hash is None:
        words += ["can be served"] if before.exists else []
    elif before.version != after.version:
        words.append(f"{before.version or 'unversioned'} → {after.version or 'unversioned'}")
    elif before.content_hash != after.content_hash:
        words.append("edited in place")
    for label in {**before.labels, **after.labels} if after.labels or after.content_hash else ():
        old, new = before.labels.get(label), after.labels.get(label)
        if old != new and before.exists:
            words.append(f"{label} = {new}" if new else f"{label} removed")
    return words
