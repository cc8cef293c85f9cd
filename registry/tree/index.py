"""What is staged for the next commit.

Git's own commands honour GIT_INDEX_FILE, which `git commit -a` and `git commit PATH` set.
"""

from collections.abc import Mapping
from pathlib import Path

from registry.tree.base import Kind, Tree, folder_listings
from registry.tree.plumbing import ObjectReader, git, nul_separated

_SUBMODULE, _LINK = "160000", "120000"


class IndexTree(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root
        self._objects = ObjectReader(root)
        self._ids: dict[str, str] = {}
        kinds: list[tuple[str, Kind]] = []
        for entry in nul_separated(git(root, "ls-files", "--stage", "-z")):
            details, _, path = entry.partition("\t")
            mode, self._ids[path], _ = details.split()
            if mode != _SUBMODULE:
                kinds.append((path, "link" if mode == _LINK else "file"))
        self._listings = folder_listings(kinds)

    def staged_paths(self) -> list[str]:
        """The files that the commit would add or change."""
        options = ("--cached", "--name-only", "-z", "--no-renames", "--no-relative")
        return nul_separated(git(self._root, "diff", *options, "--diff-filter=d"))

    def _kind(self, path: str) -> Kind | None:
        folder, _, name = path.rpartition("/")
        return self._list(folder).get(name)

    def _list(self, folder: str) -> Mapping[str, Kind]:
        return self._listings.get(folder, {})

    def _content(self, path: str) -> bytes:
        return self._objects.read(self._ids[path], path)


def tracked_and_new_files(root: Path) -> list[str]:
    """The work tree's files, without those that git ignores."""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted(set(nul_separated(listed)))
