"""Where a local model's files are. Cache keys need this, so it imports nothing slow."""

import os
from pathlib import Path

from registry.hashing import digest
from registry.tree.location import locate


def folder_named(name: str) -> Path | None:
    """The folder, relative to registry.toml or else the working directory. None for a hub id."""
    location = locate()
    for start in ((location.root / location.config).parent, Path.cwd()):
        path = start / os.path.expanduser(name)
        if os.path.isdir(path):
            return path.resolve()
    return None


def fingerprint(folder: Path) -> str:
    """Changes when a model's files do, without reading gigabytes."""
    files = (path for path in sorted(folder.iterdir()) if path.is_file())
    return digest([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def converted_models() -> Path:
    """This is in the user's cache, because CI uploads and restores the repository's cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "registry" / "models"
