"""The ways to keep a prompt in files, and the one reader of the folder layout.

The commit hook imports this package, so a format's module is loaded only for a file that needs it.
"""

import importlib
import posixpath
from typing import NamedTuple, cast

from registry.formats.excerpts import WHOLE_FILE, Excerpt, Format
from registry.tree.base import Tree

# To register a format that keeps a prompt in part of a file, name its module here.
_MODULES = {".py": "python"}


class Locator(NamedTuple):
    """Where a text is kept: a file, and what follows `#` where it is only part of that file."""

    path: str
    key: str = ""

    @classmethod
    def parse(cls, written: str) -> "Locator":
        """A `#` after any other ending is part of the file's name."""
        path, _, key = written.rpartition("#")
        return cls(path, key) if _module_for(path) else cls(written)

    def read(self, tree: Tree) -> list[Excerpt]:
        """The excerpts that make up the text, in order. Raises InvalidFiles."""
        if not self.key:
            return WHOLE_FILE.read(tree, self.path, "")
        module = importlib.import_module(f"{__name__}.{_module_for(self.path)}")
        return cast(Format, module.FORMAT).read(tree, self.path, self.key)


def _module_for(path: str) -> str | None:
    return _MODULES.get(posixpath.splitext(path)[1].lower())
