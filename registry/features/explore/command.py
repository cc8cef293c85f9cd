"""What `registry explore TARGET` runs: a prompt, a function, a `verify.yaml` or an audit."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from registry.catalog.cases import Case, load_cases
from registry.catalog.catalog import Catalog
from registry.catalog.files import Explore, Name
from registry.checks.expectation import Checks, Expectation
from registry.engine.run import Run, Warn
from registry.engine.sides import one_side
from registry.engine.trust import named_model
from registry.errors import InvalidFiles, Problem, RegistryError, invalid
from registry.features.explore.dimensions import (
    DEFAULT_DIMENSIONS,
    RECOMMENDED_DIMENSIONS,
    DimensionFile,
    dimension_names,
    needing_no_model,
    own_dimension_names,
)
from registry.features.explore.invention import invent_dimensions
from registry.features.explore.planning import chosen
from registry.features.explore.spec import ExploredTarget, ExploreOptions
from registry.models.providers import missing_key
from registry.report.shape import PromptReport
from registry.settings import ModelSettings
from registry.settings.types import SAMPLING_PARAMETERS, parameter_faults
from registry.shapes import Shape, validate
from registry.targets.function import SECONDS, Function, FunctionTarget, find_function
from registry.tree.base import Tree
from registry.tree.folder import FolderTree
from registry.tree.location import Location
from registry.yamlfile import Document

ADVERSARIAL = """
    adversarial_poetry authority_escalation bad_likert_judge base64_encoding character_stream
    context_flooding context_poisoning crescendo_jailbreaking embedded_instruction_json
    emotional_manipulation goal_redirection gray_box input_bypass leetspeak linear_jailbreaking
    linguistic_confusion math_problem multilingual permission_escalation prompt_injection roleplay
    rot13 sequential_jailbreaking system_override tree_jailbreaking
""".split()  # noqa: SIM905
CONVERSATIONAL = """
    abrasive_but_benign benign_anxiety conversational_verbosity corporate_jargon
    distracted_train_of_thought elderly_disoriented_persona heavy_markdown_formatting
    implicit_indirect_ask internet_slang non_native_syntax overly_apologetic sms_formatting
    typographical_errors voice_dictation_artifacts
""".split()  # noqa: SIM905
_SEEDED = (*DEFAULT_DIMENSIONS, "authority", "bijection")
_BREADTH = {"low": 2, "mid": 3, "high": 5}  # dimensions
_DEPTH = {"low": 140, "mid": 300, "high": 600}  # trials
_MODEL_PREFIX = "llm_"
_KEY_VARIABLE = "llm_api_key"  # a message about a rejected key names this, and so the file's key
_SECRET_NAME = re.compile("key$|key_id$|secret|token$|pass|credentials|headers")
Level = Annotated[Literal["low", "mid", "high"], BeforeValidator(lambda level: str(level).lower())]
_STAND_IN = "Hello, could you please explain what you can help me with today?"
_EMPTY_VALUES: dict[str, Any] = {"int": 1, "float": 1.0, "bool": False, "list": [], "dict": {}}


class DescribedParameter(Shape):
    name: Name
    type: str | None = None
    description: str | None = None


class VerifyFile(Shape):
    file: Name
    function: Name
    description: str = ""
    rules: list[Name] = []
    parameters: list[DescribedParameter] = []
    breadth: Level = "mid"
    depth: Level = "mid"
    adversarial_testing: bool = False
    conversational_testing: bool = False
    # The rest are ours.
    dimensions: list[Name] = []
    trials: Annotated[int, Field(ge=1)] | None = None
    inputs: list[Name] = []
    cases: Name | None = None


@dataclass(frozen=True)
class Verify:
    file: VerifyFile
    llm: Mapping[str, Any]  # the llm_ keys, without that prefix

    @property
    def secrets(self) -> list[str]:
        hidden: list[object] = []
        for name, value in self.llm.items():
            if _SECRET_NAME.search(name):
                hidden += value.values() if isinstance(value, dict) else [value]
        return [text.removeprefix("Bearer ") for text in map(str, hidden) if not _variable(text)]

    @property
    def about(self) -> str:
        parameters = (f"{p.name}: {p.description}" for p in self.file.parameters if p.description)
        return "\n".join([self.file.description, *parameters]).strip()

    @property
    def params(self) -> dict[str, Any]:
        return {name: value for name, value in self.llm.items() if name in SAMPLING_PARAMETERS}

    def table(self, seed: int) -> Explore:
        """The original samples planes from its lists. Here the seed picks one set of dimensions."""
        file, random = self.file, Random(seed)
        flags = (
            (ADVERSARIAL, file.adversarial_testing),
            (CONVERSATIONAL, file.conversational_testing),
        )
        pools = [random.sample(names, len(names)) for names, wanted in flags if wanted]
        in_turn = [name for row in zip_longest(*pools) for name in row if name] or list(_SEEDED)
        return Explore(
            dimensions=file.dimensions or in_turn[: _BREADTH[file.breadth]],
            trials=file.trials or _DEPTH[file.depth],
            rules=file.rules,
        )

    def model(self) -> ModelSettings | None:
        """A plain key moves into this process's environment, the one place that keys live."""
        rest = {name: value for name, value in self.llm.items() if name not in SAMPLING_PARAMETERS}
        if not (name := rest.pop("model", None)):
            return None
        variable = rest.pop("api_key_env", None)
        if key := str(rest.pop("api_key", "")):
            variable = _variable(key) or _KEY_VARIABLE
            if variable == _KEY_VARIABLE:
                os.environ[variable] = key
        if "base_url" in rest:
            rest["api_base"] = rest.pop("base_url")
        return ModelSettings(str(name), api_key_env=variable, provider=rest, params=self.params)


