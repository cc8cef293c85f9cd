"""A prompt's folder. Each part is read when it is first needed, and may raise InvalidFiles."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from registry import tomlfile
from registry.catalog import overlay
from registry.catalog.attachments import Attachments
from registry.catalog.cases import Case, load_cases, named_case
from registry.catalog.files import (
    Acceptance,
    AcceptedFile,
    MetadataFile,
    Output,
    PromptFile,
)
from registry.catalog.json_files import read_schema, read_tools
from registry.catalog.native import response_format
from registry.catalog.version_reader import VersionReader
from registry.errors import InvalidFiles, NotFound, collecting, invalid, suggest
from registry.formats import Locator, layout
from registry.formats.stated import Stated
from registry.formats.templates import Templates
from registry.formats.version import Version
from registry.hashing import digest
from registry.shapes import Shape, read_toml
from registry.tree.base import Tree, join

if TYPE_CHECKING:
    from registry.formats.built import Builder

LIVE_LABEL = "production"
S = TypeVar("S", bound=Shape)


@dataclass
class CodePermit:
    """Gets a builder once `--allow-code` is given. Until then, no prompt's code can run."""

    builder: "Builder | None" = None


class PromptFolder:
    def __init__(
        self, id: str, folder: str, tree: Tree, home: str, templates: Templates, code: CodePermit
    ) -> None:
        """`home` is the folder of registry.toml, where `[source]` paths start."""
        self.id, self.folder, self.tree, self.home = id, folder, tree, home
        self.config_path = f"{folder}/{layout.PROMPT_FILE}"
        self.accepted_path = f"{folder}/accepted.toml"
        self._templates, self._code = templates, code
        self._versions: dict[str | None, Version] = {}

    @cached_property
    def config(self) -> PromptFile:
        return self._optional(PromptFile, self.config_path)

    @property
    def output(self) -> Output:
        # The application that keeps its prompt in a file of its own has no repair loop.
        output = self.config.output or (Output(attempts=1) if self.stated.schema else Output())
        return output.model_copy(update={"format": "json"}) if output.format == "auto" else output

    @property
    def validates_answers(self) -> bool:
        output = self.config.output
        if output and (output.format != "auto" or output.schema_file or output.model):
            return True
        return bool(output and output.citations) or self.stated.schema is not None

    @property
    def source_places(self) -> list[Locator]:
        """The files, constants and keys that `source` names, from the top of the repository."""
        source = self.config.source.model_dump() if self.config.source else {}
        places = filter(
            None, (*layout.source_locators(source).values(), layout.source_file(source))
        )
        return [place._replace(path=join(self.home, place.path) or "") for place in places]

    @property
    def stated(self) -> Stated:
        """The settings in the file that `source.file` names."""
        source = self.config.source
        return self.version(None).stated if source and source.file else Stated()

    @cached_property
    def params(self) -> dict[str, Any]:
        """What is sent beside the messages and tools, over the model's own parameters."""
        params = overlay.parameters(self.stated, self.config)
        if not self.output.native:
            return params
        if self.schema is None or "response_format" in self.config.params:
            cause = "native sends the schema as response_format"
            fix = "Set schema under [output], and no response_format under params."
            raise self.problem(("output", "native"), cause, fix)
        return {**params, "response_format": response_format(self.schema)}

    @property
    def media(self) -> frozenset[str]:
        """The inputs that are images or PDFs."""
        return self.version(self.live).media

    @property
    def untrusted(self) -> list[str]:
        return self.config.untrusted

    def problem(self, key: tomlfile.Key, cause: str, fix: str) -> InvalidFiles:
        """An error at the line of prompt.toml that sets a key."""
        line = tomlfile.line_of(self.tree.text(self.config_path) or "", key)
        return invalid(self.config_path, line, cause, fix)

    @cached_property
    def version_names(self) -> list[str | None]:
        """Oldest first. A prompt without versions/ has the one version None."""
        entries = self.tree.entries(f"{self.folder}/{layout.VERSIONS_FOLDER}")
        names = [name for name, kind in entries.items() if kind != "file" and name[0] != "."]
        return [*sorted(names, key=_natural_order)] or [None]

    @cached_property
    def labels(self) -> dict[str, str]:
        labels = {}
        for label, written in self.config.labels.items():
            name = self._named(written)
            if name is None:
                cause = f"the label '{label}' names version '{written}', which does not exist"
                fix = suggest(written, filter(None, self.version_names))
                raise self.problem(("labels", label), cause, fix)
            if self.is_vulnerable(name):
                cause = f"the label '{label}' names {name}, which is intentionally vulnerable"
                raise self.problem(("labels", label), cause, "Point it at another version.")
            labels[label] = name
        return labels

    @cached_property
    def live(self) -> str | None:
        """The production version, else the highest sound one, else the highest."""
        if LIVE_LABEL in self.labels:
            return self.labels[LIVE_LABEL]
        sound = (name for name in reversed(self.version_names) if not self.is_vulnerable(name))
        return next(sound, self.version_names[-1])

    @property
    def in_use(self) -> list[str | None]:
        """The live, labelled and newest versions. The others are retired."""
        return list(dict.fromkeys([self.live, *self.labels.values(), self.version_names[-1]]))

    def resolve(self, selector: str | None) -> str | None:
        """The version that a number or label names. None gives the live one."""
        if selector is None or selector == "live":
            return self.live
        if name := self.labels.get(selector) or self._named(selector):
            return name
        if selector == LIVE_LABEL:
            return self.live
        known = [*filter(None, self.version_names), *self.labels]
        raise NotFound(
            f"{self.id} has no version or label '{selector}'. {suggest(selector, known)}"
        )

    def version_folder(self, name: str | None) -> str:
        return self.folder if name is None else f"{self.folder}/{layout.VERSIONS_FOLDER}/{name}"

    def metadata(self, name: str | None) -> MetadataFile:
        return self._optional(MetadataFile, f"{self.version_folder(name)}/{layout.METADATA_FILE}")

    def is_vulnerable(self, name: str | None) -> bool:
        return self.metadata(name).risk_profile == "intentionally_vulnerable"

    def version(self, name: str | None) -> Version:
        if name not in self._versions:
            self._versions[name] = VersionReader(self, self._templates, self._code).read(name)
        return self._versions[name]

    def content_hash(self, name: str | None) -> str:
        """Names everything in the repository that shapes this version's answers."""
        output: list[object] = [self.schema, self.output_model_source, self.output.attempts]
        output += [self.output.format] if self.output.format != "json" else []
        parts = [self.config.model, self.params, self.tools, output]
        parts += [self.stated.model.name] if self.stated.model else []
        return digest(self.version(name).fingerprint, parts)[:16]

    @cached_property
    def cases(self) -> list[Case]:
        inputs: set[str] = set()
        media = set(self.config.media)
        stated = Stated()
        with collecting([]):  # a broken template is reported by itself
            stated = self.stated
            inputs |= self.version(self.live).variables
            media |= self.version(self.live).media
        rows = [*stated.cases()]
        cases = load_cases(self.tree, self.folder, self.config.checks, inputs, rows)
        samples = {(row.path, row.line) for row in rows if row.only_if_graded}
        if samples and not (self.schema or self.has_answer_judge or self.config.prefer):
            cases = [
                case
                for case in cases
                if (case.path, case.line) not in samples or case.expectation.asserts_something()
            ]
        return Attachments(self.tree, media).of_cases(cases)

    def case(self, name: str) -> Case:
        return named_case(self.id, self.cases, name)

    @cached_property
    def schema_path(self) -> str | None:
        name = self.output.schema_file
        return name and self.existing_file(self.folder, name, ("output", "schema"))

    @cached_property
    def schema(self) -> dict[str, Any] | None:
        path = self.schema_path
        return read_schema(self.tree.text(path) or "", path) if path else self._stated_schema

    @property
    def _stated_schema(self) -> dict[str, Any] | None:
        if self.stated.schema is None or self.output.model:
            return None
        return read_schema(json.dumps(self.stated.schema), self.version(None).depends_on[0])

    @cached_property
    def tools_path(self) -> str | None:
        return self.config.tools and self.existing_file(self.folder, self.config.tools, ("tools",))

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        path = self.tools_path
        if not path:
            return [*self.stated.tools]
        return overlay.tools(self.stated, read_tools(self.tree.text(path) or "", path))

    @cached_property
    def output_model_source(self) -> list[str | None]:
        """The Pydantic model's name and, where the repository holds it, its module's text."""
        if not self.output.model:
            return []
        module = self.output.model.partition(":")[0].replace(".", "/")
        paths = [
            join(self.home, f"{start}{module}{end}")
            for start in ("", "src/")
            for end in (".py", "/__init__.py")
        ]
        return [self.output.model, *(self.tree.text(path) for path in paths if path)]

    @cached_property
    def accepted(self) -> list[Acceptance]:
        return self._optional(AcceptedFile, self.accepted_path).accepted

    @property
    def has_answer_judge(self) -> bool:
        return self.config.judge is not None or self.tree.is_folder(f"{self.folder}-judge")

    def _named(self, written: str) -> str | None:
        if written in self.version_names:
            return written
        same = (n for n in self.version_names if n and n.lstrip("0") == written.lstrip("0"))
        return next(same, None)

    def _optional(self, shape: type[S], path: str) -> S:
        text = self.tree.text(path)
        return shape() if text is None else read_toml(shape, text, path)

    def existing_file(self, start: str, written: str, key: tomlfile.Key) -> str:
        """The path of the file that a key of prompt.toml names, from the folder `start`."""
        path = join(start, written.replace("\\", "/"))
        if path is None:
            cause = f"'{written}' is outside the repository"
            raise self.problem(key, cause, "Write a relative path that stays inside it.")
        if not self.tree.is_file(path):
            folder, _, name = path.rpartition("/")
            offer = suggest(name, self.tree.entries(folder)) if self.tree.is_folder(folder) else ""
            fix = f"The path starts at {start or '.'}/. {offer}"
            raise self.problem(key, f"there is no file {path}", fix)
        return path


def _natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
