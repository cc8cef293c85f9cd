"""`registry init`: adds a config file, prompts, the commit hook and a CI workflow.

It adds only what the repository lacks, and never changes an existing file.
"""

import os
import posixpath
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from registry import atomic
from registry.authoring import adoption, finding
from registry.authoring.adoption import Adoption
from registry.authoring.finding.search import Candidate, Search
from registry.authoring.hooks import install_hooks
from registry.authoring.starters import starter_prompt, starter_settings
from registry.authoring.workflows import PLACEHOLDER, starter_workflow
from registry.catalog.catalog import Catalog
from registry.catalog.lookup import catalog_of
from registry.editing import create_folder
from registry.errors import InvalidFiles, RegistryError
from registry.formats import Locator
from registry.models.providers import missing_key
from registry.settings import default_settings
from registry.tree.base import within
from registry.tree.folder import FolderTree, OverlayTree
from registry.tree.location import SETTINGS_FILE, Location, locate
from registry.tree.plumbing import tracked_and_new_files
from registry.tree.repository import is_ignored
from registry.wording import counted

_OTHER_ROOT = "prompt-registry"  # used when the project already uses data/ for something else
_EXAMPLE = "example"


@dataclass(frozen=True)
class Survey:
    """What `init` found. Nothing is written yet."""

    location: Location
    settings_text: str | None  # None if the repository already has a config file
    catalog: Catalog  # as it will be once the config file is written
    offers: Sequence[Adoption]
    notes: Sequence[str]


def new_location(config: Path | None) -> Location:
    """Like `locate`, but the config file need not exist yet."""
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
        text = starter_settings(_prompts_root(location), model, base_url)
        catalog = catalog_of(OverlayTree(tree, {location.config: text.encode()}), location)
    offers, refused = [], []
    for offer in adoption.adoptions(catalog, _unregistered(location, catalog, named, notes)):
        if isinstance(offer, Adoption):
            offers.append(offer)
        else:
            refused.append(offer)
    # In a file that the user names, one prompt that cannot be read does not hold up the others.
    if named and refused and not _all_served(location, named, offers):
        raise InvalidFiles(problem for error in refused for problem in error.problems)
    notes += (f"Not registered: {error.problems[0]}" for error in refused)
    return Survey(location, text, catalog, offers, notes)


def _unregistered(
    location: Location, catalog: Catalog, named: Sequence[Path], notes: list[str]
) -> Iterator[Candidate | InvalidFiles]:
    @cache
    def files() -> list[str]:
        every = tracked_and_new_files(location.root) if location.in_git else catalog.tree.walk()
        return [path for path in every if (location.root / path).is_file()]

    search = Search(catalog, bool(named), files)
    if named:
        places = list(dict.fromkeys(_place(location, path) for path in named))
    else:
        places = [Locator(path) for path in files() if search.is_application(path)]
    roots = [root for root in catalog.settings.roots if root != catalog.settings.folder]
    inside = {place for place in places if any(within(place.path, root) for root in roots)}
    notes += (
        f"{place} is already in the registry." for place in places if named and place in inside
    )
    taken = adoption.registered(catalog)
    for found in finding.candidates(search, [place for place in places if place not in inside]):
        known = [] if isinstance(found, InvalidFiles) else [*taken & {*found.places.values()}]
        if not known:
            yield found
        elif named:
            notes.append(f"{min(known)} is already in the registry.")


def _all_served(location: Location, named: Sequence[Path], offers: list[Adoption]) -> bool:
    sources = [Locator.parse(source) for offer in offers for source in offer.sources]
    places = (_place(location, path) for path in named)
    return all(not place.key and any(s.path == place.path for s in sources) for place in places)


def initialise(
    found: Survey, chosen: Sequence[Adoption], hook: bool, workflow: bool
) -> Iterator[str]:
    """Write the files, and yield what to tell the user."""
    location, settings = found.location, found.catalog.settings
    yield from found.notes
    if found.settings_text is not None:
        yield _add(location, location.config, found.settings_text)
    for offer in chosen:
        create_folder(location.root / offer.folder, offer.files)
        cases = "one starter attack" if len(offer.files) > 1 else "no cases yet"
        cases = f"{counted(offer.own_cases, 'case')} of its own" if offer.own_cases else cases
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
    for offer in [offer for offer in chosen if not offer.own_cases][:1]:
        writer = "" if "writer" in settings.models else " --writer default"
        command = f"registry generate {shlex.quote(offer.id)}{writer}"
        yield f"To have a model draft cases that test the prompt's lines: {command}"
    yield from _next_steps(found, bool(chosen))


def _add_workflow(location: Location) -> Iterator[str]:
    for path, content in starter_workflow(location.root, location.config).items():
        is_new = not os.path.lexists(location.root / path)
        yield _add(location, path, content)
        if is_new and PLACEHOLDER in content:
            yield f"  In it, replace {PLACEHOLDER} with the repository that registry came from."
        if is_new and path.startswith(".gitlab/"):
            yield f"  Add it to .gitlab-ci.yml with: include: [{{ local: {path} }}]"
            yield "  It joins your pipeline. If that has no other job, change its stage to test."


def _next_steps(found: Survey, registered: bool) -> Iterator[str]:
    if found.offers and not registered:
        yield "To register them all: registry init --yes. To register some: registry init FILE#NAME"
        if not found.catalog.ids:
            return
    model = found.catalog.settings.models.get("default")
    if model and (absent := missing_key(model)):
        yield f"{absent} Or choose another in {found.location.config}."
    yield "Next: commit these files, edit a prompt, and run: registry diff"


def _prompts_root(location: Location) -> str:
    """Choose the prompts folder: data/, unless git ignores it or it holds other files.

    Other files there would be scanned as if they were prompts.
    """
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


def _place(location: Location, written: Path) -> Locator:
    path, key = Locator(str(written)) if written.is_file() else Locator.parse(str(written))
    return Locator(_repository_path(location, Path(path)), key)


def _repository_path(location: Location, path: Path) -> str:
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
