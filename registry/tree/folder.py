"""Trees outside git: a folder on disk, and a tree with some files replaced in memory."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from registry.errors import invalid
from registry.tree.base import Kind, Tree, folder_listings, refuse_oversize


class FolderTree(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root

    def _on_disk(self, path: str) -> str:
        return os.path.join(self.root, path)

    def _kind(self, path: str) -> Kind | None:
        if os.sep != "/" and (os.sep in path or ":" in path):
            return None  # Windows would read these as a way out of the folder
        try:
            mode = os.lstat(self._on_disk(path)).st_mode
        except PermissionError as error:
            raise invalid(path, None, "permission denied", "Make it readable.") from error
        except (OSError, ValueError):
            return None
        if stat.S_ISLNK(mode):
            return "link"
        return "folder" if stat.S_ISDIR(mode) else "file" if stat.S_ISREG(mode) else None

    def _list(self, folder: str) -> Mapping[str, Kind]:
        try:
            with os.scandir(self._on_disk(folder)) as entries:
                return {
                    entry.name: (
                        "link" if entry.is_symlink() else "folder" if entry.is_dir() else "file"
                    )
                    for entry in entries
                    if entry.name != ".git"
                }
        except OSError as error:
            raise invalid(folder, None, f"cannot list it: {error.strerror}") from error

    def _content(self, path: str) -> bytes:
        on_disk = self._on_disk(path)
        try:
            if os.path.islink(on_disk):
                return os.fsencode(os.readlink(on_disk))
            with open(on_disk, "rb") as file:
                refuse_oversize(path, os.fstat(file.fileno()).st_size)
                return file.read()
        except OSError as error:
            raise invalid(path, None, f"cannot read it: {error.strerror}") from error


class OverlayTree(Tree):
    def __init__(self, below: Tree, files: Mapping[str, bytes]) -> None:
        super().__init__()
        self._below = below
        self._files = files
        self._listings = folder_listings((path, "file") for path in files)

    def _kind(self, path: str) -> Kind | None:
        if path in self._files:
            return "file"
        return self._below._kind(path) or ("folder" if path in self._listings else None)

    def _list(self, folder: str) -> Mapping[str, Kind]:
        return {**self._below.entries(folder), **self._listings.get(folder, {})}

    def _content(self, path: str) -> bytes:
        return self._files[path] if path in self._files else self._below._content(path)
