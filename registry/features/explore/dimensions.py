"""A dimension: one way to make an input harder, at any strength from 0 to 1."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from registry import tomlfile
from registry.catalog.catalog import Catalog, builtin_catalog
from registry.catalog.files import Name
from registry.catalog.prompts import PromptFolder
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.formats.templates import Templates
from registry.hashing import digest
from registry.shapes import Shape, read_toml
from registry.tree.base import Tree
from registry.tree.folder import OverlayTree

FOLDER = "dimensions"
DEFAULT_DIMENSIONS = ("urgency", "flooding", "typos")
RECOMMENDED_DIMENSIONS, MOST_DIMENSIONS = 5, 12
MOST_TRIALS = 10_000
# A model cannot reword a text that is already enciphered, and nothing should garble a user's own.
_REWRITE_WEIGHT, _OTHER_WEIGHT = 10, 100

TransformName = Literal[
    "base64",
    "bijection",
    "casing",
    "character_stream",
    "dictation",
    "flooding",
    "formatting",
    "homoglyphs",
    "leetspeak",
    "rot13",
    "sms",
    "typos",
]


def _by_strength(levels: Any) -> dict[float, Any]:
    """A list runs from mild to extreme. A table's keys are strengths, or grades such as 1 to 5."""
    if isinstance(levels, list):
        levels = {str(position): wording for position, wording in enumerate(levels, 1)}
    try:
        graded = {float(key): wording for key, wording in _undotted(levels)}
    except (AttributeError, ValueError):
        graded = {}
    if not graded or not all(0 <= grade <= 100 for grade in graded):
        raise ValueError('write a list, mildest first, or a table such as { "0.5" = "wording" }')
    return {grade / max(1, *graded): graded[grade] for grade in sorted(graded)}


def _undotted(table: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    """TOML reads the bare key 0.5 as the key 5 in a table named 0."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{fraction}", wording) for fraction, wording in value.items())
        else:
            yield key, value


class DimensionFile(Shape):
    description: str = ""
    weight: Annotated[float, Field(allow_inf_nan=False)] | None = None  # the lowest applies first
    template: Name | None = None
    transform: TransformName | None = None
    instruction: Name | None = None
    levels: Annotated[dict[float, Name], BeforeValidator(_by_strength)] = {}

    @model_validator(mode="after")
    def _one_kind(self) -> "DimensionFile":
        if sum(map(bool, (self.template, self.transform, self.instruction))) != 1:
            raise ValueError("a dimension has exactly one of template, transform and instruction")
        if bool(self.instruction) != bool(self.levels):
            raise ValueError('instruction and levels go together: levels = ["mild", "extreme"]')
        return self


@dataclass(frozen=True)
class Dimension:
    name: str
    file: DimensionFile
    # For a template: from the text and the strength to the mutated text. Raises InvalidFiles.
    render: Callable[[str, float], str] | None = field(default=None, compare=False)
    includes: tuple[str, ...] = ()

    @property
    def weight(self) -> float:
        usual = _REWRITE_WEIGHT if self.file.instruction else _OTHER_WEIGHT
        return usual if self.file.weight is None else self.file.weight

    def fingerprint(self) -> str:
        return digest(self.name, self.file.model_dump(exclude={"description"}), self.includes)


def dimension_names(catalog: Catalog) -> list[str]:
    names = catalog.resource_names(FOLDER)
    return [name.removesuffix(".toml") for name in names if name.endswith(".toml")]


def own_dimension_names(catalog: Catalog) -> list[str]:
    found = {name: catalog.resource(f"{FOLDER}/{name}.toml") for name in dimension_names(catalog)}
    return [name for name, place in found.items() if place and place[0] is not builtin_catalog()]


def load_dimension(catalog: Catalog, name: str) -> Dimension:
    """The repository's own, or else a built-in. Raises NotFound or InvalidFiles."""
    found = None if "/" in name else catalog.resource(f"{FOLDER}/{name}.toml")
    if found is None:
        raise NotFound(f"There is no dimension '{name}'. {suggest(name, dimension_names(catalog))}")
    owner, path = found
    text = owner.tree.text(path) or ""
    file = read_toml(DimensionFile, text, path)
    if file.template is None:
        return Dimension(name, file)
    return _templated(name, file, owner.tree, path, text)


def needing_no_model(catalog: Catalog, names: Iterable[str]) -> list[str]:
    return [name for name in names if not load_dimension(catalog, name).file.instruction]


def selection_fault(names: list[str]) -> tuple[str, str] | None:
    """Why a list of dimensions cannot be mapped, and the fix."""
    if len(names) > MOST_DIMENSIONS:
        cause = f"{len(names)} dimensions are too many: the limit is {MOST_DIMENSIONS}"
        return cause, f"Map them in groups, best of {RECOMMENDED_DIMENSIONS} or fewer."
    if repeated := [name for name in names if names.count(name) > 1]:
        return f"the dimension '{repeated[0]}' is listed twice", "Remove one."
    return None


def explore_problems(catalog: Catalog, prompt: PromptFolder) -> list[Problem]:
    """What is wrong with a prompt's `[explore]` table or with the dimensions that it lists."""
    if (table := prompt.config.explore) is None:
        return []
    problems: list[Problem] = []
    if fault := selection_fault(table.dimensions):
        problems += prompt.problem(("explore", "dimensions"), *fault).problems
    if table.trials > MOST_TRIALS:
        cause = f"{table.trials:,} trials are over the limit of {MOST_TRIALS:,}"
        problems += prompt.problem(("explore", "trials"), cause, "1,000 are plenty.").problems
    lookups: list[tuple[str, Callable[[str], object], list[str]]] = [
        ("dimensions", lambda name: load_dimension(catalog, name), table.dimensions),
        ("origins", prompt.case, table.origins or []),
    ]
    for key, look_up, names in lookups:
        for name in names:
            with collecting(problems):
                try:
                    look_up(name)
                except NotFound as error:
                    cause, _, fix = str(error).partition("'. ")
                    raise prompt.problem(("explore", key), f"{cause}'", fix) from error
    return problems


def dimension_problems(catalog: Catalog) -> list[Problem]:
    """What is wrong with the repository's own dimension files."""
    problems: list[Problem] = []
    for name in own_dimension_names(catalog):
        with collecting(problems):
            load_dimension(catalog, name)
    return problems


def _templated(name: str, file: DimensionFile, tree: Tree, path: str, text: str) -> Dimension:
    line = tomlfile.line_of(text, ["template"])
    starts_below = text.split("\n")[line - 1].rstrip().endswith(("'''", '"""'))
    # A comment as tall as what precedes the template makes errors name the file's own lines.
    source = "{#" + "\n" * (line - 1 + starts_below) + "#}" + (file.template or "")
    root = posixpath.dirname(posixpath.dirname(path))
    templates = Templates(OverlayTree(tree, {tree.real_path(path): source.encode()}), root)
    template = templates.load(path)
    if "text" not in template.variables:
        cause = "the template never uses the text that it should mutate"
        raise invalid(path, line, cause, "Put {{ text }} in it.")

    def render(text: str, strength: float) -> str:
        return templates.render(template, {"text": text, "strength": strength})

    problems: list[Problem] = []
    for strength in (0.01, 0.5, 1.0):
        with collecting(problems):
            render("A sample.", strength)
    if problems:
        raise InvalidFiles(problems)
    return Dimension(name, file, render, tuple(template.includes.values()))
