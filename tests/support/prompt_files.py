"""Reads a prompt file that is held in memory."""

from textwrap import dedent

import pytest

from registry.errors import InvalidFiles
from registry.formats.conversations import SourceFile
from registry.formats.templates import Templates
from registry.tree.base import Tree, folder_listings


class MemoryTree(Tree):
    def __init__(self, files):
        super().__init__()
        self._files = {p: c if isinstance(c, bytes) else c.encode() for p, c in files.items()}
        self._listings = folder_listings((path, "file") for path in files)

    def _kind(self, path):
        return "file" if path in self._files else "folder" if path in self._listings else None

    def _list(self, folder):
        return self._listings[folder]

    def _content(self, path):
        return self._files[path]


def read_exactly(path, text, others=None, format=None):
    tree = MemoryTree({path: text, **(others or {})})
    return SourceFile(tree, path, "", "data/prompts/x", "jinja", Templates(tree, "")).read(format)


def read(path, text, others=None, format=None):
    return read_exactly(path, dedent(text).lstrip("\n"), others, format)


def turns(version, inputs=None, history=()):
    return [(m["role"], m["content"]) for m in version.render(inputs or {}, history)]


def refusal(path, text, others=None, inputs=None):
    """Why the file cannot be read or rendered, as "path:line: cause. fix"."""
    with pytest.raises(InvalidFiles) as caught:
        read(path, text, others).render(inputs or {})
    return str(caught.value)
