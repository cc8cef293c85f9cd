"""Where a local model's files are. Light: a cached run needs this for its keys."""

import os
from pathlib import Path

from registry.hashing import digest
from registry.tree.location import locate


def folder_named(name: str) -> Path | None:
    """The folder that a name means, from beside registry.toml or from here. None for a hub id."""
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
    """The user's own, not a repository's: CI saves and restores that one."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "registry" / "models"
