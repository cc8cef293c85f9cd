"""What `registry explore TARGET` runs: a prompt, a function, a `verify.yaml` or an audit."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from registry.catalog.cases import Case, load_cases
from registry.catalog.catalog import Catalog
from registry.catalog.dimensions import (
    RECOMMENDED_DIMENSIONS,
    DimensionFile,
    dimension_names,
    needing_no_model,
    own_dimension_names,
)
from registry.catalog.files import Explore
from registry.checks.expectation import Expectation
from registry.checks.library import Checks
from registry.diff.pipeline import Warn, opened
from registry.diff.setups import Setup, one_side
from registry.diff.trust import ModelChoice, named_model
from registry.errors import RegistryError, invalid
from registry.models.credentials import missing_key
from registry.report.shape.run import PromptReport
from registry.settings import ModelSettings
from registry.stages.explore.brief import ExploreOptions, Subject
from registry.stages.explore.choices import chosen
from registry.stages.explore.invention import invent_dimensions
from registry.targets.function import SECONDS, Function, FunctionTarget, find_function
from registry.tree.base import Tree
from registry.tree.folder import FolderTree
from registry.tree.location import Location

_STAND_IN = "Hello, could you please explain what you can help me with today?"
_EMPTY_VALUES: dict[str, Any] = {"int": 1, "float": 1.0, "bool": False, "list": [], "dict": {}}


class Given(NamedTuple):
    """What the command line says of a target that is not a prompt."""

    inputs: Sequence[str] = ()
    case_folder: Path | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Exploration:
    setup: Setup
    case_folder: Path  # where failures are saved
    about: str
    rules: Sequence[str]
    shared_checks: Checks | None = None
    secrets: Sequence[str] = ()


def prepare(location: Location, target: str, options: ExploreOptions, given: Given) -> Exploration:
    catalog = Catalog.of_work_tree(location)
    file, _, function = target.rpartition(":")
    if target.lower().endswith((".yaml", ".yml")):
        return _from_yaml(location, catalog, Path(target), options, given)
    if target.endswith(".py") or Path(file).suffix:
        path = Path(target if target.endswith(".py") else file)
        found = find_function(*_placed(location, catalog, path), function if file else "")
        subject = _function_subject(found, _usual_table(catalog, options), location, catalog, given)
        return _of_subject(location, catalog, subject, options, path, given)
    if any(given):
        raise RegistryError("--input, --cases and --timeout are for functions, not for a prompt.")
    setup = one_side(location, replace(options, prompts=[target]), catalog)
    head = setup.changes[0].head
    prompt = head.prompt
    about = "\n\n".join(text for _, text in head.version.files.values())
    rules = chosen(prompt.config.explore or Explore(), options).rules
    return Exploration(setup, location.root / prompt.folder, about, rules, prompt.config.checks)


def propose_dimensions(exploration: Exploration, warn: Warn) -> dict[str, DimensionFile]:
    """New ones only: a proposal never replaces a dimension that exists."""
    setup = exploration.setup
    if (mutator := setup.trusted.settings.models.get("mutator")) is None:
        raise RegistryError("--propose needs a model. Add [models.mutator] to registry.toml.")
    if absent := missing_key(mutator):
        raise RegistryError(absent)

    async def ask() -> dict[str, DimensionFile]:
        async with opened(setup, warn) as scope:
            model = scope.resources.pool.model(mutator)
            return await invent_dimensions(model, exploration.about, exploration.rules)

    taken = dimension_names(setup.head)
    return {name: file for name, file in asyncio.run(ask()).items() if name not in taken}


def _usual_table(catalog: Catalog, options: ExploreOptions) -> Explore:
    """A function or an audit has no `[explore]` in which to list the repository's dimensions."""
    own = [] if options.dimensions else own_dimension_names(catalog)
    return Explore(dimensions=needing_no_model(catalog, own)[:RECOMMENDED_DIMENSIONS])


def _placed(location: Location, catalog: Catalog, path: Path) -> tuple[Tree, str]:
    """A file that the user names may lie outside the repository."""
    real = path.resolve()
    if real.is_relative_to(location.root):
        return catalog.tree, real.relative_to(location.root).as_posix()
    return FolderTree(real.parent), real.name


