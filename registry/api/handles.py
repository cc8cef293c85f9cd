"""The `Registry` class, how it finds its files, and the prompts and chains that it returns."""

import copy
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from registry.api.results import CaseResult, InvalidOutput, Result
from registry.catalog import prompts
from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder, chain_ids, find_chain, inputs_of
from registry.catalog.lookup import catalog_of, require_git
from registry.checks.expectation import Expectation
from registry.errors import InvalidFiles, NotFound, RegistryError, suggest
from registry.settings import default_settings
from registry.tree.commit import CommitTree
from registry.tree.folder import FolderTree
from registry.tree.location import SETTINGS_FILE, Location, locate
from registry.tree.plumbing import ObjectReader

if TYPE_CHECKING:
    from registry.engine.run import Run


class _UnsharedReader(ObjectReader):
    """Starts a git process for each object, because threads and forks cannot share one pipe."""

    def read(self, object_id: str, path: str) -> bytes:
        return ObjectReader(self._root).read(object_id, path)


def find(path: Path) -> Location:
    if not path.exists():
        raise NotFound(f"There is no {path}. Name the folder that holds registry.toml or data/.")
    if path.is_file():
        return locate(config=path)
    path, enclosing = path.resolve(), locate(path)
    # Prompts that ship without a registry.toml, as in a wheel, may be installed inside an unrelated
    # project.
    (usual_root,) = (settings := default_settings(SETTINGS_FILE)).roots
    own = (enclosing.root / enclosing.config).parent
    settled = enclosing.in_git or (enclosing.root / enclosing.config).is_file()
    for home in (path, *(f.parent for f in (path, *path.parents) if f.name == usual_root)):
        if home == own or (settled and not home.is_relative_to(own)):
            continue
        if Catalog(FolderTree(home), settings).ids and not _is_root(enclosing, home / usual_root):
            if not home.is_relative_to(enclosing.root):
                return Location(home, SETTINGS_FILE, in_git=False)
            config = (home / SETTINGS_FILE).relative_to(enclosing.root).as_posix()
            return enclosing._replace(config=config)
    return enclosing


def _is_root(location: Location, folder: Path) -> bool:
    """Whether the enclosing project lists the folder in `roots`, so that its config applies."""
    with suppress(InvalidFiles):
        roots = Catalog.of_work_tree(location).settings.roots
        return any(folder == location.root / root for root in roots)
    return False


def catalog_and_commit(location: Location, ref: str | None) -> tuple[Catalog, str | None]:
    if ref is None:
        return Catalog.of_work_tree(location), None
    from registry.tree.repository import Repository

    require_git(location, f"The ref '{ref}'")
    commit = Repository(location.root).commit(ref)
    return catalog_of(CommitTree(_UnsharedReader(location.root), commit), location), commit


class Registry:
    """The prompts of one folder or commit. It can be shared between threads."""

    commit: str | None  # what `ref` pointed to when the registry was opened

    def __init__(self, location: Location, ref: str | None, model: str | None, allow_code: bool):
        """Internal: use `Registry.open`."""
        self._location, self._model, self._allow_code = location, model, allow_code
        self._catalog, self.commit = catalog_and_commit(location, ref)
        self._lock = threading.Lock()
        if allow_code:
            from registry.engine.building import allow_building

            allow_building([self._catalog], location, self._catalog.settings)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] = ".",
        ref: str | None = None,
        *,
        model: str | None = None,
        allow_code: bool = False,
    ) -> Self:
        """Open the registry at or above `path`, from the files on disk or from a git `ref`.

        `ref` is a branch, tag or commit. `model` and `allow_code` work like the command line's
        `--model` and `--allow-code`.
        """
        return cls(find(Path(path)), ref, model, allow_code)

    def ids(self) -> list[str]:
        """Every prompt's id."""
        with self._lock:
            return list(self._catalog.ids)

    def get(self, id: str, label: str | None = None, *, version: str | None = None) -> "Prompt":
        """Return the live version, or the one named by `label`, `version` or an id like "ID@02"."""
        with self._lock:
            if "@" in id and not self._catalog.find(id):
                if label or version:
                    raise RegistryError(f"'{id}' already names a version. Give only one.")
                id, _, version = id.rpartition("@")
            elif label and version:
                raise RegistryError("Give a label or a version, not both.")
            prompt = self._catalog.prompt(id)
            return Prompt(self, prompt, _resolve_version(prompt, label, version))

    def chain(self, id: str) -> "Chain":
        """Return the chain of the use case with this name."""
        with self._lock:
            if pipeline := find_chain(self._catalog, id):
                return Chain(self, pipeline)
            raise NotFound(f"There is no chain '{id}'. {suggest(id, chain_ids(self._catalog))}")

    def _new_run(self, command: str, *, cache: bool) -> "Run":
        from registry.engine.run import Options, Run

        options = Options(
            command, model=self._model, allow_code=self._allow_code, no_cache=not cache
        )
        return Run.of(self._location, options, self._catalog)

    def __repr__(self) -> str:
        home = (self._location.root / self._location.config).parent
        return f"<Registry {home}{f' at {self.commit[:12]}' if self.commit else ''}>"


