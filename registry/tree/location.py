"""Finds the repository, config file and cache folder that a command uses."""

import os
from pathlib import Path
from typing import NamedTuple

from registry.errors import RegistryError

SETTINGS_FILE = "registry.toml"


class Location(NamedTuple):
    root: Path  # the repository root; outside git, the config file's folder
    config: str  # the config file's path from the root; the file is optional
    in_git: bool
    named: bool = False  # the user chose the config, with --config

    def cache_folder(self) -> Path:
        if chosen := os.environ.get("REGISTRY_CACHE_DIR"):
            return Path(chosen)
        if not self.in_git:
            return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "registry"
        git_folder = self.root / ".git"
        if not git_folder.is_dir():
            from registry.tree.plumbing import git

            # Linked work trees share the main one's cache.
            common = git(self.root, "rev-parse", "--git-common-dir")
            git_folder = self.root / os.fsdecode(common).strip()
        return git_folder / "registry"


def locate(start: Path | None = None, config: Path | None = None) -> Location:
    """Find the root above `start`, and the nearest config file unless `config` names one."""
    if config is not None and config.is_dir():
        config /= SETTINGS_FILE
    start = (config.parent if config else start or Path.cwd()).resolve()
    folders = [start, *start.parents]
    repository = next((folder for folder in folders if (folder / ".git").exists()), None)
    if repository:
        folders = folders[: folders.index(repository) + 1]
    if config:
        settings = start / config.name
        if not settings.is_file():
            raise RegistryError(f"--config names {config}, which does not exist.")
    else:
        found = (folder / SETTINGS_FILE for folder in folders)
        settings = next(filter(Path.is_file, found), (repository or start) / SETTINGS_FILE)
    root = repository or settings.parent
    path = settings.relative_to(root).as_posix()
    return Location(root, path, repository is not None, named=config is not None)
