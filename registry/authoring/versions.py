"""`registry new` and `registry promote`: add a prompt or a version, and move a label."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

import tomlkit

from registry.authoring.starters import metadata, starter_prompt
from registry.catalog.catalog import Catalog
from registry.catalog.chains import find_chain
from registry.catalog.prompts import LIVE_LABEL, PromptFolder
from registry.catalog.validation import case_problems
from registry.editing import create_folder, edited_toml
from registry.errors import NotFound, RegistryError, collecting, suggest
from registry.formats.layout import VERSION_FILES, folder_of
from registry.tree.location import Location

_NAME = r"[^\W_](?:[\w.-]{0,98}\w)?"
_RESERVED = ("prompts", "packs", "dimensions")
_METADATA = "metadata.toml"


def promote(location: Location, id: str, selector: str | None, label: str) -> list[str]:
    """Point a label at a version or at another label's version. Return the lines to print."""
    if selector is None:
        id, at, selector = id.rpartition("@")
        if not at:
            raise RegistryError(f"Name the version too: registry promote {selector} VERSION")
    prompt = Catalog.of_work_tree(location).prompt(id)
    name = _promotable(prompt, selector)
    if not re.fullmatch(r"[^\W\d][\w.-]*", label) or label in ("live", *prompt.version_names):
        raise RegistryError(
            f"'{label}' cannot be a label. Start with a letter, go on with letters, digits, "
            "'.', '-' or '_', and use neither 'live' nor a version's name."
        )
    before = prompt.config.labels.get(label)
    if before == name:
        return [f"{id}: {label} is already {name}."]
    if before is None and label == LIVE_LABEL:
        with collecting([]):
            before = prompt.live
    set_label(location, prompt, label, name)
    moved = f"{before} → {name}" if before not in (None, name) else f"is {name}"
    lines = [f"{id}: {label} {moved}. Commit {prompt.config_path} to apply it."]
    with collecting([]):  # a broken case must not prevent a rollback
        if case_errors := case_problems(prompt, name):
            lines.append(f"Its cases do not fit {name}, so validate will fail: {case_errors[0]}")
    return lines


def set_label(location: Location, prompt: PromptFolder, label: str, name: str) -> None:
    with edited_toml(location.root, prompt.config_path) as document:
        document.setdefault("labels", tomlkit.inline_table())[label] = name


def _promotable(prompt: PromptFolder, selector: str) -> str:
    """Resolve the version to promote. Labels are not validated, so a broken one can be moved."""
    names = [*filter(None, prompt.version_names)]
    if not names:
        raise RegistryError(
            f"{prompt.id} has no versions/, so what is committed is live. "
            "To roll it back, revert the commit."
        )
    labels = prompt.config.labels
    if selector in ("live", LIVE_LABEL):
        selector = prompt.live or ""
    written = labels.get(selector, selector)
    alike = (name for name in names if written and name.lstrip("0") == written.lstrip("0"))
    name = written if written in names else next(alike, None)
    if name is None:
        offer = suggest(written, [*names, *labels])
        raise NotFound(f"{prompt.id} has no version or label '{written}'. {offer}")
    if prompt.is_vulnerable(name):
        raise RegistryError(
            f"{prompt.id}@{name} is intentionally vulnerable: it cannot have a label."
        )
    prompt.version(name)  # raises if the version is invalid, so it cannot go live
    return name


def create(location: Location, name: str, description: str) -> list[str]:
    """Create a prompt, or copy a version if `name` exists. Return the lines to print."""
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
    if find_chain(catalog, id):
        raise RegistryError(f"{id} is a chain. To add a prompt to it: registry new {id}/NAME")
    # On macOS and Windows the two would be one folder.
    if twin := next((other for other in catalog.ids if other.casefold() == id.casefold()), None):
        raise RegistryError(f"'{id}' differs from the prompt '{twin}' only in letter case.")
    roots = catalog.settings.roots
    holders = (r for r in roots if use_case and catalog.tree.is_folder(posixpath.join(r, use_case)))
    folder = folder_of(next(holders, roots[0]), posixpath.join(use_case, name))
    catalog.tree.real_path(folder)  # refuses a link that leads out of the repository
    create_folder(location.root / folder, starter_prompt(description))
    lines = [f"Created {id}@01 in {folder}/, with two starter cases."]
    for near in get_close_matches(id, catalog.ids, n=1, cutoff=0.9):
        lines.append(f"If you meant the next version of {near}, delete that folder.")
    return lines


def _next_version(
    location: Location, prompt: PromptFolder, origin: str | None, description: str
) -> list[str]:
    linked = any(prompt.tree.entries(prompt.folder).get(name) == "link" for name in VERSION_FILES)
    if prompt.config.source or linked:
        raise RegistryError(
            f"{prompt.id} keeps its text in the application's own files, and git is its history. "
            "Edit those files; then run: registry diff"
        )
    lines = []
    before = prompt.metadata(origin)
    files: dict[str, str | bytes] = {**_files(prompt, origin)}
    live = prompt.live or "01"
    # Without this label the highest version is live, so the new draft would go live at once.
    needs_label = LIVE_LABEL not in prompt.labels and not prompt.is_vulnerable(prompt.live)
    if origin is None:
        _start_versions(location, prompt, files)
        lines.append(f"Moved the templates of {prompt.id} to versions/01/.")
    if needs_label:
        set_label(location, prompt, LIVE_LABEL, live)
        lines.append(f"Labelled {live} {LIVE_LABEL}, so that it stays live.")
    name = _next_version_name(each or "01" for each in prompt.version_names)
    files[_METADATA] = metadata(
        description or f"A copy of {origin or live}",
        risk_profile=before.risk_profile,
        judge_category=before.judge_category,
    )
    create_folder(location.root / prompt.version_folder(name), files)
    return [
        *lines,
        f"Created {prompt.id}@{name} in {prompt.version_folder(name)}/, from {origin or live}.",
        f"Edit it, then: registry diff {prompt.id}@{live} {prompt.id}@{name}",
    ]


def _files(prompt: PromptFolder, name: str | None) -> dict[str, bytes]:
    folder, tree = prompt.version_folder(name), prompt.tree
    prompt.version(name)  # raises if the version is invalid, so it is not copied
    names = [path[len(folder) + 1 :] for path in tree.walk(folder)] if name else VERSION_FILES
    contents = ((file, tree.read(f"{folder}/{file}")) for file in names)
    return {file: content for file, content in contents if content is not None}


def _start_versions(
    location: Location, prompt: PromptFolder, files: Mapping[str, str | bytes]
) -> None:
    """Move the templates to versions/01. The originals are deleted only after the copy succeeds."""
    create_folder(location.root / prompt.version_folder("01"), files)
    for name in files:
        (location.root / prompt.folder / name).unlink()


def _next_version_name(names: Iterable[str]) -> str:
    """Return the next version name: 10 after 09, v3 after v2, and 1.5 after 1.4."""
    listed = list(names)
    numbered = (re.fullmatch(r"(.*?)([0-9]+)", name) for name in reversed(listed))
    match = next(filter(None, numbered), None)
    if match is None:
        return "01"
    prefix, digits = match.groups()
    following = (f"{prefix}{int(digits) + n:0{len(digits)}}" for n in range(1, len(listed) + 2))
    return next(name for name in following if name not in listed)
