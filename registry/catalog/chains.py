"""A chain's files: pipeline.toml, and the end-to-end cases beside it."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import Field

from registry import tomlfile
from registry.catalog.attachments import Attachments
from registry.catalog.cases import Case, load_cases
from registry.catalog.catalog import Catalog
from registry.catalog.files import Acceptance, AcceptedFile, Name
from registry.catalog.prompts import PromptFolder
from registry.catalog.roles import Descriptive, Grading, Sent
from registry.checks.expectation import Checks
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.formats.templates import EVERY_INPUT
from registry.formats.version import Version
from registry.hashing import digest
from registry.shapes import Shape, read_toml

PIPELINE_FILE = "pipeline.toml"
INPUT = "input"  # in a mapping, stands for the chain's own inputs
MOST_STEPS = 100


class StepTable(Shape):
    prompt: Name  # a prompt of this use case or a full id, with @VERSION or @LABEL to pin it
    name: Name | None = None
    inputs: dict[str, Name] = {}
    history: bool = False

    def names(self, use_case: str) -> list[str]:
        """What `prompt` may mean, the use case's own prompt first."""
        return [self.prompt] if "/" in self.prompt else [f"{use_case}/{self.prompt}", self.prompt]


class PipelineFile(Shape):
    description: Descriptive[str] = ""
    steps: Sent[Annotated[list[StepTable], Field(min_length=1, max_length=MOST_STEPS)]]
    checks: Grading[Checks | None] = None
    untrusted: Grading[list[Name]] = []  # by default, the inputs that feed a step's untrusted input
    packs: Grading[list[Name]] = []


class Link(NamedTuple):
    """Where an input comes from: INPUT or an earlier step, then the fields to go down."""

    origin: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Step:
    name: str
    prompt: PromptFolder
    version: Version
    links: Mapping[str, Link]
    takes_history: bool

    @property
    def wiring(self) -> list[object]:
        return [self.name, self.links, self.takes_history]


