"""Lists the documents in a folder, for a manifest."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from registry.catalog.audits.manifests import Entry
from registry.errors import RegistryError

_TOOL_FOLDERS = (".git", ".venv", "venv", "env", "node_modules", "dist", "build", "__pycache__")
_CACHES = (".pytest_cache", ".mypy_cache", ".ruff_cache")


def documents(
    root: Path,
    extensions: Collection[str],
    excluded: Collection[str],
    tenant_folder: int | None,
    warn: Callable[[str], None],
) -> Iterator[Entry]:
    """A folder's files come before its subfolders, each in order. Linked folders stay closed."""
    if not root.is_dir():
        raise RegistryError(f"{root} is not a folder.")
    wanted = {f".{extension.strip().lstrip('.').lower()}" for extension in extensions}
    skipped = {*_TOOL_FOLDERS, *_CACHES, *(name.strip("/") for name in excluded)}

    def unreadable(error: OSError) -> None:
        warn(f"{error.filename} is left out: {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=unreadable):
        subfolders[:] = sorted(name for name in subfolders if name not in skipped)
        parents = Path(folder).relative_to(root).parts
        deep_enough = tenant_folder is not None and tenant_folder < len(parents)
        tenant = parents[tenant_folder or 0] if deep_enough else None
        for name in sorted(names):
            if (extension := os.path.splitext(name)[1].lower()) in wanted:
                try:
                    size = os.stat(os.path.join(folder, name)).st_size
                except OSError as error:
                    unreadable(error)
                else:
                    yield Entry("/".join((*parents, name)), size, extension, tenant)
