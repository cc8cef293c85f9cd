"""`registry new`: a prompt, or its next version."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from registry.authoring.editing import create_folder
from registry.authoring.labels import set_label
from registry.authoring.starters import metadata, starter_prompt
from registry.catalog.catalog import Catalog
from registry.catalog.pipelines import find_pipeline
from registry.catalog.prompts import LIVE_LABEL, SYSTEM_FILE, USER_FILE, Prompt
from registry.errors import RegistryError
from registry.tree.location import Location

_NAME = r"[^\W_](?:[\w.-]{0,98}\w)?"
_RESERVED = ("prompts", "packs", "dimensions")
_METADATA = "metadata.toml"
_VERSION_FILES = (SYSTEM_FILE, USER_FILE, "examples.toml", _METADATA)


def create(location: Location, name: str, description: str) -> list[str]:
    """`name` is a new id, or the prompt or version to copy. Returns what to tell the user."""
    catalog = Catalog.of_work_tree(location)
    if "@" not in name and not catalog.find(name):
        return _new_prompt(location, catalog, name, description)
    return _next_version(location, *catalog.select(name), description)


def _new_prompt(location: Location, catalog: Catalog, id: str, description: str) -> list[str]:
    use_case, _, name = id.rpartition("/")
    if not re.fullmatch(f"(?:{_NAME}/)?{_NAME}", id) or use_case in _RESERVED:
        raise RegistryError(
            f"'{id}' cannot be an id. Write NAME or USE-CASE/NAME with letters, digits, '.', '-' "
            f"and '_'. A use case cannot be called {', '.join(_RESERVED)}."
        )
    if find_pipeline(catalog, id):
        raise RegistryError(f"{id} is a chain. To add a prompt to it: registry new {id}/NAME")
    # On macOS and Windows the two would be one folder.
    if twin := next((other for other in catalog.ids if other.casefold() == id.casefold()), None):
        raise RegistryError(f"'{id}' differs from the prompt '{twin}' only in letter case.")
    roots = catalog.settings.roots
    holders = (r for r in roots if use_case and catalog.tree.is_folder(posixpath.join(r, use_case)))
    folder = posixpath.join(next(holders, roots[0]), use_case, "prompts", name)
    catalog.tree.real_path(folder)  # refuses a link that leads out of the repository
    create_folder(location.root / folder, starter_prompt(description))
    told = [f"Created {id}@01 in {folder}/, with two starter cases."]
    for near in get_close_matches(id, catalog.ids, n=1, cutoff=0.9):
        told.append(f"If you meant the next version of {near}, delete that folder.")
    return told


def _next_version(
    location: Location, prompt: Prompt, origin: str | None, description: str
) -> list[str]:
    linked = any(prompt.tree.entries(prompt.folder).get(name) == "link" for name in _VERSION_FILES)
    if prompt.config.source or linked:
        raise RegistryError(
            f"{prompt.id} keeps its text in the application's own files, and git is its history. "
            "Edit those files; then run: registry diff"
        )
    told = []
    before = prompt.metadata(origin)
    files: dict[str, str | bytes] = {**_files(prompt, origin)}
    live = prompt.live or "01"
    # Without the label the highest version is live, and a draft must not go live by existing.
    needs_label = LIVE_LABEL not in prompt.labels and not prompt.is_vulnerable(prompt.live)
    if origin is None:
        _start_versions(location, prompt, files)
        told.append(f"Moved the templates of {prompt.id} to versions/01/.")
    if needs_label:
        set_label(location, prompt, LIVE_LABEL, live)
        told.append(f"Labelled {live} {LIVE_LABEL}, so that it stays live.")
    name = _successor(each or "01" for each in prompt.version_names)
    files[_METADATA] = metadata(
        description or f"A copy of {origin or live}",
        risk_profile=before.risk_profile,
        judge_category=before.judge_category,
    )
    create_folder(location.root / prompt.version_folder(name), files)
    return [
        *told,
        f"Created {prompt.id}@{name} in {prompt.version_folder(name)}/, from {origin or live}.",
        f"Edit it, then: registry diff {prompt.id}@{live} {prompt.id}@{name}",
    ]


def _files(prompt: Prompt, name: str | None) -> dict[str, bytes]:
    folder, tree = prompt.version_folder(name), prompt.tree
    prompt.version(name)  # a copy of something broken helps nobody
    names = [path[len(folder) + 1 :] for path in tree.walk(folder)] if name else _VERSION_FILES
    contents = ((file, tree.read(f"{folder}/{file}")) for file in names)
    return {file: content for file, content in contents if content is not None}


def _start_versions(location: Location, prompt: Prompt, files: Mapping[str, str | bytes]) -> None:
    """The originals go only once their copies are whole."""
    create_folder(location.root / prompt.version_folder("01"), files)
    for name in files:
        (location.root / prompt.folder / name).unlink()


def _successor(names: Iterable[str]) -> str:
    """The last name with its last number raised: 09 gives 10, v2 gives v3 and 1.4 gives 1.5."""
    listed = list(names)
    numbered = (re.fullmatch(r"(.*?)([0-9]+)", name) for name in reversed(listed))
    match = next(filter(None, numbered), None)
    if match is None:
        return "01"
    prefix, digits = match.groups()
    following = (f"{prefix}{int(digits) + n:0{len(digits)}}" for n in range(1, len(listed) + 2))
    return next(name for name in following if name not in listed)
