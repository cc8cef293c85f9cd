"""A tree as a real folder, for code that must be imported from disk."""

from pathlib import Path

from registry.errors import collecting
from registry.tree.base import Tree
from registry.tree.folder import FolderTree


def export(tree: Tree, scratch: Path) -> Path:
    """The tree's own folder, or else `scratch` filled with its files. Links become copies."""
    if isinstance(tree, FolderTree):
        return tree.root
    for path in tree.walk():
        with collecting([]):  # oversize files and links that leave the tree stay behind
            if (content := tree.read(path)) is not None:
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).write_bytes(content)
    return scratch
