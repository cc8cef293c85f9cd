"""The folder layout: where prompts are under a root, and which file gives each message."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from registry.errors import InvalidFiles
from registry.formats import Locator
from registry.formats.conversations import format_of
from registry.tree.base import Tree, within

PROMPTS_FOLDER, VERSIONS_FOLDER = "prompts", "versions"
PROMPT_FILE, EXAMPLES_FILE, METADATA_FILE = "prompt.toml", "examples.toml", "metadata.toml"
TEMPLATE_FILES = {"system": "system-prompt.jinja", "user": "user-prompt.jinja"}  # by role
SYSTEM_FILE, USER_FILE = TEMPLATE_FILES.values()
VERSION_FILES = (SYSTEM_FILE, USER_FILE, EXAMPLES_FILE, METADATA_FILE)


def ids_under(tree: Tree, root: str, skip_bad_links: bool = False) -> Iterator[str]:
    """A prompt is ROOT/prompts/NAME, or ROOT/USE_CASE/prompts/NAME with the id USE_CASE/NAME."""
    for use_case in ("", *_folders(tree, root, skip_bad_links)):
        if use_case != PROMPTS_FOLDER:
            for name in _folders(
                tree, posixpath.join(root, use_case, PROMPTS_FOLDER), skip_bad_links
            ):
                yield posixpath.join(use_case, name)


def is_valid_id(id: str) -> bool:
    use_case, _, name = id.rpartition("/")
    return bool(name) and not (_is_hidden(name) or "/" in use_case or id.startswith("/"))


def folder_of(root: str, id: str) -> str:
    use_case, _, name = id.rpartition("/")
    return posixpath.join(root, use_case, PROMPTS_FOLDER, name)


def below_root(path: str, roots: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Each root that holds a path, with the path's names below it."""
    for root in roots:
        if within(path, root):
            yield root, path[len(root) :].lstrip("/").split("/")


def owner_of(path: str, roots: Iterable[str]) -> tuple[str, str] | None:
    """The root and id of the prompt whose folder would hold a path."""
    for root, names in below_root(path, roots):
        match names:
            case ["prompts", name, *_]:
                return root, name
            case [use_case, "prompts", name, *_]:
                return root, f"{use_case}/{name}"
    return None


def source_locators(source: Mapping[str, object]) -> dict[str, Locator]:
    """What the `source` table of prompt.toml names, by role. Paths start at registry.toml."""
    return {
        role: Locator.parse(written.replace("\\", "/"))
        for role in TEMPLATE_FILES
        if isinstance(written := source.get(role), str)
    }


def source_file(source: Mapping[str, object]) -> Locator | None:
    """What `source.file` names: a whole conversation. Its path starts at registry.toml."""
    if not isinstance(written := source.get("file"), str):
        return None
    path, _, key = written.replace("\\", "/").rpartition("#")
    return Locator(path, key) if format_of(path, key) else Locator(written.replace("\\", "/"))


def _folders(tree: Tree, parent: str, skip_bad_links: bool) -> list[str]:
    names = []
    skipped = [InvalidFiles] if skip_bad_links else []
    with suppress(*skipped):
        for name, kind in tree.entries(parent).items():
            with suppress(*skipped):
                if _is_hidden(name) or kind == "file":
                    continue
                if kind == "folder" or tree.is_folder(posixpath.join(parent, name)):
                    names.append(name)
    return names


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__"))
