"""`Tree`: reads files by path, whether from a commit, the git index or a folder."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from registry import limits
from registry.decoding import decode
from registry.errors import invalid

Kind = Literal["file", "folder", "link"]
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def join(folder: str, path: str) -> str | None:
    """Join and normalise a path from the tree's root (""). Return None if it leaves the tree."""
    if path.startswith("/") or "\0" in path:
        return None
    joined = posixpath.normpath(posixpath.join(folder, path))
    if joined == ".." or joined.startswith("../"):
        return None
    return "" if joined == "." else joined


def within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


class Tree(ABC):
    """Paths are POSIX and start at the repository's root. Links are followed inside it only."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {"": ""}

    @abstractmethod
    def _kind(self, path: str) -> Kind | None:
        """What is at a path whose parent folders hold no link."""

    @abstractmethod
    def _list(self, folder: str) -> Mapping[str, Kind]: ...

    @abstractmethod
    def _content(self, path: str) -> bytes:
        """A file's bytes or a link's target. Call `refuse_oversize` before reading."""

    def is_file(self, path: str) -> bool:
        return self._resolve(path)[1] == "file"

    def is_folder(self, path: str) -> bool:
        return self._resolve(path)[1] == "folder"

    def real_path(self, path: str) -> str:
        return self._resolve(path)[0]

    def read(self, path: str) -> bytes | None:
        real, kind = self._resolve(path)
        return self._content(real) if kind == "file" else None

    def text(self, path: str) -> str | None:
        data = self.read(path)
        if data is not None and data.startswith(_LFS_POINTER):
            cause = "this is a Git LFS pointer, and not the file's text"
            fix = "Keep the file in git itself: git lfs untrack it, then git add --renormalize it."
            raise invalid(path, 1, cause, fix)
        return None if data is None else decode(data, path)

    def entries(self, folder: str) -> dict[str, Kind]:
        """Return a folder's entries, sorted, without resolving links. A missing folder is empty."""
        real, kind = self._resolve(folder)
        return dict(sorted(self._list(real).items())) if kind == "folder" else {}

    def walk(self, folder: str = "") -> Iterator[str]:
        """Every file and link below a folder. Linked folders are not entered."""
        for name, kind in self.entries(folder).items():
            path = posixpath.join(folder, name)
            if kind == "folder":
                yield from self.walk(path)
            else:
                yield path

    def _resolve(self, path: str, hops: int = 0) -> tuple[str, Kind | None]:
        if path in self._folders:
            return self._folders[path], "folder"
        parent, _, name = path.rpartition("/")
        parent, kind = self._resolve(parent, hops)
        if kind != "folder" or name in ("", ".", "..") or name.casefold() == ".git":
            return path, None
        real = f"{parent}/{name}" if parent else name
        kind = self._kind(real)
        if kind == "link":
            target = join(parent, self._content(real).decode(errors="replace"))
            if target is None or hops >= limits.SYMLINK_HOPS:
                cause = "leads outside the repository" if target is None else "leads in a circle"
                raise invalid(real, None, f"this symbolic link {cause}", "Use a real file.")
            real, kind = self._resolve(target, hops + 1)
        if kind == "folder":
            self._folders[path] = real
        return real, kind


def refuse_oversize(path: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        cause = f"the file is larger than the limit of {limits.FILE_BYTES // limits.MIB} MiB"
        raise invalid(path, None, cause, "Split it.")


def folder_listings(files: Iterable[tuple[str, Kind]]) -> dict[str, dict[str, Kind]]:
    """Each folder's entries, from a flat list of paths."""
    listings: dict[str, dict[str, Kind]] = {"": {}}
    for path, kind in files:
        while path:
            path, _, name = path.rpartition("/")
            known = path in listings
            listings.setdefault(path, {})[name] = kind
            if known:
                break
            kind = "folder"
    return listings