def _resolve_version(
    prompt: prompts.PromptFolder, label: str | None, version: str | None
) -> str | None:
    """Resolve the version to return.

    An intentionally vulnerable one must be asked for by number.
    """
    known = [*prompt.labels, prompts.LIVE_LABEL]
    if label is not None and label not in known:
        fix = (
            f"Write version='{label}'." if label in prompt.version_names else suggest(label, known)
        )
        raise NotFound(f"{prompt.id} has no label '{label}'. {fix}")
    selector = label if version is None else str(version)
    name = prompt.resolve(selector)
    if prompt.is_vulnerable(name) and selector in (None, "live", *known):
        raise RegistryError(
            f"{prompt.id} has no live version: all of it is intentionally vulnerable. "
            + (f"To study it, ask for version='{name}'." if name else "Add a sound version.")
        )
    return name


class _Runnable:
    id: str
    version: str | None = None
    content_hash: str  # covers everything in the repository that affects the answers
    inputs: frozenset[str]

    def __init__(self, registry: Registry, subject: prompts.PromptFolder | ChainFolder) -> None:
        self.id = subject.id
        self._registry, self._subject = registry, subject
        self._history: tuple[Mapping[str, Any], ...] = ()

    def with_history(self, messages: Iterable[Mapping[str, Any]]) -> Self:
        """Return a copy that sends these earlier turns before the user's message."""
        other = copy.copy(self)
        other._history = tuple(map(dict, messages))
        return other

    def run(self, values: Mapping[str, Any] | None = None, /, **inputs: Any) -> Result:
        """Call the model, validating and retrying as `diff` does. No cache is read or written."""
        from registry.api.running import wait_for

        return wait_for(self.arun(values, **inputs))

    async def arun(self, values: Mapping[str, Any] | None = None, /, **inputs: Any) -> Result:
        """The async version of `run`."""
        from registry.api.running import answer_case

        given = {**(values or {}), **inputs}
        case = Case("input", "normal", given, Expectation(), history=self._history)
        run = self._registry._new_run("run", cache=False)
        outcome = await answer_case(run, self._subject, self.version, case)
        if outcome.fault:
            raise InvalidOutput(f"{self._name}: {outcome.fault}", outcome.result)
        return outcome.result

    def test(self, *cases: str, repeat: int = 1) -> list[CaseResult]:
        """Run the named cases, or all of them, like `registry test` and with the same cache."""
        from registry.api.running import case_results, run_cases

        if repeat < 1:
            raise ValueError("repeat must be at least 1")
        run = self._registry._new_run("test", cache=True)
        return case_results(run_cases(run, self._name, cases, repeat))

    @property
    def _name(self) -> str:
        return f"{self.id}@{self.version}" if self.version else self.id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name} {self.content_hash}>"


class Prompt(_Runnable):
    """One version of a prompt, from `Registry.get`. `version` is None if it has no versions/."""

    params: dict[str, Any]  # from prompt.toml, for callers who use their own model client
    tools: list[dict[str, Any]]

    def __init__(
        self, registry: Registry, prompt: prompts.PromptFolder, version: str | None
    ) -> None:
        super().__init__(registry, prompt)
        self._version = prompt.version(version)
        self.version, self.content_hash = version, prompt.content_hash(version)
        self.inputs = inputs_of(self._version)
        self.params, self.tools = copy.deepcopy((prompt.params, prompt.tools))

    def render(
        self, values: Mapping[str, Any] | None = None, /, **inputs: Any
    ) -> list[dict[str, Any]]:
        """The chat messages, exactly as `diff` sends them."""
        return self._version.render({**(values or {}), **inputs}, self._history)


class Chain(_Runnable):
    """A chain of prompts, as defined in a use case's pipeline.toml.

    Get one from `Registry.chain`.
    """

    steps: tuple[str, ...]

    def __init__(self, registry: Registry, pipeline: ChainFolder) -> None:
        super().__init__(registry, pipeline)
        self.content_hash, self.inputs = pipeline.content_hash, pipeline.inputs
        self.steps = tuple(step.name for step in pipeline.steps)
