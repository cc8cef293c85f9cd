"""Reads prompts from source files that are held in memory."""

from hypothesis import strategies as st

from registry.formats import Locator
from registry.formats.composed import part_of
from registry.formats.conversations import SourceFile
from registry.formats.templates import Templates
from registry.tree.folder import FolderTree, OverlayTree
from tests.support.project import CHECKOUT

AWKWARD = ["a", "Be kind.", " ", "  ", "\n", "\n", "\t", "é", "😀", "#", ": ", "- ", "'", '"', "\\", "`", "$"]  # fmt: skip


def joined(pieces, most=10):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def tree_of(files):
    encoded = {path: text.encode() for path, text in files.items()}
    return OverlayTree(FolderTree(CHECKOUT / "tests/released"), encoded)


def reading(files, place):
    locator = Locator.parse(place)
    return locator.format.reading(tree_of(files), *locator)


def rendered(files, place, syntax=None, **inputs):
    return part_of(reading(files, place), syntax, Templates(tree_of(files), "")).render(inputs)


def conversation(files, place, syntax="jinja"):
    tree = tree_of(files)
    return SourceFile(tree, *Locator.parse(place), "", syntax, Templates(tree, "")).read()


def with_units_replaced(excerpt, new, position, removed):
    units = excerpt.units()
    assert "".join(units) == excerpt.text
    units[position : position + removed] = [new]
    return "".join(units)


def assert_placed(excerpt):
    """Each emoji of the text is where the excerpt says, unless the file has it as an escape."""
    for offset in (n for n, character in enumerate(excerpt.text) if character == "😀"):
        line, column = excerpt.place(offset)
        assert excerpt.source.split("\n")[line - 1][column - 1] in "😀\\"


def assert_style_is_kept(path, head, whole):
    """Deleting X's line with a B in it, and restoring it, each change that line alone."""
    without = "".join(line for line in whole.splitlines(keepends=True) if "B" not in line)
    old, new = (reading({path: head + text}, f"{path}#X").excerpts[0] for text in (whole, without))
    assert old.format.replace(old.source, old, new.text) == new.source
    old, new = new.beside(old)
    assert new.format.replace(new.source, new, old.text) == old.source
