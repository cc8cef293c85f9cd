"""From what a user names (a ref, an id, a case) to the thing itself."""

from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder, chain_ids, find_chain
from registry.catalog.prompts import PromptFolder
from registry.errors import NotFound, RegistryError, suggest
from registry.settings import load_settings
from registry.tree.base import Tree
from registry.tree.location import Location


def catalog_of(tree: Tree, location: Location) -> Catalog:
    return Catalog(tree, load_settings(tree, location.config))


def catalog_at(location: Location, ref: str | None) -> Catalog:
    """The catalog of a branch, tag or commit. None is the work tree."""
    if ref is None:
        return Catalog.of_work_tree(location)
    from registry.tree.repository import Repository

    require_git(location, f"The ref '{ref}'")
    repository = Repository(location.root)
    return catalog_of(repository.tree(repository.commit(ref)), location)


def require_git(location: Location, purpose: str) -> None:
    if not location.in_git:
        raise RegistryError(f"{purpose} needs git, and {location.root} is not in a repository.")


def select(catalog: Catalog, name: str) -> tuple[PromptFolder | ChainFolder, str | None]:
    """A chain, or a prompt and its version, for "ID", "ID@02" or "ID@staging"."""
    id = name.rpartition("@")[0] or name
    if catalog.find(name) or catalog.find(id):
        return catalog.select(name)
    if pipeline := find_chain(catalog, id):
        if id != name:
            raise NotFound(f"{id} is a chain, which has no versions or labels. Its steps do.")
        return pipeline, None
    if chains := chain_ids(catalog):
        offer = suggest(id, [*catalog.ids, *chains])
        raise NotFound(f"There is no prompt or chain '{id}'. {offer}")
    return catalog.select(name)