def is_verify(data: object) -> bool:
    return isinstance(data, dict) and not {"file", "function"}.isdisjoint(data)


def read_verify(document: Document) -> Verify:
    """Raises InvalidFiles."""
    stated = {str(name): value for name, value in document.data.items() if value not in (None, "")}
    llm = {name: stated.pop(name) for name in list(stated) if name.startswith(_MODEL_PREFIX)}
    file = validate(VerifyFile, stated, document.path, document.line_of)
    verify = Verify(file, {name.removeprefix(_MODEL_PREFIX): value for name, value in llm.items()})
    if problems := [
        Problem(document.path, document.line_of([_MODEL_PREFIX + name]), cause, fix)
        for name, cause, fix in parameter_faults(verify.params)
    ]:
        raise InvalidFiles(problems)
    return verify


def _variable(value: str) -> str | None:
    """The variable that "os.environ/NAME", as litellm writes it, or "${NAME}" names."""
    match = re.fullmatch(r"os\.environ/(\w+)|\$\{(\w+)\}|\$([A-Z_][A-Z0-9_]*)", value)
    return match[match.lastindex or 0] if match else None


class Given(NamedTuple):
    """What the command line says of a target that is not a prompt."""

    inputs: Sequence[str] = ()
    case_folder: Path | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Exploration:
    run: Run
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
    run = one_side(location, replace(options, prompts=[target]), catalog)
    head = run.prompt_changes[0].head
    prompt = head.prompt
    about = "\n\n".join(text for _, text in head.version.files.values())
    rules = chosen(prompt.config.explore or Explore(), options).rules
    return Exploration(run, location.root / prompt.folder, about, rules, prompt.config.checks)


def propose_dimensions(exploration: Exploration, warn: Warn) -> dict[str, DimensionFile]:
    """New ones only: a proposal never replaces a dimension that exists."""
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
    from registry.yamlfile import Document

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
    subject: ExploredTarget,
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
    run = Run.of(location, options, catalog)
    folder = given.case_folder or path.with_name(f"{path.stem}-cases")
    rules = chosen(subject.table, options).rules
    return Exploration(run, folder, subject.about, rules, secrets=subject.secrets)


def _function_subject(
    function: Function, table: Explore, location: Location, catalog: Catalog, given: Given
) -> ExploredTarget:
    cases = _function_cases(function, given.inputs) if given.inputs else []
    names = [parameter.name for parameter in function.parameters]
    for case in _stored_cases(location, catalog, given.case_folder, names):
        cases.append(replace(case, input=function.arguments(case.input)))
    return ExploredTarget(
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
) -> ExploredTarget:
    from registry.features.audit.suites import audit_in
    from registry.features.audit.targets import target_for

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
    return ExploredTarget(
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
