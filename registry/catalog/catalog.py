"""Everything that users wrote in one tree."""

import posixpath
from functools import cache, cached_property
from pathlib import Path

from registry.catalog.prompts import CodePermit, PromptFolder
from registry.errors import NotFound, invalid, suggest
from registry.formats import layout
from registry.formats.templates import Templates
from registry.settings import Settings, load_settings
from registry.tree.base import Tree
from registry.tree.folder import FolderTree
from registry.tree.location import Location


class Catalog:
    """Finding one prompt never reads, or even lists, the others."""

    def __init__(self, tree: Tree, settings: Settings, code: CodePermit | None = None) -> None:
        self.tree, self.settings, self.code = tree, settings, code or CodePermit()
        self._prompts: dict[str, PromptFolder | None] = {}
        self._templates: dict[str, Templates] = {}

    @classmethod
    def of_work_tree(cls, location: Location) -> "Catalog":
        tree = FolderTree(location.root)
        return cls(tree, load_settings(tree, location.config))

    @cached_property
    def ids(self) -> list[str]:
        return sorted(
            {id for root in self.settings.roots for id in layout.ids_under(self.tree, root)}
        )

    @property
    def has_prompts(self) -> bool:
        """Looks no further than the first."""
        roots = self.settings.roots
        return any(id for r in roots for id in layout.ids_under(self.tree, r, skip_bad_links=True))

    def find(self, id: str) -> PromptFolder | None:
        if id not in self._prompts:
            self._prompts[id] = self._open(id)
        return self._prompts[id]

    def prompt(self, id: str) -> PromptFolder:
        if found := self.find(id):
            return found
        if not self.ids:
            folders = " or ".join(f"{root or '.'}/" for root in self.settings.roots)
            raise NotFound(f"There are no prompts under {folders}. Start with: registry init")
        raise NotFound(f"There is no prompt '{id}'. {suggest(id, self.ids)}")

    def own_or_builtin(self, id: str) -> PromptFolder:
        """A built-in prompt, or the one with its id by which this repository replaces it."""
        return self.find(id) or builtin_catalog().prompt(id)

    def select(self, name: str) -> tuple[PromptFolder, str | None]:
        """The prompt and version for "ID", "ID@02" or "ID@staging"."""
        id, at, selector = (name, "", "") if self.find(name) else name.rpartition("@")
        prompt = self.prompt(id or name)
        return prompt, prompt.resolve(selector if at else None)

    def id_of(self, path: str) -> str | None:
        """The id of the prompt whose folder would hold a path."""
        owner = layout.owner_of(path, self.settings.roots)
        return owner[1] if owner else None

    def resource(self, path: str) -> tuple["Catalog", str] | None:
        """Where a path such as "packs/injection" is: under a root, or else among the built-ins."""
        for catalog in (self, builtin_catalog()):
            for root in catalog.settings.roots:
                full = posixpath.join(root, path)
                if catalog.tree.is_folder(full) or catalog.tree.is_file(full):
                    return catalog, full
        return None

    def resource_names(self, folder: str) -> list[str]:
        """What a folder such as "packs" holds, under every root and among the built-ins."""
        return sorted(
            {
                name
                for catalog in (self, builtin_catalog())
                for root in catalog.settings.roots
                for name in catalog.tree.entries(posixpath.join(root, folder))
            }
        )

    def _open(self, id: str) -> PromptFolder | None:
        if not layout.is_valid_id(id):
            return None
        folders = {root: layout.folder_of(root, id) for root in self.settings.roots}
        found = [(root, folder) for root, folder in folders.items() if self.tree.is_folder(folder)]
        if not found:
            return None
        (root, folder), *others = found
        if others:
            cause = f"the id '{id}' is also that of {folder}"
            raise invalid(others[0][1], None, cause, "Rename one of them.")
        if root not in self._templates:
            self._templates[root] = Templates(self.tree, root)
        return PromptFolder(
            id, folder, self.tree, self.settings.folder, self._templates[root], self.code
        )


@cache
def builtin_catalog() -> Catalog:
    """The judges, packs and dimensions that ship with the package, in the users' own formats."""
    package = Path(__file__).resolve().parents[1]
    return Catalog(FolderTree(package), Settings("registry.toml", exists=False, roots=("builtin",)))
