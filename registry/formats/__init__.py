"""The ways to keep a prompt in files, and the one reader of the folder layout.

The commit hook imports this package, so a format's module is loaded only for a file that needs it.
"""

import importlib
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from registry.formats.excerpts import WHOLE_FILE, Excerpt, Format
from registry.tree.base import Tree

if TYPE_CHECKING:
    from registry.formats.values import Reading

SCRIPT_ENDINGS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
CODE_ENDINGS = (".py", *SCRIPT_ENDINGS)
# To register a format that keeps a prompt in part of a file, name it here.
_FORMATS = {
    ".py": "code.python.FORMAT",
    **dict.fromkeys(SCRIPT_ENDINGS, "code.javascript.FORMAT"),
    **dict.fromkeys((".yaml", ".yml"), "data.yaml_keys.FORMAT"),
    ".toml": "data.keys.TOML",
    ".json": "data.keys.JSON",
}
KEYED_ENDINGS = tuple(_FORMATS)


class KeyedFormat(Format, Protocol):
    def reading(self, tree: Tree, path: str, key: str) -> "Reading":
        """The text that `key` names, with all that it is built from. Raises InvalidFiles."""


class Locator(NamedTuple):
    """Where a text is kept: a file, and what follows `#` where it is only part of that file."""

    path: str
    key: str = ""

    @classmethod
    def parse(cls, written: str) -> "Locator":
        """A `#` after any other ending is part of the file's name."""
        path, _, key = written.rpartition("#")
        return cls(path, key) if path.lower().endswith(KEYED_ENDINGS) else cls(written)

    def __str__(self) -> str:
        return f"{self.path}#{self.key}" if self.key else self.path

    def read(self, tree: Tree) -> list[Excerpt]:
        """The text's own excerpt, and then those that it uses. Raises InvalidFiles."""
        return (self.format if self.key else WHOLE_FILE).read(tree, self.path, self.key)

    @property
    def format(self) -> KeyedFormat:
        module, _, name = _FORMATS["." + self.path.rpartition(".")[2].lower()].rpartition(".")
        return cast(KeyedFormat, getattr(importlib.import_module(f"{__name__}.{module}"), name))
