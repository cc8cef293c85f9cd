"""Reads commits, refs and history. Nothing here changes the work tree, the index or a ref."""

import datetime
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from registry.errors import RegistryError, suggest
from registry.tree.base import Kind, Tree
from registry.tree.commit import CommitTree
from registry.tree.plumbing import ObjectReader, nul_separated

# Without this, GitPython fails at import when git is missing, before we can explain.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

import git

_FIELDS = "%H%n%P%n%cI%n%aN%n%aE%n%s"
_UNSHALLOW = "git fetch --unshallow origin (with actions/checkout, set fetch-depth: 0)"
# A user's log.follow, log.showSignature or i18n settings would change what is printed.
_LOG = ("-c", "log.follow=false", "log", "-z", "--no-show-signature", "--encoding=UTF-8")


class Repository:
    """A git repository. Where a method takes `head`, None means the work tree."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._git = git.Git(root)
        self._git.update_environment(GIT_OPTIONAL_LOCKS="0", GIT_LITERAL_PATHSPECS="1", LC_ALL="C")
        self._objects = ObjectReader(root)

    def run(self, *arguments: str, may_fail: bool = False) -> bytes:
        """A git command's output. With `may_fail`, status 1 ("none found") gives no output."""
        try:
            status, output, complaint = self._git.execute(
                ["git", *arguments],
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
            )
        except git.GitCommandNotFound as error:
            raise RegistryError("git is not installed, or not on PATH.") from error
        if status > int(may_fail):
            raise RegistryError(f"git {arguments[0]} failed: {complaint}")
        return bytes(output)

    def find(self, ref: str) -> str | None:
        """The commit that a ref names. A branch that exists on origin alone counts."""
        if ref.startswith("-"):
            return None
        for name in (ref, f"origin/{ref}"):
            found = self.run("rev-parse", "-q", "--verify", f"{name}^{{commit}}", may_fail=True)
            if found:
                return found.decode()
        return None

    def commit(self, ref: str) -> str:
        if found := self.find(ref):
            return found
        if not self.find("HEAD"):
            raise RegistryError("This repository has no commit yet. Commit your prompts first.")
        name = re.split(r"[~^]", ref)[0]
        branch = name.removeprefix("origin/")
        fetch = f"git fetch origin {branch}:refs/remotes/origin/{branch}"
        if self.is_shallow():
            is_ancestor = re.fullmatch(r"[0-9a-f]{7,}", name) or (name and self.find(name))
            commands = _UNSHALLOW if is_ancestor else f"{fetch} && {_UNSHALLOW}"
            raise RegistryError(f"'{ref}' is not in this shallow clone. Fetch it with: {commands}")
        names = self.run("for-each-ref", "--format=%(refname:short)").decode(errors="replace")
        raise RegistryError(
            f"'{ref}' is not a branch, tag or commit here. {suggest(ref, names.split())} "
            f"If it is on the remote, run: {fetch}"
        )

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository") == b"true"

    def merge_base(self, base: str, head: str) -> str:
        found = self.run("merge-base", self.commit(base), self.commit(head), may_fail=True)
        if found:
            return found.decode()
        if self.is_shallow():
            raise RegistryError(
                f"The merge base of {base} and {head} is not in this shallow clone. "
                f"Fetch the history with: {_UNSHALLOW}"
            )
        raise RegistryError(f"{base} and {head} share no history. Name another base.")

    def default_branch(self) -> str:
        remote = self.run(
            "symbolic-ref", "-q", "--short", "refs/remotes/origin/HEAD", may_fail=True
        )
        for name in (remote.decode(), "main", "master", "trunk"):
            if name and self.find(name):
                return name
        self.commit("HEAD")
        raise RegistryError("Cannot tell the default branch. Name it: registry diff BASE..HEAD")

    def tree(self, commit: str) -> CommitTree:
        return CommitTree(self._objects, commit)

    def changed_paths(self, base: str, head: str | None) -> list[str]:
        """Paths that may differ, removed ones included. A rename gives both names."""
        options = ("--name-only", "-z", "--no-renames")
        if head:
            return nul_separated(self.run("diff-tree", "-r", *options, base, head))
        edited = self.run("diff-index", *options, base, "--")
        new = self.run("ls-files", "-z", "--others", "--exclude-standard")
        return sorted({*nul_separated(edited), *nul_separated(new)})

    def files_matching(self, head: str | None, folders: Sequence[str], pattern: str) -> list[str]:
        """Files under the folders with a line that fits a POSIX extended regular expression."""
        paths = [f":(literal){folder}" if folder else "." for folder in folders]
        return self._search(head, paths, "--text", "-E", "-e", pattern)

    def files_named(self, head: str | None, name: str, pattern: str) -> list[str]:
        """The same, among the files of one name in any folder."""
        return self._search(head, [f":(glob)**/{name}"], "--text", "-E", "-e", pattern)

    def files_with_words(self, head: str | None, words: Collection[str]) -> list[str]:
        """The text files that hold any of these as a whole word."""
        return self._search(head, ["."], "-I", "-F", "-w", *(f"-e{word}" for word in sorted(words)))

    def _search(self, head: str | None, paths: Sequence[str], *how: str) -> list[str]:
        where = [head] if head else ["--untracked"]
        options = ("-l", "-z", "--no-color", "--full-name", "--no-recurse-submodules")
        arguments = ("--no-literal-pathspecs", "grep", *options, *how, *where, "--", *paths)
        found = self.run(*arguments, may_fail=True)
        return [path.removeprefix(f"{head}:") for path in nul_separated(found)]

    def links(self, commit: str) -> list[str]:
        return self._with_mode(commit, b"120000")

    def submodules(self, commit: str) -> list[str]:
        return self._with_mode(commit, b"160000")

    def _with_mode(self, commit: str, mode: bytes) -> list[str]:
        listing = b"\0" + self.run("ls-tree", "-r", "-z", commit)
        return list(map(os.fsdecode, re.findall(rb"\x00%s [^\t]*\t([^\0]*)" % mode, listing)))

    def left_out_of_work_tree(self, paths: Sequence[str]) -> list[str]:
        """The files under these paths that a sparse checkout does not have."""
        if self.run("config", "--bool", "core.sparseCheckout", may_fail=True) != b"true":
            return []
        tagged = nul_separated(self.run("ls-files", "-t", "-z", "--", *(p or "." for p in paths)))
        skipped = (entry[2:] for entry in tagged if entry.startswith("S "))
        return [path for path in skipped if not os.path.lexists(self.root / path)]


