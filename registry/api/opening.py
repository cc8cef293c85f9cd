"""Finding the files behind `Registry.open`, in a checkout or wherever they were deployed."""

from pathlib import Path

from registry.catalog.catalog import Catalog
from registry.catalog.lookup import catalog_of, require_git
from registry.errors import NotFound
from registry.settings import default_settings
from registry.tree.commit import CommitTree
from registry.tree.folder import FolderTree
from registry.tree.location import SETTINGS_FILE, Location, locate
from registry.tree.plumbing import ObjectReader


class _UnsharedReader(ObjectReader):
    """A git process for each object. One long-lived pipe is safe for neither threads nor forks."""

    def read(self, object_id: str, path: str) -> bytes:
        return ObjectReader(self._root).read(object_id, path)


def find(path: Path) -> Location:
    if not path.exists():
        raise NotFound(f"There is no {path}. Name the folder that holds registry.toml or data/.")
    if path.is_file():
        return locate(config=path)
    path, around = path.resolve(), locate(path)
    # Prompts shipped without settings, say in a wheel, may sit inside some other project.
    is_elsewhere = (around.root / around.config).parent != path
    if is_elsewhere and Catalog(FolderTree(path), default_settings(SETTINGS_FILE)).ids:
        config = (path / SETTINGS_FILE).relative_to(around.root).as_posix()
        return around._replace(config=config)
    return around


def catalog_and_commit(location: Location, ref: str | None) -> tuple[Catalog, str | None]:
    if ref is None:
        return Catalog.of_work_tree(location), None
    from registry.tree.repository import Repository

    require_git(location, f"The ref '{ref}'")
    commit = Repository(location.root).commit(ref)
    return catalog_of(CommitTree(_UnsharedReader(location.root), commit), location), commit
