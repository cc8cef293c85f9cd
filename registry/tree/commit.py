"""A commit as a tree, read from git's objects one folder at a time, without GitPython."""

import os
import re
from collections.abc import Mapping

from registry.tree.base import Kind, Tree
from registry.tree.plumbing import ObjectReader

_KINDS: dict[bytes, Kind] = {b"40000": "folder", b"040000": "folder", b"120000": "link"}
_SUBMODULE = b"160000"


class CommitTree(Tree):
    def __init__(self, objects: ObjectReader, commit: str) -> None:
        super().__init__()
        self.commit = commit
        self._objects = objects
        # An entry ends with a raw object id: 20 bytes under SHA-1, 32 under SHA-256.
        self._entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(commit) // 2), re.DOTALL)
        self._ids = {"": f"{commit}^{{tree}}"}
        self._listings: dict[str, dict[str, Kind]] = {}

    def _kind(self, path: str) -> Kind | None:
        folder, _, name = path.rpartition("/")
        return self._list(folder).get(name)

    def _list(self, folder: str) -> Mapping[str, Kind]:
        if folder not in self._listings:
            if folder and self._kind(folder) != "folder":
                return {}
            listing = self._listings[folder] = {}
            prefix = f"{folder}/" if folder else ""
            for mode, raw_name, object_id in self._entry.findall(self._content(folder)):
                if mode != _SUBMODULE:
                    name = os.fsdecode(raw_name)
                    listing[name] = _KINDS.get(mode, "file")
                    self._ids[prefix + name] = object_id.hex()
        return self._listings[folder]

    def _content(self, path: str) -> bytes:
        return self._objects.read(self._ids[path], path)
