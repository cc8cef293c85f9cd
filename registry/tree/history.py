"""Questions about one branch's past."""

import datetime
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from registry.tree.base import Kind, Tree
from registry.tree.plumbing import nul_separated
from registry.tree.repository import Repository

# A user's log.follow, log.showSignature or i18n settings would change what is printed.
_LOG = ("-c", "log.follow=false", "log", "-z", "--no-show-signature", "--encoding=UTF-8")


class Commit(NamedTuple):
    id: str
    parents: list[str]
    date: datetime.datetime  # when it was committed, which a rebase or squash renews
    author: str
    email: str
    subject: str


class WatchedTree(Tree):
    """Notes each path that is looked at, and so tells whose history matters."""

    def __init__(self, below: Tree) -> None:
        super().__init__()
        self._below = below
        self.paths: set[str] = set()

    def _kind(self, path: str) -> Kind | None:
        kind = self._below._kind(path)
        if kind != "folder":  # also a file that is absent, and may once have been there
            self.paths.add(path)
        return kind

    def _list(self, folder: str) -> Mapping[str, Kind]:
        self.paths.add(folder or ".")
        return self._below._list(folder)

    def _content(self, path: str) -> bytes:
        return self._below._content(path)


def commits_touching(repository: Repository, tip: str, paths: Collection[str]) -> Iterator[Commit]:
    """The branch's own commits, newest first. A merge stands for all that it brought in."""
    fields = "--format=%H%n%P%n%cI%n%aN%n%aE%n%s"
    output = repository.run(*_LOG, "--first-parent", fields, tip, "--", *paths)
    for record in filter(None, output.decode(errors="replace").split("\0")):
        id, parents, date, *texts = record.split("\n", 5)
        yield Commit(id, parents.split(), datetime.datetime.fromisoformat(date), *texts)


def merged_authors(repository: Repository, merge: Commit, paths: Collection[str]) -> list[str]:
    """Who changed the paths on the branches that a merge brought in."""
    first, *others = merge.parents or [""]
    if not others:
        return []
    output = repository.run(
        *_LOG, "--no-merges", "--format=%aN", *others, f"^{first}", "--", *paths
    )
    return sorted(set(nul_separated(output)))


def renames(repository: Repository, before: str, after: str) -> list[tuple[str, str]]:
    """The old and new path of each file that git sees as moved."""
    options = ("-r", "-z", "-M", "-l0", "--diff-filter=R", "--name-status")
    words = nul_separated(repository.run("diff-tree", *options, before, after))
    return list(zip(words[1::3], words[2::3], strict=True))


def is_cut_off(repository: Repository, commit: Commit) -> bool:
    """Whether a shallow clone hides the commit's parents."""
    if commit.parents:
        return False
    header = repository.run("cat-file", "commit", commit.id).partition(b"\n\n")[0]
    return b"\nparent " in header


def is_ignored(root: Path, path: str) -> bool:
    # check-ignore refuses the literal pathspecs that Repository otherwise asks for.
    arguments = ("--no-literal-pathspecs", "check-ignore", "--", path)
    return bool(Repository(root).run(*arguments, may_fail=True))
