"""Turns the TARGET of `registry explore` (a prompt, function, verify.yaml or audit) into a run."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from registry.catalog.cases import Case, load_cases
from registry.catalog.catalog import Catalog
from registry.catalog.files import Explore
from registry.checks.expectation import Checks
from registry.engine.run import Run, Warn
from registry.engine.sides import one_side
from registry.engine.trust import named_model
from registry.errors import RegistryError, invalid
from registry.features.explore.dimensions import (
    RECOMMENDED_DIMENSIONS,
    DimensionFile,
    dimension_names,
    needing_no_model,
    own_dimension_names,
)
from registry.features.explore.function import FunctionSubject, cases_for
from registry.features.explore.hyperplane import Verify, is_verify, read_verify
from registry.features.explore.invention import invent_dimensions
from registry.features.explore.planning import with_flags
from registry.features.explore.spec import ExploreOptions
from registry.models.providers import missing_key
from registry.settings import ModelSettings
from registry.targets.function import find_function
from registry.tree.base import Tree
from registry.tree.folder import FolderTree
from registry.tree.location import Location
from registry.yamlfile import Document


class Given(NamedTuple):
    """The flags that apply only to a function or an app: --input, --cases and --timeout."""

    inputs: Sequence[str] = ()
    case_folder: Path | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Exploration:
    run: Run
    case_folder: Path  # where failures are saved
    about: str  # what the target does, for a model that proposes dimensions
    rules: Sequence[str]
    shared_checks: Checks | None = None
    secrets: Sequence[str] = ()


def prepare(location: Location, target: str, options: ExploreOptions, given: Given) -> Exploration:
    catalog = Catalog.of_work_tree(location)
    loader = _Loader(location, catalog, options, given)
    file, _, function = target.rpartition(":")
    if target.lower().endswith((".yaml", ".yml")):
        return loader.from_yaml(Path(target))
    if target.endswith(".py") or Path(file).suffix:
        path = Path(target if target.endswith(".py") else file)
        return loader.from_function(path, function if file else "")
    if any(given):
        raise RegistryError("--input, --cases and --timeout are for functions, not for a prompt.")
    run = one_side(location, replace(options, prompts=[target]), catalog)
    head = run.prompt_changes[0].head
    prompt = head.prompt
    about = "\n\n".join(head.version.texts)
    rules = with_flags(prompt.config.explore or Explore(), options).rules
    return Exploration(run, location.root / prompt.folder, about, rules, prompt.config.checks)


def propose_dimensions(exploration: Exploration, warn: Warn) -> dict[str, DimensionFile]:
    """Asks the mutator for dimensions. Any whose name is already in use is dropped."""
    run = exploration.run
    if (mutator := run.trusted.settings.models.get("mutator")) is None:
        raise RegistryError("--propose needs a model. Add [models.mutator] to registry.toml.")
    if absent := missing_key(mutator):
        raise RegistryError(absent)

    async def ask() -> dict[str, DimensionFile]:
        async with run.opened(warn) as opened:
            model = opened.resources.pool.model(mutator)
            return await invent_dimensions(model, exploration.about, exploration.rules)

    taken = dimension_names(run.head)
    return {name: file for name, file in asyncio.run(ask()).items() if name not in taken}


@dataclass(frozen=True)
class _Loader:
    """Prepares the exploration of a function or an app."""

    location: Location
    catalog: Catalog
    options: ExploreOptions
    given: Given

    def from_yaml(self, path: Path) -> Exploration:
        tree, name = self._placed(path)
        if (text := tree.text(name)) is None:
            raise invalid(str(path), None, "there is no such file", "Check the path.")
        if not is_verify((document := Document(text, name)).data):
            return self._from_audit(path)
        verify = read_verify(document)
        stated, given = verify.file, self.given
        if not (given.inputs or given.case_folder):
            folder = path.parent / stated.cases if stated.cases else None
            given = given._replace(inputs=stated.inputs, case_folder=folder)
        source = path.parent / Path(stated.file).expanduser()
        return replace(self, given=given).from_function(source, stated.function, verify)

    def from_function(self, path: Path, name: str, verify: Verify | None = None) -> Exploration:
        function = find_function(*self._placed(path), name)
        cases = cases_for(function, self.given.inputs) if self.given.inputs else []
        for case in self._stored_cases([parameter.name for parameter in function.parameters]):
            cases.append(replace(case, input=function.arguments(case.input)))
        options = replace(
            self.options,
            subject=FunctionSubject(function, cases, self.given.seconds),
            table=verify.table(self.options.seed or 0) if verify else self._default_table(),
            about=(verify and verify.about)
            or function.docstring
            or f"A function named {function.name}.",
            secrets=verify.secrets if verify else (),
            allow_code=True,  # whoever names a function asks for it to be run
        )
        return self._exploration(options, path, verify.model() if verify else None)

    def _from_audit(self, file: Path) -> Exploration:
        from registry.features.audit.suites import audit_in
        from registry.features.audit.targets import AppSubject

        if self.given.inputs or self.given.seconds:
            raise RegistryError("--input and --timeout are for functions. An audit has its own.")
        tree, path = self._placed(file)
        audit = audit_in(tree, path)
        if audit.file.mode == "mock":
            cause = "a mock's replies ignore the question, so there is nothing to explore"
            raise invalid(path, None, cause, "Set mode: http and an endpoint.")
        stored = self._stored_cases(["question"])
        if lacking := next((case for case in stored if "question" not in case.input), None):
            cause = "an audit sends the input 'question', which this case lacks"
            raise invalid(lacking.path or path, lacking.line, cause, "Add it under [input].")
        cases = [replace(case, input={"question": case.input["question"]}) for case in stored]
        questions = (test.question for test in audit.file.tests)
        options = replace(
            self.options,
            subject=AppSubject(audit, tree, chosen=cases),
            table=self._default_table(),
            about="\n".join(["It answers questions such as:", *questions]),
            secrets=list(audit.variables.values()),
        )
        return self._exploration(options, file)

    def _exploration(
        self, options: ExploreOptions, path: Path, model: ModelSettings | None = None
    ) -> Exploration:
        """There is no prompt to run, so a model that the user names is both judge and mutator."""
        catalog, settings = self.catalog, self.catalog.settings
        if options.model:
            model = named_model(options.model, settings, like="judge")
        if model:
            roles = {role: model._replace(key=role) for role in ("judge", "mutator")}
            catalog = Catalog(catalog.tree, settings._replace(models={**settings.models, **roles}))
        run = Run.of(self.location, options, catalog)
        folder = self.given.case_folder or path.with_name(f"{path.stem}-cases")
        rules = with_flags(options.table, options).rules
        return Exploration(run, folder, options.about, rules, secrets=options.secrets)

    def _default_table(self) -> Explore:
        """With no `[explore]` table to list dimensions, the repository's own are the default."""
        own = [] if self.options.dimensions else own_dimension_names(self.catalog)
        return Explore(dimensions=needing_no_model(self.catalog, own)[:RECOMMENDED_DIMENSIONS])

    def _placed(self, path: Path) -> tuple[Tree, str]:
        """A tree that holds the file, and its path there. It may be outside the repository."""
        real, root = path.resolve(), self.location.root
        if real.is_relative_to(root):
            return self.catalog.tree, real.relative_to(root).as_posix()
        return FolderTree(real.parent), real.name

    def _stored_cases(self, inputs: Sequence[str]) -> list[Case]:
        if (folder := self.given.case_folder) is None:
            return []
        if not (cases := load_cases(*self._placed(folder), inputs=inputs)):
            fix = f"Put them in {folder / 'normal'}."
            raise invalid(str(folder), None, "there are no cases", fix)
        return cases