class Commit(NamedTuple):
    id: str
    parents: list[str]
    date: datetime.datetime  # the commit date, which a rebase or squash resets
    author: str
    email: str
    subject: str


class WatchedTree(Tree):
    """Records each path that is read, to learn which files' history affects a prompt."""

    def __init__(self, below: Tree) -> None:
        super().__init__()
        self._below = below
        self.paths: set[str] = set()

    def _kind(self, path: str) -> Kind | None:
        kind = self._below._kind(path)
        if kind != "folder":  # missing files too, since an older commit may have them
            self.paths.add(path)
        return kind

    def _list(self, folder: str) -> Mapping[str, Kind]:
        self.paths.add(folder or ".")
        return self._below._list(folder)

    def _content(self, path: str) -> bytes:
        return self._below._content(path)


def commits_touching(repository: Repository, tip: str, paths: Collection[str]) -> Iterator[Commit]:
    """Yield first-parent commits that touch the paths, newest first.

    A merge counts as one change.
    """
    output = repository.run(*_LOG, "--first-parent", f"--format={_FIELDS}", tip, "--", *paths)
    return map(_commit, filter(None, output.decode(errors="replace").split("\0")))


def commits_between(repository: Repository, old: str, new: str) -> list[tuple[Commit, list[str]]]:
    """Each commit that leads from `old` to `new`, with the paths that it changes."""
    options = ("--ancestry-path", "--name-only", "--no-renames", "--no-relative", "-m")
    output = repository.run(*_LOG, *options, f"--format=%x00/{_FIELDS}", f"{old}..{new}", "--")
    found: dict[str, tuple[Commit, list[str]]] = {}
    for entry in output.split(b"\0/")[1:]:  # no path starts with a slash
        record, _, paths = entry.partition(b"\0")
        commit = _commit(record.decode(errors="replace"))
        # A merge is listed once for each parent, and the paths of all are a safe superset.
        found.setdefault(commit.id, (commit, []))[1].extend(
            nul_separated(paths.removeprefix(b"\n"))
        )
    return list(found.values())


def _commit(record: str) -> Commit:
    id, parents, date, *texts = record.split("\n", 5)
    return Commit(id, parents.split(), datetime.datetime.fromisoformat(date), *texts)


def former_names(repository: Repository, tip: str, path: str) -> list[str]:
    """The earlier names of a file, newest first. A file that it was copied from is not one."""
    options = ("--follow", "-M", "--name-status", "--format=", "--diff-filter=RC")
    words = [w.strip("\n") for w in nul_separated(repository.run(*_LOG, *options, tip, "--", path))]
    moves = zip(words[::3], words[1::3], strict=True)
    return [old for _, old in takewhile(lambda move: move[0].startswith("R"), moves)]


def former_identifiers(repository: Repository, tip: str, path: str, name: str) -> list[str]:
    """The earlier names of a constant or key, newest first, from lines that changed only in it."""
    options = ("--follow", "-p", "-U0", "--no-color", "--no-ext-diff", "--no-textconv")
    log = repository.run(*_LOG, *options, "--format=", tip, "--", path).decode(errors="replace")
    names = [name]
    for change in log.split("diff --git "):
        removed, added = (re.findall(rf"(?m)^[{sign}](.*)", change) for sign in "-+")
        word = re.compile(rf"\b{re.escape(names[-1])}\b")
        if not any(map(word.search, removed)):
            parts = (word.split(line, maxsplit=1) for line in added if word.search(line))
            shapes = (r"(\w+)".join(map(re.escape, around)) for around in parts)
            matches = (re.fullmatch(shape, line) for shape in shapes for line in removed)
            if match := next(filter(None, matches), None):
                names.append(match[1])
    return names[1:]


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
