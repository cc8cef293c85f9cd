"""Finds the prompts with a `source` that a change reaches, by watching what loading them reads.

Loading is deterministic, so a prompt that reads nothing changed on head is the same on base. That
holds for any format, whatever it imports, includes or globs.
"""

import posixpath
from collections.abc import Collection, Iterable
from contextlib import suppress

from registry.catalog.catalog import Catalog
from registry.catalog.validation import file_problems
from registry.engine.run import History
from registry.errors import InvalidFiles, RegistryError
from registry.tree.base import Tree
from registry.tree.repository import WatchedTree

MOST_TRACED = 50  # with more such prompts, a search by name first picks those worth loading
_MOST_WORDS = 300
# Files that are found by convention, so that the files which use them need not name them.
_UNNAMED = {"__init__", "index", "config", "tsconfig", "jsconfig", "package", "pyproject"}


def ancestors(paths: Iterable[str]) -> set[str]:
    """Every folder above the paths, the top one ("") included."""
    found = {""}
    for path in paths:
        while (path := posixpath.dirname(path)) not in found:
            found.add(path)
    return found


def reading_changes(base: Tree, head: Catalog, ids: Iterable[str], changed: set[str]) -> set[str]:
    folders = ancestors(changed)

    def differs(path: str) -> bool:
        folder = "" if path == "." else path
        with suppress(InvalidFiles):  # a bad link
            listed = folder in folders and base.entries(folder) != head.tree.entries(folder)
            return path in changed or listed
        return True

    return {id for id in ids if any(map(differs, _paths_read(head, id)))}


def _paths_read(head: Catalog, id: str) -> set[str]:
    watched = WatchedTree(head.tree)
    with suppress(RegistryError):  # an untouched prompt's problems are for `validate`
        if prompt := Catalog(watched, head.settings).find(id):
            file_problems(prompt)
            for name in prompt.version_names:
                prompt.content_hash(name)
    return watched.paths


def worth_tracing(
    head: Catalog, history: History, ids: set[str], changed: Collection[str], opaque: str
) -> set[str]:
    """Those that lead to a changed file through files that each name the next.

    `opaque` matches the files that may use another without naming it.
    """
    if len(ids) <= MOST_TRACED:
        return ids
    repository = history.repository
    reached = {*changed, *repository.files_matching(history.head, [""], opaque)}
    reached.update(repository.files_named(history.head, "prompt.toml", r"\*|paths"))
    searched: set[str] = set()
    while words := {word for path in reached for word in _words_for(path)} - searched:
        if len(words) > _MOST_WORDS or words & _UNNAMED or not all(map(str.isascii, words)):
            return ids
        searched |= words
        reached.update(repository.files_with_words(history.head, words))
    return ids & {head.id_of(path) for path in reached}


def _words_for(path: str) -> set[str]:
    """An import leaves out a file's ending, and a partial's name its leading underscore."""
    name = posixpath.basename(path)
    stem = name.lstrip(".").partition(".")[0]
    return set() if name == "prompt.toml" else {stem, stem.removeprefix("_")} - {""}
