"""Lays today's config, prompt.toml files and cases over a commit that predates them.

The prompts' text always comes from the old commit, under whatever name it had there.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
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
from registry.tree.base import Tree, join, within
from registry.tree.folder import OverlayTree
from registry.tree.mounts import Mount, MountedTree
from registry.tree.repository import Repository, former_identifiers, former_names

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
        self._former_identifiers = cache(partial(former_identifiers, repository, tip))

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
        if old_folder is None and not found:
            return {}
        mounts |= self._later_suite(prompt, past)
        if old_folder is None:
            mounts[folder] = Mount(now, folder)
            if renamed := self._under_old_identifiers(prompt, past):
                config = self._today(prompt)
                mounts |= self._written(prompt, config | {"source": config["source"] | renamed})
            return mounts
        if old_folder != folder:
            mounts |= {folder: Mount(past, old_folder), old_folder: Mount(now, old_folder)}
        for path in filter(None, (prompt.schema_path, prompt.tools_path)):
            if not MountedTree(past, mounts).is_file(path):
                mounts[path] = Mount(now, path)
        mounts |= self._written(prompt, self._config(prompt, past, old_folder))
        return mounts | self._cases(folder, past, old_folder)

    def _today(self, prompt: PromptFolder) -> dict[str, Any]:
        return tomlfile.parse(prompt.tree.text(prompt.config_path) or "", prompt.config_path)

    def _written(self, prompt: PromptFolder, config: dict[str, Any]) -> dict[str, Mount]:
        path = prompt.config_path
        written = OverlayTree(self.today.tree, {path: tomlkit.dumps(config).encode()})
        return {path: Mount(written, path)}

    def _later_suite(self, prompt: PromptFolder, past: Tree) -> dict[str, Mount]:
        """A promptfoo config that only points at the text may be younger than the text."""
        version = prompt.version(prompt.live)
        texts = {excerpt.path for excerpt in version.excerpts.values()}
        named = {place.path for place in prompt.source_places} - texts
        if all(self._name_in(past, path) for path in named):
            return {}
        paths = {*named, *version.stated.paths, *(row.path for row in version.stated.cases())}
        absent = (path for path in paths - texts if not self._name_in(past, path))
        return {path: Mount(self.today.tree, path) for path in absent}

    def _under_old_identifiers(self, prompt: PromptFolder, past: Tree) -> dict[str, str]:
        """The entries of `source` whose constant or key had another name in this commit."""
        renamed = {}
        for role, written in self._today(prompt).get("source", {}).items():
            if not (isinstance(written, str) and "#" in written):
                continue
            file, _, key = written.rpartition("#")
            path = join(prompt.home, file) or file
            words = set(re.findall(r"\w+", past.text(self._name_in(past, path) or path) or ""))
            pieces = re.split(r"(\w+)", key)
            for position, name in enumerate(pieces):
                if name.isidentifier() and name not in words:
                    former = self._former_identifiers(path, name)
                    pieces[position] = next((old for old in former if old in words), name)
            if "".join(pieces) != key:
                renamed[role] = f"{file}#{''.join(pieces)}"
        return renamed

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
        config, path = self._today(prompt), f"{old_folder}/{layout.PROMPT_FILE}"
        text = past.text(path)
        if text is None and not self._was_registered(past, old_folder):
            has_template = any(past.is_file(f"{old_folder}/{n}") for n in layout.VERSION_FILES)
            dropped = ("labels", "source") if has_template else ("labels",)
            return {key: value for key, value in config.items() if key not in dropped}
        then = tomlfile.parse(text or "", path)
        sent = {
            key for (key, *inner), roles in declared(PromptFile) if not inner and Role.SENT in roles
        }
        if then.get("model", "default") not in self.today.settings.models:
            sent.discard("model")
        kept = {key: value for key, value in config.items() if key not in sent}
        return kept | {key: value for key, value in then.items() if key in sent}

    def _was_registered(self, past: Tree, old_folder: str) -> bool:
        """Then the lack of a prompt.toml meant the defaults."""
        names = {layout.VERSIONS_FOLDER, *layout.TEMPLATE_FILES.values()}
        has_text = not names.isdisjoint(past.entries(old_folder))
        return has_text and past.is_file(self.today.settings.path)


def loads(catalog: Catalog, id: str) -> bool:
    with collecting([]):
        prompt = catalog.find(id)
        return bool(prompt and prompt.version(prompt.live))
    return False
