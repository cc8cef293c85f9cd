"""A tree in which some paths show files or folders from elsewhere."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from registry.tree.base import Kind, Tree, folder_listings


class Mount(NamedTuple):
    tree: Tree
    path: str  # if that tree has nothing there, the mount hides what is below it


class MountedTree(Tree):
    def __init__(self, below: Tree, mounts: Mapping[str, Mount]) -> None:
        super().__init__()
        self._below, self._mounts = below, mounts
        self._listings = folder_listings((path, "file") for path in mounts)

    def origin(self, path: str) -> Mount:
        """The tree that supplies a path, and the path's name there."""
        above = path
        while above and above not in self._mounts:
            above = posixpath.dirname(above)
        if not above:
            return Mount(self._below, path)
        mount = self._mounts[above]
        return Mount(mount.tree, mount.path + path.removeprefix(above))

    def _kind(self, path: str) -> Kind | None:
        tree, name = self.origin(path)
        if tree is self._below and name == path and (kind := tree._kind(path)):
            return kind
        if tree.is_file(name):
            return "file"
        inside = (posixpath.join(path, child) for child in self._listings.get(path, ()))
        return "folder" if tree.is_folder(name) or any(map(self._kind, inside)) else None

    def _list(self, folder: str) -> Mapping[str, Kind]:
        tree, name = self.origin(folder)
        names = {*tree.entries(name), *self._listings.get(folder, ())}
        return {name: kind for name in names if (kind := self._kind(posixpath.join(folder, name)))}

    def _content(self, path: str) -> bytes:
        tree, name = self.origin(path)
        if tree is self._below and name == path:
            return tree._content(path)
        return tree.read(name) or b""
