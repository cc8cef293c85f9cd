"""`registry init`: adds a config file, prompts, the commit hook and a CI workflow.

It adds only what the repository lacks, and never changes an existing file.
"""

import json
import os
import posixpath
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

from registry import atomic, installation
from registry.authoring import adoption, finding
from registry.authoring.adoption import Adoption
from registry.authoring.finding.search import Candidate, Search
from registry.authoring.starters import starter_prompt, starter_settings
from registry.catalog.catalog import Catalog
from registry.catalog.lookup import catalog_of
from registry.editing import create_folder
from registry.errors import InvalidFiles, RegistryError
from registry.formats import Locator
from registry.models.providers import LOCAL, key_variables, missing_key, provider_of
from registry.settings import ModelSettings, default_settings, load_settings
from registry.tree.base import within
from registry.tree.folder import FolderTree, OverlayTree
from registry.tree.location import SETTINGS_FILE, Location, locate
from registry.tree.plumbing import git, tracked_and_new_files
from registry.tree.repository import Repository, is_ignored
from registry.wording import counted

# This is not a valid account name, so a workflow that still has it cannot run a stranger's code.
PLACEHOLDER = "__OWNER__/__REPOSITORY__@__COMMIT__"
_REPLACE_IT = "Replace the placeholder with the repository that you installed registry from."
_SOURCE = re.compile(
    r"git\+(?:https|ssh)://(?:[^/@]+@)?(?P<host>[\w.-]+(?::\d+)?)/"
    r"(?P<repo>[\w./-]+?)(?:\.git)?/?@(?P<commit>[0-9a-f]{40,64})"
)
_SHIM = Path(__file__).with_name("shims") / "pre-commit"
_HOOK_COMMAND = "registry scan --staged && registry validate --staged"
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


def starter_workflow(root: Path, config: str) -> dict[str, str]:
    """Return the CI workflow as {path: content}. `config` is relative to the repository `root`."""
    stem = config.removesuffix(SETTINGS_FILE).removesuffix(".toml")
    name = "-".join(["registry", *re.findall(r"\w+", stem, re.ASCII)])
    models = _models(root, config)
    extras = "ci,local" if any(provider_of(model) == LOCAL for model in models) else "ci"
    if _uses_gitlab(root):
        return {f".gitlab/{name}.gitlab-ci.yml": _gitlab(name, config, extras)}
    own = next((f for f in (".forgejo", ".gitea") if (root / f / "workflows").is_dir()), None)
    step = _step(config, extras, models, full_url=own is not None)
    workflow = _template("github.yml").replace("__NAME__", name)
    workflow = workflow.replace("__BRANCH__", json.dumps(_default_branch(root))) + step
    return {f"{own or '.github'}/workflows/{name}.yml": workflow}


def _default_branch(root: Path) -> str:
    with suppress(RegistryError):
        return Repository(root).default_branch().removeprefix("origin/")
    return "main"


def _step(config: str, extras: str, models: list[ModelSettings], *, full_url: bool) -> str:
    source = _SOURCE.fullmatch(installation.source() or "")
    if source and full_url:
        lines = [f"- uses: https://{source['host']}/{source['repo']}@{source['commit']}"]
    elif source and source["host"] == "github.com":
        lines = [f"- uses: {source['repo']}@{source['commit']}"]
    else:
        lines = [f"# {_REPLACE_IT}", f"- uses: {PLACEHOLDER}"]
    inputs = {"config": config} if config != SETTINGS_FILE else {}
    inputs |= {"warm-cache": "true"}
    inputs |= {"extras": extras} if extras != "ci" else {}
    lines += ["  with:", *(f"    {key}: {_quoted(value)}" for key, value in inputs.items())]
    keys = [name for model in models for name in key_variables(model)[:1]]
    if keys := sorted(set(keys if models else ["OPENAI_API_KEY"])):
        lines += ["  env:", *(f"    {key}: ${{{{ secrets.{key} }}}}" for key in keys)]
    return "".join(f"      {line}\n" for line in lines)