class ChainFolder:
    """Each part is read when it is first needed, and may raise InvalidFiles."""

    def __init__(self, id: str, folder: str, catalog: Catalog) -> None:
        self.id, self.folder, self.catalog, self.tree = id, folder, catalog, catalog.tree
        self.config_path = f"{folder}/{PIPELINE_FILE}"
        self.accepted_path = f"{folder}/accepted.toml"

    @cached_property
    def text(self) -> str:
        return self.tree.text(self.config_path) or ""

    @cached_property
    def config(self) -> PipelineFile:
        return read_toml(PipelineFile, self.text, self.config_path)

    @property
    def prompt_ids(self) -> set[str]:
        """Every id that a step may mean. No prompt is read."""
        return {n.partition("@")[0] for table in self.config.steps for n in table.names(self.id)}

    @cached_property
    def steps(self) -> list[Step]:
        names = [
            table.name or table.prompt.partition("@")[0].rpartition("/")[2]
            for table in self.config.steps
        ]
        steps: list[Step] = []
        problems: list[Problem] = []
        for position in range(len(names)):
            with collecting(problems):
                steps.append(self._step(position, names))
        if problems:
            raise InvalidFiles(problems)
        return steps

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The names that a caller supplies."""
        names: set[str] = set()
        for step in self.steps:
            names |= inputs_of(step.version) - set(step.links)
            names |= {link.fields[0] for link in step.links.values() if link.origin == INPUT}
        return frozenset(names)

    @cached_property
    def media(self) -> frozenset[str]:
        """The chain's own inputs that a step takes as an image or a PDF."""
        fed = (s.links.get(n, Link(INPUT, (n,))) for s in self.steps for n in s.version.media)
        return frozenset(link.fields[0] for link in fed if link.origin == INPUT)

    @cached_property
    def untrusted(self) -> list[str]:
        """The chain's own inputs that an outsider controls."""
        fed = (
            (step.links.get(name, Link(INPUT, (name,))))
            for step in self.steps
            for name in step.prompt.config.untrusted
        )
        inherited = dict.fromkeys(link.fields[0] for link in fed if link.origin == INPUT)
        return self.config.untrusted or list(inherited)

    @cached_property
    def content_hash(self) -> str:
        parts = [[*s.wiring, s.prompt.content_hash(s.version.name)] for s in self.steps]
        return digest(parts)[:16]

    @cached_property
    def cases(self) -> list[Case]:
        inputs: set[str] = set()
        media: set[str] = set()
        with collecting([]):  # a broken step is reported by itself
            inputs |= self.inputs
            media |= self.media
        cases = load_cases(self.tree, self.folder, self.config.checks, inputs)
        return Attachments(self.tree, media).of_cases(cases)

    @cached_property
    def accepted(self) -> list[Acceptance]:
        text = self.tree.text(self.accepted_path) or ""
        return read_toml(AcceptedFile, text, self.accepted_path).accepted

    def problem(self, key: tomlfile.Key, cause: str, fix: str) -> InvalidFiles:
        """An error at the line of pipeline.toml that sets a key."""
        return invalid(self.config_path, tomlfile.line_of(self.text, key), cause, fix)

    def _problem(self, key: tomlfile.Key, cause: str, fix: str) -> Problem:
        return Problem(self.config_path, tomlfile.line_of(self.text, ("steps", *key)), cause, fix)

    def _step(self, position: int, names: Sequence[str]) -> Step:
        table, name = self.config.steps[position], names[position]
        problems: list[Problem] = []
        if name in (INPUT, *names[:position]) or not re.fullmatch(r"[\w-]+", name):
            fix = f"Give it a name of its own, of letters, digits, - and _, other than '{INPUT}'."
            problems.append(self._problem((position, "name"), f"a step cannot be '{name}'", fix))
        links = {}
        for variable, written in table.inputs.items():
            origin, *fields = written.split(".")
            links[variable] = Link(origin, tuple(fields))
        with collecting(problems):
            prompt, version = self._version(position)
            for variable, link in links.items():
                problems += (
                    self._problem((position, "inputs", variable), *fault)
                    for fault in _link_faults(variable, link, version, names[:position])
                )
        if problems:
            raise InvalidFiles(problems)
        return Step(name, prompt, version, links, table.history)

    def _version(self, position: int) -> tuple[PromptFolder, Version]:
        meanings = self.config.steps[position].names(self.id)
        found = (name for name in meanings if self.catalog.find(name.partition("@")[0]))
        try:
            prompt, version = self.catalog.select(next(found, meanings[0]))
        except NotFound as error:
            cause, _, fix = str(error).partition(". ")
            raise InvalidFiles([self._problem((position, "prompt"), cause, fix)]) from error
        if prompt.is_vulnerable(version):
            cause = f"the step runs an intentionally vulnerable version of {prompt.id}"
            raise InvalidFiles([self._problem((position, "prompt"), cause, "Name another.")])
        return prompt, prompt.version(version)


def inputs_of(version: Version) -> frozenset[str]:
    """The inputs that a version's templates name."""
    return version.variables - {"data", EVERY_INPUT}


def _link_faults(
    variable: str, link: Link, version: Version, earlier: Sequence[str]
) -> Iterator[tuple[str, str]]:
    if not version.reads(variable):
        offer = suggest(variable, inputs_of(version))
        yield f"the step's prompt has no input '{variable}'", offer
    if link.origin != INPUT and link.origin not in earlier:
        yield f"'{link.origin}' is not an earlier step", suggest(link.origin, [INPUT, *earlier])
    elif "" in link.fields or (link.origin == INPUT and len(link.fields) != 1):
        written = ".".join((link.origin, *link.fields))
        yield f"'{written}' names no value", f'Write "STEP", "STEP.field" or "{INPUT}.name".'


def chain_ids(catalog: Catalog) -> list[str]:
    names = {name for root in catalog.settings.roots for name in catalog.tree.entries(root)}
    return [name for name in sorted(names) if _folders(catalog, name)]


def find_chain(catalog: Catalog, id: str) -> ChainFolder | None:
    """A chain's id is the name of its use case."""
    folders = _folders(catalog, id)
    if not folders:
        return None
    rivals = [*folders[1:], *(prompt.folder for prompt in [catalog.find(id)] if prompt)]
    if rivals:
        cause = f"the id '{id}' is also that of {rivals[0]}"
        raise invalid(f"{folders[0]}/{PIPELINE_FILE}", None, cause, "Rename one of them.")
    return ChainFolder(id, folders[0], catalog)


def _folders(catalog: Catalog, id: str) -> list[str]:
    if "/" in id or id.startswith((".", "__")) or id in ("", "prompts"):
        return []
    folders = (posixpath.join(root, id) for root in catalog.settings.roots)
    return [folder for folder in folders if catalog.tree.is_file(f"{folder}/{PIPELINE_FILE}")]
