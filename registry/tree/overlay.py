"""A tree with some files replaced in memory."""

from collections.abc import Mapping

from registry.tree.base import Kind, Tree, folder_listings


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
