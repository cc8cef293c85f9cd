"""Runs git through subprocess, and reads the index as a tree.

The commit hook uses this because GitPython is slow to import. Git's own commands also honour
GIT_INDEX_FILE, which `git commit -a` and `git commit PATH` set.
"""

import os
import subprocess
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import IO, cast

from registry.errors import RegistryError, invalid
from registry.tree.base import Kind, Tree, folder_listings, refuse_oversize

_NO_GIT = "git is not installed, or not on PATH. Install git and run this again."
_SUBMODULE, _LINK = "160000", "120000"


def git(root: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=False)
    except FileNotFoundError as error:
        raise RegistryError(_NO_GIT) from error
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise RegistryError(f"git {arguments[0]} failed: {reason}")
    return done.stdout


def nul_separated(output: bytes) -> list[str]:
    return [os.fsdecode(item) for item in output.split(b"\0") if item]


class ObjectReader:
    """Reads git objects by id through one long-lived process."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, object_id: str, path: str) -> bytes:
        if self._process is None:
            self._process = subprocess.Popen(
                ["git", "cat-file", "--batch"],
                cwd=self._root,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            self._stop = weakref.finalize(self, _stop, self._process)
        requests = cast(IO[bytes], self._process.stdin)
        replies = cast(IO[bytes], self._process.stdout)
        requests.write(f"{object_id}\n".encode())
        requests.flush()
        try:
            header = replies.readline().split()
            if len(header) != 3:
                raise invalid(path, None, "git does not have its content", "Run: git fetch")
            refuse_oversize(path, int(header[2]))
        except RegistryError:
            self._stop()  # otherwise the unread content would be taken for the next reply
            self._process = None
            raise
        return replies.read(int(header[2]) + 1)[:-1]


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()


class IndexTree(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root
        self._objects = ObjectReader(root)
        self._ids: dict[str, str] = {}
        kinds: list[tuple[str, Kind]] = []
        for entry in nul_separated(git(root, "ls-files", "--stage", "-z")):
            details, _, path = entry.partition("\t")
            mode, self._ids[path], _ = details.split()
            if mode != _SUBMODULE:
                kinds.append((path, "link" if mode == _LINK else "file"))
        self._listings = folder_listings(kinds)

    def staged_paths(self) -> list[str]:
        """The files that the commit would add or change."""
        options = ("--cached", "--name-only", "-z", "--no-renames", "--no-relative")
        return nul_separated(git(self._root, "diff", *options, "--diff-filter=d"))

    def _kind(self, path: str) -> Kind | None:
        folder, _, name = path.rpartition("/")
        return self._list(folder).get(name)

    def _list(self, folder: str) -> Mapping[str, Kind]:
        return self._listings.get(folder, {})

    def _content(self, path: str) -> bytes:
        return self._objects.read(self._ids[path], path)


def tracked_and_new_files(root: Path) -> list[str]:
    """The work tree's files, without those that git ignores."""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted(set(nul_separated(listed)))
