"""A corpus manifest lists an app's documents. This reads one, or builds one from a folder."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from registry.errors import Problem, RegistryError
from registry.jsonfile import objects

_RISKY = re.compile("secret|credential|password|token|api_key|apikey", re.IGNORECASE)
_TOOL_FOLDERS = (".git", ".venv", "venv", "env", "node_modules", "dist", "build", "__pycache__")
_CACHES = (".pytest_cache", ".mypy_cache", ".ruff_cache")


class Entry(NamedTuple):
    path: str
    size_bytes: int
    extension: str
    tenant_id: str | None

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    @property
    def risky(self) -> bool:
        return bool(_RISKY.search(self.stem))


def read_manifest(text: str, path: str) -> list[Entry]:
    """Only `path` is required. Raises InvalidFiles."""
    entries = []
    problems: list[Problem] = []
    for line, row in objects(text, path, problems):
        source, size, tenant = row.get("path"), _size(row.get("size_bytes")), row.get("tenant_id")
        if not (isinstance(source, str) and source):
            fix = 'Write it as {"path": "folder/file.md"}.'
            problems.append(Problem(path, line, f"line {line} has no 'path' with text in it", fix))
        else:
            extension = str(row.get("extension") or posixpath.splitext(source)[1].lower())
            entries.append(Entry(source, size, extension, None if tenant is None else str(tenant)))
    return entries


def _size(written: object) -> int:
    """An unknown size counts as 0: it only serves the statistics."""
    whole = re.fullmatch(r"([0-9]{1,18})(?:\.0*)?", str(written))
    return int(whole[1]) if whole else 0


def documents(
    root: Path,
    extensions: Collection[str],
    excluded: Collection[str],
    tenant_folder: int | None,
    warn: Callable[[str], None],
) -> Iterator[Entry]:
    """Sorted, with a folder's files before its subfolders. Links to folders are not followed."""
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
