"""Lays today's config, prompt.toml files and cases over a commit that predates them.

The prompts' text always comes from the old commit, under whatever name it had there.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import tomlkit

from registry import tomlfile
from registry.catalog.cases import SUITES
from registry.catalog.catalog import Catalog
from registry.catalog.chains import chain_ids, find_chain
from registry.catalog.files import PromptFile
from registry.catalog.prompts import PromptFolder
from registry.catalog.roles import Role, declared
from registry.errors import collecting
from registry.formats import layout
from registry.scan import baseline
from registry.tree.base import Tree, within
from registry.tree.folder import OverlayTree
from registry.tree.mounts import Mount, MountedTree
from registry.tree.repository import Repository, former_names

_GRADING_FOLDERS = ("packs", "dimensions", "judges")
_IN_A_PROMPT_FOLDER = re.compile(
    rf"((?:.*/)?{layout.PROMPTS_FOLDER}/[^/]+)/(?:{layout.VERSIONS_FOLDER}/[^/]+/)?"
    rf"(?:{'|'.join(map(re.escape, (layout.PROMPT_FILE, *layout.VERSION_FILES)))})"
)


class Registration:
    def __init__(
        self, repository: Repository, tip: str, today: Catalog, ids: Sequence[str] = ()
    ) -> None:
        """Renames are followed back from the commit `tip`. `ids` narrows it to some prompts."""
        self.today = today
        self._prompts = [today.prompt(id) for id in ids or today.ids]
        self._former_names = cache(lambda path: former_names(repository, tip, path))

    def over(self, past: Tree) -> MountedTree:
        settings, now = self.today.settings, self.today.tree
        paths = [settings.path, baseline.path_of(settings)]
        paths += (posixpath.join(r, name) for r in settings.roots for name in _GRADING_FOLDERS)
        mounts = {path: Mount(now, path) for path in paths}
        for id in chain_ids(self.today):
            if chain := find_chain(self.today, id):
                mounts |= self._cases(chain.folder, past, chain.folder)
                if not past.is_file(chain.config_path):
                    mounts[chain.config_path] = Mount(now, chain.config_path)
        for prompt in self._prompts:
            mounts |= self._prompt(prompt, past)
        return MountedTree(past, mounts)

    def _prompt(self, prompt: PromptFolder, past: Tree) -> dict[str, Mount]:
        now, folder = self.today.tree, prompt.folder
        if prompt.id.startswith("judges/") or prompt.id.endswith("-judge"):
            return {folder: Mount(now, folder)}
        texts = prompt.version(prompt.live).depends_on
        own = [path for path in (*texts, prompt.config_path) if within(path, folder)]
        old_folder = next(self._old_folders(folder, own, past), None)
        # In a folder of its own, the old commit knows best which files the prompt had.
        elsewhere = [path for path in texts if not (old_folder and path in own)]
        found = {path: name for path in elsewhere if (name := self._name_in(past, path))}
        mounts = {path: Mount(past, name) for path, name in found.items() if name != path}
        if old_folder is None:
            return {folder: Mount(now, folder), **mounts} if found else {}
        if old_folder != folder:
            mounts |= {folder: Mount(past, old_folder), old_folder: Mount(now, old_folder)}
        for path in filter(None, (prompt.schema_path, prompt.tools_path)):
            if not MountedTree(past, mounts).is_file(path):
                mounts[path] = Mount(now, path)
        config = tomlkit.dumps(self._config(prompt, past, old_folder)).encode()
        written = OverlayTree(now, {prompt.config_path: config})
        mounts[prompt.config_path] = Mount(written, prompt.config_path)
        return mounts | self._cases(folder, past, old_folder)

    def _old_folders(self, folder: str, files: Sequence[str], past: Tree) -> Iterator[str]:
        if past.is_folder(folder):
            yield folder
        for name in filter(None, (self._name_in(past, path) for path in files)):
            if match := _IN_A_PROMPT_FOLDER.fullmatch(name):
                yield match[1]

    def _name_in(self, past: Tree, path: str) -> str | None:
        return (
            path
            if past.is_file(path)
            else next(filter(past.is_file, self._former_names(path)), None)
        )

    def _cases(self, folder: str, past: Tree, old_folder: str) -> dict[str, Mount]:
        names = {*self.today.tree.entries(folder), *past.entries(old_folder)}
        paths = (f"{folder}/{name}" for name in names if name.lower() in SUITES)
        return {path: Mount(self.today.tree, path) for path in paths}

    def _config(self, prompt: PromptFolder, past: Tree, old_folder: str) -> dict[str, Any]:
        """Today's prompt.toml. Where the commit has its own, that says what was sent."""
        config = tomlfile.parse(prompt.tree.text(prompt.config_path) or "", prompt.config_path)
        path = f"{old_folder}/{layout.PROMPT_FILE}"
        if (text := past.text(path)) is None:
            has_template = any(past.is_file(f"{old_folder}/{n}") for n in layout.VERSION_FILES)
            dropped = ("labels", "source") if has_template else ("labels",)
            return {key: value for key, value in config.items() if key not in dropped}
        then = tomlfile.parse(text, path)
        sent = {
            key for (key, *inner), roles in declared(PromptFile) if not inner and Role.SENT in roles
        }
        if then.get("model", "default") not in self.today.settings.models:
            sent.discard("model")
        kept = {key: value for key, value in config.items() if key not in sent}
        return kept | {key: value for key, value in then.items() if key in sent}


def loads(catalog: Catalog, id: str) -> bool:
    with collecting([]):
        prompt = catalog.find(id)
        return bool(prompt and prompt.version(prompt.live))
    return False
