"""The format of a prompt in code. Each language adds its parser."""

from functools import lru_cache

from registry.formats.code.excerpts import CodeExcerpt
from registry.formats.code.expressions import Module
from registry.formats.code.langchain import text_reading
from registry.formats.code.reader import Reader
from registry.formats.excerpts import Excerpt
from registry.formats.strings import source_text
from registry.formats.values import Reading
from registry.tree.base import Tree


class CodeFormat:
    module_type: type[Module]

    def module(self, tree: Tree, path: str) -> Module:
        """Raises InvalidFiles."""
        return _parsed(self.module_type, source_text(tree, path), path)

    def read(self, tree: Tree, path: str, key: str) -> list[Excerpt]:
        return self.reading(tree, path, key).excerpts

    def reading(self, tree: Tree, path: str, key: str) -> Reading:
        reader = Reader(self, tree, path, key)
        with reader.bounded():
            return text_reading(reader, reader.root())

    def replace(self, source: str, excerpt: Excerpt, text: str) -> str:
        assert isinstance(excerpt, CodeExcerpt)
        return excerpt.replaced(source, text)


@lru_cache(maxsize=32)  # one file usually holds many prompts
def _parsed(module_type: type[Module], source: str, path: str) -> Module:
    return module_type(source, path)