def _gitlab(name: str, config: str, extras: str) -> str:
    # Rebuild the URL from its parts, because the one that pip recorded may include a user name.
    source = _SOURCE.fullmatch(installation.source() or "")
    place = f"{source['host']}/{source['repo']}@{source['commit']}" if source else None
    url = f"git+https://{place or f'__HOST__/{PLACEHOLDER}'}"
    requirement = json.dumps(f"{installation.DISTRIBUTION}[{extras}] @ {url}")
    return (
        _template("gitlab.yml")
        .replace("__NAME__", name)
        .replace("__REQUIREMENT__", requirement if source else f"{requirement}  # {_REPLACE_IT}")
        .replace("__CONFIG__", json.dumps(config.replace("$", "$$"), ensure_ascii=False))
    )


def _models(root: Path, config: str) -> list[ModelSettings]:
    try:
        return list(load_settings(FolderTree(root), config).models.values())
    except RegistryError:  # `validate` reports it, and the workflow is still worth having
        return []


def _uses_gitlab(root: Path) -> bool:
    if (root / ".gitlab-ci.yml").exists():
        return not (root / ".github" / "workflows").is_dir()
    try:
        origin = git(root, "remote", "get-url", "origin").decode(errors="replace").strip()
    except RegistryError:
        return False
    return "gitlab" in urlsplit(origin if "://" in origin else f"//{origin}").netloc.split(":")[0]


def _quoted(value: str) -> str:
    return json.dumps(value.replace("${{", "${{ '${{' }}"), ensure_ascii=False)


def _template(name: str) -> str:
    return (resources.files("registry.authoring") / "ci" / name).read_text(encoding="utf-8")


def install_hooks(root: Path, config: str = SETTINGS_FILE) -> list[str]:
    """Install the pre-commit hook unless one exists, and return the lines to print.

    `config` is the config file's path from the repository root.
    """
    if not (root / ".git").exists():
        return ["This is not a git repository, so no commit hook was installed."]
    # Asking git handles core.hooksPath, and linked work trees, which use the main tree's hooks.
    folder = root / _git_output(root, "rev-parse", "--git-path", "hooks")
    hook = folder / "pre-commit"
    shown = Path(os.path.relpath(hook, root)).as_posix()
    shim = _SHIM.read_text(encoding="utf-8")
    if folder.exists() and not folder.is_dir():
        return ["core.hooksPath switches git's hooks off, so no commit hook was installed."]
    if os.path.lexists(hook):
        present = hook.read_text(encoding="utf-8", errors="replace") if hook.is_file() else ""
        if present == shim:
            _store_in_git_config(root, config)
            return [f"The commit hook is already installed: {shown}"]
        if "pre-commit.com" in present:
            return [
                f"Kept {shown}. Add registry-scan and registry-validate to .pre-commit-config.yaml."
            ]
        return [f"Kept the existing hook {shown}. To check commits, add to it: {_HOOK_COMMAND}"]
    if _is_shared(root):
        return [
            f"Other repositories share {folder}, so no hook was put there. Add: {_HOOK_COMMAND}"
        ]
    atomic.write(hook, shim, executable=True)
    _store_in_git_config(root, config)
    return [f"Installed the commit hook: {shown}"]


def _git_output(root: Path, *arguments: str) -> str:
    return os.fsdecode(git(root, *arguments)).removesuffix("\n")


def _is_shared(root: Path) -> bool:
    """Whether core.hooksPath is one folder for all of this user's repositories."""
    setting = _git_output(
        root, "config", "--show-scope", "--type=path", "--default=", "core.hooksPath"
    )
    scope, _, path = setting.partition("\t")
    return scope in ("global", "system") and os.path.isabs(path)


def _store_in_git_config(root: Path, config: str) -> None:
    """Store per-clone values in git config, so that the hook script itself can be committed."""
    git(root, "config", "registry.python", Path(sys.executable).as_posix())
    git(root, "config", "--replace-all", "--fixed-value", "registry.config", config, config)