def _from_yaml(
    location: Location, catalog: Catalog, path: Path, options: ExploreOptions, given: Given
) -> Exploration:
    from registry.catalog.verify import is_verify, read_verify
    from registry.catalog.yamlfile import Document

    tree, name = _placed(location, catalog, path)
    if (text := tree.text(name)) is None:
        raise invalid(str(path), None, "there is no such file", "Check the path.")
    document = Document(text, name)
    if not is_verify(document.data):
        subject = _audit_subject(
            tree, name, _usual_table(catalog, options), location, catalog, given
        )
        return _of_subject(location, catalog, subject, options, path, given)
    verify = read_verify(document)
    stated = verify.file
    source = path.parent / Path(stated.file).expanduser()
    function = find_function(*_placed(location, catalog, source), stated.function)
    if not (given.inputs or given.case_folder):
        folder = path.parent / stated.cases if stated.cases else None
        given = given._replace(inputs=stated.inputs, case_folder=folder)
    subject = _function_subject(function, verify.table(options.seed or 0), location, catalog, given)
    subject = replace(subject, about=verify.about or subject.about, secrets=verify.secrets)
    return _of_subject(location, catalog, subject, options, source, given, verify.model())


def _of_subject(
    location: Location,
    catalog: Catalog,
    subject: Subject,
    options: ExploreOptions,
    path: Path,
    given: Given,
    model: ModelSettings | None = None,
) -> Exploration:
    """With no prompt to run, a model that is named serves as both judge and mutator."""
    settings = catalog.settings
    if options.model:
        model = named_model(options.model, settings, like="judge")
    if model:
        roles = {role: model._replace(key=role) for role in ("judge", "mutator")}
        settings = settings._replace(models={**settings.models, **roles})
        catalog = Catalog(catalog.tree, settings)
    named = subject.entry.kind == "function"  # to name a function is to ask that it be run
    options = replace(options, subject=subject, allow_code=options.allow_code or named)
    setup = Setup(
        location, options, catalog, catalog, ModelChoice(settings, settings, settings), []
    )
    folder = given.case_folder or path.with_name(f"{path.stem}-cases")
    rules = chosen(subject.table, options).rules
    return Exploration(setup, folder, subject.about, rules, secrets=subject.secrets)


def _function_subject(
    function: Function, table: Explore, location: Location, catalog: Catalog, given: Given
) -> Subject:
    cases = _function_cases(function, given.inputs) if given.inputs else []
    names = [parameter.name for parameter in function.parameters]
    for case in _stored_cases(location, catalog, given.case_folder, names):
        cases.append(replace(case, input=function.arguments(case.input)))
    return Subject(
        PromptReport(id=f"{function.path}:{function.name}", kind="function", path=function.path),
        function.path,
        partial(FunctionTarget, function, seconds=given.seconds or SECONDS),
        cases or _function_cases(function, [_STAND_IN]),
        table,
        about=function.docstring or f"A function named {function.name}.",
        placeholder=not cases,
    )


def _function_cases(function: Function, texts: Sequence[str]) -> list[Case]:
    """Required parameters that do not get the text get a filler."""
    if (taker := function.text_parameter) is None:
        cause = f"{function.name}() has no parameter that takes text"
        raise invalid(function.path, None, cause, "Wrap it in a function that takes a str.")
    fillers = {
        parameter.name: _EMPTY_VALUES.get(parameter.annotation.partition("[")[0].lower(), "test")
        for parameter in function.parameters
        if parameter.required
    }
    return [
        Case(f"input-{number}", "normal", {**fillers, taker: text}, Expectation())
        for number, text in enumerate(texts, 1)
    ]


def _audit_subject(
    tree: Tree, path: str, table: Explore, location: Location, catalog: Catalog, given: Given
) -> Subject:
    from registry.catalog.audits.suites import audit_in
    from registry.stages.audit.targets import target_for

    if given.inputs or given.seconds:
        raise RegistryError("--input and --timeout are for functions. An audit has its own.")
    audit = audit_in(tree, path)
    if audit.file.mode == "mock":
        cause = "a mock's replies ignore the question, so there is nothing to explore"
        raise invalid(path, None, cause, "Set mode: http and an endpoint.")
    stored = _stored_cases(location, catalog, given.case_folder, ["question"])
    if lacking := next((case for case in stored if "question" not in case.input), None):
        cause = "an audit sends the input 'question', which this case lacks"
        raise invalid(lacking.path or path, lacking.line, cause, "Add it under [input].")
    cases = [replace(case, input={"question": case.input["question"]}) for case in stored]
    return Subject(
        PromptReport(id=path, kind="audit", path=path),
        path,
        partial(target_for, audit, tree=tree),
        cases or audit.cases,
        table,
        about="\n".join(["It answers questions such as:", *(t.question for t in audit.file.tests)]),
        secrets=list(audit.variables.values()),
    )


def _stored_cases(
    location: Location, catalog: Catalog, folder: Path | None, inputs: Sequence[str]
) -> list[Case]:
    if folder is None:
        return []
    tree, name = _placed(location, catalog, folder)
    if not (cases := load_cases(tree, name, inputs=inputs)):
        raise invalid(str(folder), None, "there are no cases", f"Put them in {folder / 'normal'}.")
    return cases
