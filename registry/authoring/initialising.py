"""`registry init`: adds what a repository lacks, and never changes a file that it has."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from registry import atomic
from registry.authoring import adoption
from registry.authoring.adoption import Adoption
from registry.authoring.editing import create_folder
from registry.authoring.hooks import install_hooks
from registry.authoring.starters import starter_prompt, starter_settings
from registry.authoring.workflows import PLACEHOLDER, starter_workflow
from registry.catalog.catalog import Catalog
from registry.catalog.lookup import catalog_of
from registry.errors import InvalidFiles, RegistryError
from registry.models.credentials import missing_key
from registry.settings import default_settings
from registry.tree.folder import FolderTree
from registry.tree.history import is_ignored
from registry.tree.index import tracked_and_new_files
from registry.tree.location import SETTINGS_FILE, Location, locate
from registry.tree.overlay import OverlayTree

_OTHER_ROOT = "prompt-registry"  # where data/ is the project's own
_EXAMPLE = "example"


@dataclass(frozen=True)
class Survey:
    """What `init` found. Nothing is written yet."""

    location: Location
    settings_text: str | None  # None: the repository has its own
    catalog: Catalog  # as it will be, with those settings
    offers: Sequence[Adoption]
    notes: Sequence[str]


def new_location(config: Path | None) -> Location:
    """As `locate`, but the settings file need not exist yet."""
    if config is None:
        return locate()
    file = (config if config.suffix == ".toml" else config / SETTINGS_FILE).resolve()
    around = locate(file.parent)
    root = around.root if around.in_git else file.parent
    return Location(root, file.relative_to(root).as_posix(), around.in_git)


def survey(
    location: Location, named: Sequence[Path], model: str | None, base_url: str | None
) -> Survey:
    tree, notes, text = FolderTree(location.root), [], None
    if tree.is_file(location.config):
        catalog = catalog_of(tree, location)
        unused = ", so the model in it is unchanged" if model or base_url else ""
        notes.append(f"Kept {location.config}{unused}.")
    elif base_url and not model:
        raise RegistryError("--base-url needs --model, the name that the server knows it by.")
    else:
        text = starter_settings(_root(location), model, base_url)
        catalog = catalog_of(OverlayTree(tree, {location.config: text.encode()}), location)
    if named:
        paths = list(dict.fromkeys(_inside(location, path) for path in named))
    else:
        every = tracked_and_new_files(location.root) if location.in_git else tree.walk()
        likely = (path for path in every if adoption.looks_like_a_prompt(catalog, path))
        paths = [path for path in likely if (location.root / path).is_file()]
    offers, free = [], adoption.unregistered(catalog, paths)
    notes += [f"{path} is already in the registry." for path in paths if named and path not in free]
    for offer in adoption.adoptions(catalog, free):
        if isinstance(offer, Adoption):
            offers.append(offer)
        elif named:
            raise offer
        else:
            notes.append(f"Not registered: {offer.problems[0]}")
    return Survey(location, text, catalog, offers, notes)


def initialise(found: Survey, register: bool, hook: bool, workflow: bool) -> Iterator[str]:
    """Write the files, and yield what to tell the user."""
    location, settings = found.location, found.catalog.settings
    yield from found.notes
    if found.settings_text is not None:
        yield _add(location, location.config, found.settings_text)
    for offer in found.offers if register else ():
        create_folder(location.root / offer.folder, offer.files)
        cases = "two starter cases" if len(offer.files) > 1 else "no cases yet"
        yield f"Registered {' and '.join(offer.sources)} as {offer.id}: {offer.folder}/, {cases}"
    if not (found.offers or found.catalog.ids):
        folder = posixpath.join(settings.roots[0], "prompts", _EXAMPLE)
        create_folder(location.root / folder, starter_prompt("An example to edit or delete"))
        yield f"Wrote {folder}/, an example prompt with two cases"
    if hook:
        yield from install_hooks(location.root, location.config)
    if workflow and location.in_git:
        yield from _add_workflow(location)
    yield ""
    yield from _next_steps(found, register)


def _add_workflow(location: Location) -> Iterator[str]:
    for path, content in starter_workflow(location.root, location.config).items():
        is_new = not os.path.lexists(location.root / path)
        yield _add(location, path, content)
        if is_new and PLACEHOLDER in content:
            yield f"  In it, replace {PLACEHOLDER} with the repository that registry came from."
        if is_new and path.startswith(".gitlab/"):
            yield f"  Add it to .gitlab-ci.yml with: include: [{{ local: {path} }}]"


def _next_steps(found: Survey, registered: bool) -> Iterator[str]:
    if found.offers and not registered:
        yield "To register the files that were found: registry init --yes (or name some of them)"
        if not found.catalog.ids:
            return
    model = found.catalog.settings.models.get("default")
    if model and (absent := missing_key(model)):
        yield f"{absent} Or choose another in {found.location.config}."
    yield "Next: commit these files, edit a prompt, and run: registry diff"


def _root(location: Location) -> str:
    """data/, unless the project keeps other things there, which would be scanned or ignored."""
    settings = default_settings(location.config)
    (usual,), tree = settings.roots, FolderTree(location.root)
    try:
        if Catalog(tree, settings).ids:
            return "data"
        taken = tree.entries(usual) or tree.is_file(usual)
    except InvalidFiles:  # such as a link to a data set on another disk
        return _OTHER_ROOT
    probe = f"{usual}/prompts/{_EXAMPLE}/prompt.toml"
    return (
        _OTHER_ROOT if taken or (location.in_git and is_ignored(location.root, probe)) else "data"
    )


def _inside(location: Location, path: Path) -> str:
    if not path.is_file():
        raise RegistryError(f"{path} is not a file. Name the files that hold prompts.")
    if not path.resolve().is_relative_to(location.root):
        raise RegistryError(f"{path} is outside {location.root}, so git cannot version it.")
    return path.resolve().relative_to(location.root).as_posix()


def _add(location: Location, path: str, content: str) -> str:
    if os.path.lexists(location.root / path):
        return f"Kept {path}."
    atomic.write(location.root / path, content)
    return f"Wrote {path}"
