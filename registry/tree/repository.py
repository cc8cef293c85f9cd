"""Refs and history. Nothing here touches the work tree, the index or a ref."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from registry.errors import RegistryError, suggest
from registry.tree.commit import CommitTree
from registry.tree.plumbing import ObjectReader, nul_separated

# Without this, GitPython fails at import when git is missing, before we can explain.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

import git

_UNSHALLOW = "git fetch --unshallow origin (with actions/checkout, set fetch-depth: 0)"


class Repository:
    """A `head` of None stands for the work tree."""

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
        branch = ref.removeprefix("origin/")
        fetch = f"git fetch origin {branch}:refs/remotes/origin/{branch}"
        if self.is_shallow():
            raise RegistryError(
                f"'{ref}' is not in this shallow clone. Fetch it with: {fetch} && {_UNSHALLOW}"
            )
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
        where = [head] if head else ["--untracked"]
        options = ("-l", "-z", "--text", "--no-color", "--full-name", "--no-recurse-submodules")
        paths = [folder or "." for folder in folders]
        found = self.run("grep", *options, "-E", "-e", pattern, *where, "--", *paths, may_fail=True)
        return [path.removeprefix(f"{head}:") for path in nul_separated(found)]

    def links(self, commit: str) -> list[str]:
        listing = b"\0" + self.run("ls-tree", "-r", "-z", commit)
        return list(map(os.fsdecode, re.findall(rb"\x00120000 [^\t]*\t([^\0]*)", listing)))
