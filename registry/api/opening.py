"""Finding the files behind `Registry.open`, in a checkout or wherever they were deployed."""

from contextlib import suppress
from pathlib import Path

from registry.catalog.catalog import Catalog
from registry.catalog.lookup import catalog_of, require_git
from registry.errors import InvalidFiles, NotFound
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
    (usual_root,) = (settings := default_settings(SETTINGS_FILE)).roots
    own = (around.root / around.config).parent
    settled = around.in_git or (around.root / around.config).is_file()
    for home in (path, *(f.parent for f in (path, *path.parents) if f.name == usual_root)):
        if home == own or (settled and not home.is_relative_to(own)):
            continue
        if Catalog(FolderTree(home), settings).ids and not _is_root(around, home / usual_root):
            if not home.is_relative_to(around.root):
                return Location(home, SETTINGS_FILE, in_git=False)
            config = (home / SETTINGS_FILE).relative_to(around.root).as_posix()
            return around._replace(config=config)
    return around


def _is_root(location: Location, folder: Path) -> bool:
    """Whether the project around claims the folder, so that its settings apply."""
    with suppress(InvalidFiles):
        roots = Catalog.of_work_tree(location).settings.roots
        return any(folder == location.root / root for root in roots)
    return False


def catalog_and_commit(location: Location, ref: str | None) -> tuple[Catalog, str | None]:
    if ref is None:
        return Catalog.of_work_tree(location), None
    from registry.tree.repository import Repository

    require_git(location, f"The ref '{ref}'")
    commit = Repository(location.root).commit(ref)
    return catalog_of(CommitTree(_UnsharedReader(location.root), commit), location), commit
