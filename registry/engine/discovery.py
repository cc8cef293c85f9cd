"""Whether a comparison saw the prompts at all. "No prompt changed" is only true if it did."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from registry.catalog.catalog import Catalog
from registry.catalog.lookup import catalog_of
from registry.engine.run import History, Run
from registry.engine.tracing import ancestors
from registry.errors import InvalidFiles, RegistryError, suggest
from registry.formats import layout
from registry.settings import Settings, default_settings, load_settings
from registry.tree.base import Tree, within
from registry.tree.location import SETTINGS_FILE
from registry.tree.repository import Repository
from registry.wording import listed

_PROMPT_FILES = (layout.PROMPT_FILE, *layout.TEMPLATE_FILES.values())


def config_on_base(base: Tree, head: Tree, own: Settings, changed: Sequence[str]) -> str:
    """Where the config was before the change, which may move it or rename its folder."""
    if not own.exists or base.is_file(own.path):
        return own.path
    names = {posixpath.basename(own.path), SETTINGS_FILE}
    paths = set(changed)

    def likeness(config: str) -> int:
        folder = posixpath.dirname(config)
        inside = (p for p in changed if within(p, folder) and p != config and not _has(head, p))
        moved = (posixpath.join(own.folder, posixpath.relpath(p, folder or ".")) for p in inside)
        same_roots = 0
        with suppress(InvalidFiles):
            same_roots = len({*load_settings(base, config).roots} & {*own.roots})
        return same_roots + sum(path in paths and _has(head, path) for path in moved)

    configs = (path for path in changed if posixpath.basename(path) in names)
    gone = [(likeness(path), path) for path in configs if _has(base, path) and not _has(head, path)]
    score, path = max(gone, default=(0, ""))
    return path if score else own.path


def refuse_sparse(repository: Repository, folders: Sequence[str]) -> None:
    """Files that a sparse checkout leaves out would look deleted, or never be seen."""
    if hidden := repository.left_out_of_work_tree(folders):
        raise RegistryError(
            f"This sparse checkout leaves out {listed(hidden)}, so the work tree cannot be tested. "
            "Compare commits instead (registry diff BASE..HEAD), or run: "
            f"git sparse-checkout add {posixpath.dirname(hidden[0])}"
        )


def _has(tree: Tree, path: str) -> bool:
    with suppress(InvalidFiles):  # a bad link
        return tree.is_file(path)
    return True


class BlindSpots:
    """Places where the change may have touched a prompt that the run did not see."""

    def __init__(self, run: Run, base: Catalog, history: History, own: Settings) -> None:
        """`own` is head's config as it is written."""
        self._run, self._base, self._head = run, base, run.head
        self._history, self._own = history, own

    def __iter__(self) -> Iterator[str]:
        """The cause and fix of each."""
        found = [*self._roots(), *self._submodules(), *self._other_configs(), *self._misplaced()]
        return iter(found or self._none_seen() or self._registered_later())

    @cached_property
    def _submodule_paths(self) -> list[str]:
        history = self._history
        commits = {history.base, history.head or history.repository.commit("HEAD")}
        return sorted({path for c in commits for path in history.repository.submodules(c)})

    def _roots(self) -> Iterator[str]:
        own, head = self._own, self._head.tree
        if own.roots == default_settings(own.path).roots:
            return
        for root in own.roots:
            if head.is_folder(root) or self._base.tree.is_folder(root):
                continue
            if holder := next((s for s in self._submodule_paths if within(root, s)), None):
                yield _in_submodule(holder)
            else:
                parent, name = posixpath.split(root)
                folders = [n for n, kind in head.entries(parent).items() if kind != "file"]
                fix = suggest(name, folders) if folders else "Correct it."
                yield f"roots in {own.path} names {root}/, which does not exist. {fix}"

    def _submodules(self) -> Iterator[str]:
        roots, trees = self._head.settings.roots, (self._base.tree, self._head.tree)
        for path in self._history.changed_paths:
            near = any(within(path, root) or within(root, path) for root in roots)
            if near and not any(_has(t, path) for t in trees) and path in self._submodule_paths:
                yield _in_submodule(path)

    def _other_configs(self) -> Iterator[str]:
        """In a monorepo, a run at the top does not cover a service with its own config."""
        if self._run.location.named:
            return
        paths = [p for p in self._history.changed_paths if not self._head.id_of(p)]
        for folder in sorted(ancestors(paths)):
            config = posixpath.join(folder, SETTINGS_FILE)
            if folder != self._own.folder and within(folder, self._own.folder):
                with suppress(InvalidFiles):
                    other = load_settings(self._head.tree, config)
                    if other.exists and any(layout.owner_of(p, other.roots) for p in paths):
                        yield (
                            f"the change touches prompts that {config} configures. "
                            f"Test them with --config {config}"
                        )

    def _misplaced(self) -> Iterator[str]:
        """A prompt's files where none is looked for: in a root, or anywhere if a prompt is gone."""
        base, head = self._base, self._head
        sent = {path for change in self._run.changes for path in change.head.sent_paths}
        paths = [p for p in self._history.changed_paths if posixpath.basename(p) in _PROMPT_FILES]
        strays = [p for p in paths if not head.id_of(p) and p not in sent and _has(head.tree, p)]
        paired = {change.base.id for change in self._run.changes if change.base}
        owners = {id for path in paths if strays and (id := base.id_of(path))} - paired
        is_gone = any(base.find(id) and not head.find(id) for id in owners)
        places = " or ".join(posixpath.join(root, "prompts", "NAME") for root in self._own.roots)
        for path in strays:
            below = [names for _, names in layout.below_root(path, head.settings.roots)]
            set_aside = any(name.startswith((".", "__")) for names in below for name in names)
            if is_gone or (below and not set_aside and self._own.roots != ("",)):
                yield (
                    f"{path} is not tested, because no prompt is read from there. Move it to "
                    f"{places}/, or add its root to roots in {self._own.path}"
                )
                return

    @property
    def _using(self) -> str:
        repository = self._history.repository
        is_committed = repository.tree(repository.commit("HEAD")).is_file(self._own.path)
        return f"{'Take' if is_committed else 'Commit it, and take'} it from today: --using HEAD"

    def _registered_later(self) -> list[str]:
        """Old commits may edit a prompt that was registered, or given its cases, after them."""
        run, history = self._run, self._history
        tip = history.repository.commit("HEAD")
        if history.head in (None, tip) or "replay" not in run.options.stages:
            return []
        tested = {path for change in run.changes if change.cases for path in change.head.sent_paths}
        changed, edited = set(history.changed_paths) - tested, []
        with suppress(InvalidFiles):
            today = catalog_of(history.repository.tree(tip), run.location)
            for id in run.options.prompts or today.ids:
                prompt, then = today.find(id), self._head.find(id)
                if prompt is None or (then and (self._own.exists or then.cases)):
                    continue
                if then is None and self._base.find(id):  # the change removes it
                    continue
                if prompt.cases and not changed.isdisjoint(prompt.version(prompt.live).depends_on):
                    edited.append(id)
        text = f"these commits edit {listed(edited)} before registry was set up to test that"
        return [f"{text}. Take the cases from today: --using HEAD"] if edited else []

    def _none_seen(self) -> list[str]:
        run, own, history = self._run, self._own, self._history
        elsewhere = own.audits or run.policy.audits or run.policy.scan.include
        if run.changes or elsewhere or "replay" not in run.options.stages:
            return []
        on_base, on_head = self._base.has_prompts, self._head.has_prompts
        if on_base and (on_head or run.noted.excuses):  # the report shows a removal
            return []
        roots = " or ".join(f"{root or '.'}/" for root in own.roots)
        lead = f"no prompt was found under {roots} on {'base' if on_head else 'either side'}"
        if holder := next(
            (s for s in self._submodule_paths for r in own.roots if within(r, s)), ""
        ):
            return [_in_submodule(holder)]
        configs = history.repository.files_named(history.head, SETTINGS_FILE, "")
        if others := [config for config in configs if config != own.path]:
            return [f"{lead}. Name the config that has them: --config {listed(others)}"]
        if not own.exists and history.head and (run.location.root / own.path).is_file():
            return [f"{lead}: these commits predate {own.path}. {self._using}"]
        if on_head:
            return [f"{lead}, and git shows no new one. Check that they are not in .gitignore"]
        return [
            f"{lead}. Check roots in {own.path}, or start with registry init. "
            "For commits that predate the prompts' registration, add --using REF"
        ]


def _in_submodule(path: str) -> str:
    return (
        f"{path} is a submodule, and prompts inside one are not compared. "
        "Run registry diff in that repository"
    )
